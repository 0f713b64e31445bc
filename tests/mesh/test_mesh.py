import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import subdivlab as sl
from subdivlab.mesh.matching import sorted_with_order
from subdivlab.mesh.mesh import channel_of, layout_of
from tests.cages import corner_values, random_cage, random_edits

CUBE = sl.shapes.cube()
POINTS, FACES = CUBE.points, CUBE.faces.tolist()


@pytest.mark.parametrize(
    "faces",
    [FACES, tuple(map(tuple, FACES)), list(CUBE.faces), np.array(FACES, float), np.array(FACES, np.uint8), iter(FACES)],
)
def test_faces_of_one_size_become_an_int32_array(faces):
    mesh = sl.Mesh(POINTS, faces)
    assert mesh.faces.dtype == np.int32
    assert mesh.faces.tolist() == FACES


def test_faces_of_mixed_sizes_are_a_sequence():
    faces = [[0, 1, 2], [0, 2, 3, 4], [4, 5, 6, 7, 1]]
    mesh = sl.Mesh(POINTS, faces)
    assert [face.tolist() for face in mesh.faces] == mesh.faces.tolist() == faces
    assert (mesh.faces[-1].tolist(), mesh.faces[1:].tolist()) == (faces[2], faces[1:])
    assert sl.Mesh(POINTS, mesh.faces).faces.tolist() == faces


def test_a_mesh_does_not_change_with_its_inputs_and_cannot_be_written():
    points, faces, color = POINTS.copy(), CUBE.faces.copy(), np.ones((8, 3))
    mesh = sl.Mesh(points, faces, attributes={"color": color})
    points[:], faces[:], color[:] = 0, 0, 0
    assert_array_equal(mesh.points[mesh.faces] * mesh.attributes["color"][0], POINTS[FACES])
    fine = mesh.subdivide(1)
    for array in (mesh.points, mesh.faces, mesh.edges, mesh.attributes["color"], fine.points, fine.faces):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_replacing_shares_what_does_not_change():
    cage = CUBE.replace(creases={(1, 0): 2}, holes=[3])
    moved = cage.replace(points=2 * POINTS)
    assert layout_of(moved) is layout_of(cage)
    assert layout_of(cage.replace(scheme="bilinear")).structure.surface is layout_of(cage).structure.surface
    assert (moved.creases, moved.holes, cage.replace(corners={2: 1}).creases) == ({(0, 1): 2}, [3], {(0, 1): 2})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"points": np.zeros((8, 2))}, r"shape \(vertices, 3\)"),
        ({"points": np.where(np.arange(8)[:, None] == 5, np.inf, POINTS)}, "vertex 5 is"),
        ({"points": POINTS.astype(complex)}, "real numbers"),
        ({"faces": [*FACES, [0, 1, 8]]}, "Face 6 uses vertex 8"),
        ({"faces": [[0, -1, 2]]}, "Face 0 uses vertex -1"),
        ({"faces": [[0, 1, 2**32]]}, "uses vertex 4294967296"),
        ({"faces": [[0, 1, 2], [0, 1]]}, "face 1 has 2"),
        ({"faces": [[0, 1, 2.5]]}, "integers, not 2.5"),
        ({"faces": [0, 1, 2]}, "list of lists"),
        ({"faces": []}, "no faces"),
        ({"scheme": "catmark"}, "'catmull-clark', 'loop', 'bilinear'"),
        ({"scheme": "loop"}, "face 0 has 4 sides"),
        ({"creases": {(0, 6): 1}}, r"no edge joins the vertices \(0, 6\)"),
        ({"creases": {(0, 9): 1}}, r"\(0, 9\) is not an edge"),
        ({"creases": {(0, 1): -1}}, r"crease \[0, 1\] must be 0 or more"),
        ({"creases": {3: 1}}, "pair of vertices"),
        ({"corners": {8: 1}}, "no vertex 8"),
        ({"corners": {2: np.nan}}, "corner 2 must be 0 or more"),
        ({"holes": [6]}, "no face 6"),
        ({"attributes": {"w": np.zeros(7)}}, "'w' needs one row for each vertex: 8, not 7"),
        ({"attributes": {"w": np.zeros((8, 0))}}, "at least one column"),
        ({"attributes": {"p": sl.PerFace([1])}}, "one row for each face: 6, not 1"),
        ({"attributes": {"uv": sl.FaceVarying([[0, 0]], [0] * 23)}}, "one index for each corner: 24, not 23"),
    ],
)
def test_bad_input_is_refused_by_name(changes, message):
    with pytest.raises(sl.MeshError, match=message):
        sl.Mesh(**{"points": POINTS, "faces": FACES} | changes)
    with pytest.raises(sl.MeshError, match=message):
        CUBE.replace(**changes)


def test_face_varying_indices_must_name_values():
    with pytest.raises(sl.MeshError, match="no value 2"):
        sl.FaceVarying(np.zeros((2, 2)), [0, 1, 2])


def test_the_summary_counts_faults_and_keeps_names_as_text():
    mesh = sl.Mesh([*POINTS, [0, 0, 0]], [FACES[0][::-1], *FACES[1:]], attributes={"<b>": np.zeros(9)})
    for text in (repr(mesh), mesh._repr_html_()):
        assert "4 non-manifold edges" in text
        assert "1 unused vertex" in text
    assert "&lt;b&gt;" in mesh._repr_html_()
    assert "<b>" not in mesh._repr_html_()


@pytest.mark.parametrize("bits", [1, 22, 23, 53, 54, 62])  # on both sides of what fits 32 and 63 with 1,024 places
def test_keys_of_any_size_are_sorted_stably(bits):
    random = np.random.default_rng(bits)
    keys = random.choice([0, 2**bits - 1, *random.integers(2**bits, size=99)], size=1024)
    in_order, order = sorted_with_order(keys.copy(), 2**bits)
    assert_array_equal(order, np.argsort(keys, kind="stable"))
    assert_array_equal(in_order, np.sort(keys))


@pytest.mark.parametrize("sides", [3, 32, 33, 300])
@pytest.mark.parametrize("is_open", [False, True])
def test_two_fans_at_a_vertex_are_found_at_any_valence(sides, is_open):
    def fan(first):
        return [[0, first + k, first + (k + 1) % sides] for k in range(sides - is_open)]

    points = np.zeros((2 * sides + 1, 3))
    rim = [list(range(sides, 0, -1))] * (not is_open)
    assert not layout_of(sl.Mesh(points, fan(1) + rim)).structure.surface.non_manifold.any()
    touching = sl.Mesh(points, fan(1) + fan(sides + 1) + rim)
    assert np.flatnonzero(layout_of(touching).structure.surface.non_manifold).tolist() == [0]


@pytest.mark.parametrize("seed", range(6))
def test_a_mesh_pickles_after_use_and_refines_as_before(seed):
    cage = random_cage(seed)
    cage = cage.replace(edits=random_edits(cage, seed))
    for mesh in (cage, cage.subdivide(2)):
        expected = corner_values(mesh.subdivide(2))
        assert sl.LimitSurface(mesh).cage is copy.deepcopy(mesh)
        assert_array_equal(corner_values(pickle.loads(pickle.dumps(mesh)).subdivide(2)), expected)


@pytest.fixture
def no_collector():
    """Then only reference counting frees things, and a cycle stays."""
    gc.disable()
    yield
    gc.enable()


def cube_with_uv():
    return sl.shapes.cube(attributes={"uv": sl.FaceVarying(np.zeros((24, 2)), np.arange(24))})


def test_new_points_and_new_values_share_the_cut_along_the_seams():
    mesh = cube_with_uv()
    uv = mesh.attributes["uv"].replace(values=np.ones((24, 2)))
    assert channel_of(mesh.replace(points=2 * mesh.points, attributes={"uv": uv}), "uv") is channel_of(mesh, "uv")


@pytest.mark.parametrize("changed", ["creases", "attributes"])
def test_the_cut_along_the_seams_is_freed_with_either_its_tags_or_its_seams(changed, no_collector):
    mesh = cube_with_uv()
    other = (
        mesh.replace(creases={(0, 1): 2})
        if changed == "creases"
        else mesh.replace(attributes=cube_with_uv().attributes)
    )
    cut = weakref.ref(channel_of(other, "uv").structure)
    assert cut() is not None
    del other
    assert cut() is None


def test_refined_structures_are_kept_until_their_cage_is_freed(no_collector):
    cage = sl.shapes.cube()
    levels = [weakref.ref(layout_of(cage).structure.refined(level)) for level in range(3)]
    assert layout_of(cage).structure.refined(2) is levels[2]()
    del cage
    assert [level() for level in levels] == [None] * 3
