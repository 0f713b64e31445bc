import os
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.tessellate import adaptive, targets, vectors
from tests.cages import SHARPNESS, random_cage, random_edits, random_samples
from tests.tessellate.measuring import (
    area_vectors,
    as_trimesh,
    assert_closed_like,
    assert_faces_out,
    assert_within,
    at_corners,
    diagonal_of,
    distances_to,
    edge_lengths,
    samples_in_triangles,
)

SCHEMES = ["catmull-clark", "loop", "bilinear"]


def closed_cage(seed):
    """A jittered solid with random creases and corners, which does not fold over."""
    random = np.random.default_rng(seed)
    shapes = [sl.shapes.cube(), sl.shapes.torus(5, 4), sl.shapes.cylinder(5), sl.shapes.cone(11)]
    cage = shapes[seed % len(shapes)]
    scheme = SCHEMES[seed % len(SCHEMES)]
    cage = cage.triangulated() if scheme == "loop" else cage
    return cage.replace(
        points=cage.points + random.uniform(-0.04, 0.04, cage.points.shape),
        scheme=scheme,
        creases={tuple(edge): random.choice(SHARPNESS) for edge in cage.edges.tolist() if random.random() < 0.2},
    )


@pytest.mark.parametrize("seed", range(10))
def test_both_distances_to_opensubdivs_surface_are_within_the_tolerance(oracle, seed):
    cage = random_cage(seed, faults=seed % 4 == 3).replace(attributes={})
    surface = sl.LimitSurface(cage)
    tolerance = 1e-3 * diagonal_of(cage)
    mesh = surface.tessellate(tolerance=tolerance)
    if not len(mesh.faces):
        assert not len(cage.subdivide(0).faces)
        return

    def truth_at(face, uv):
        """OpenSubdiv's points, and where they can be trusted: it is wrong at valence 2, and rough at other vertices."""
        points = oracle.limit(cage, face, uv)[0]
        is_trusted = np.linalg.norm(points - surface.evaluate(face, uv).points, axis=1) < 1e-3 * tolerance
        assert is_trusted.mean() > 0.5
        return points[is_trusted], is_trusted

    face, uv = random_samples(surface, 5000)
    shows = surface.find(face, uv) >= 0
    assert distances_to(mesh, truth_at(face[shows], uv[shows])[0]).max() <= tolerance

    on_mesh = samples_in_triangles(mesh, 1000)[2]
    nearest = surface.closest(on_mesh)  # which only says where to look
    witnesses, is_trusted = truth_at(nearest.face, nearest.uv)
    assert np.linalg.norm(witnesses - on_mesh[is_trusted], axis=1).max() <= tolerance


@pytest.mark.parametrize("seed", range(12))
def test_a_closed_cage_gives_a_closed_mesh_of_its_genus_with_no_flips(seed):
    cage = closed_cage(seed)
    surface = sl.LimitSurface(cage)
    for tolerance in 10, 0.03, 5e-4:
        mesh = surface.tessellate(tolerance=tolerance)
        assert_closed_like(mesh, cage)
        assert_faces_out(mesh, surface)
    assert_within(mesh, surface, tolerance)


@pytest.mark.parametrize("cage", [sl.shapes.cube(), sl.shapes.whale()], ids=["disc", "whale"])
def test_a_thin_rim_has_no_flipped_triangle(cage):
    surface = sl.LimitSurface(cage.replace(points=cage.points * [1, 1, 0.03]))
    assert_faces_out(surface.tessellate(tolerance=0.01), surface)


def test_vertices_stay_apart_in_float32_where_the_surface_folds():
    arrow = sl.Mesh([[0, 0, 0], [2, -1, 0], [-1, 0, 0], [2, 1, 0]], [[0, 3, 2, 1]])  # concave at its first corner
    mesh = sl.LimitSurface(arrow).tessellate(tolerance=0.01)
    assert len(np.unique(mesh.points.astype(np.float32), axis=0)) == len(mesh.points) < 50_000


@pytest.mark.parametrize("seed", [None, 968])
def test_the_edges_of_thin_and_of_tilted_triangles_are_within_the_tolerance(seed):
    cage = sl.shapes.mug() if seed is None else sl.shapes.rocket()
    stretch = 1 if seed is None else np.exp(np.random.default_rng(seed).normal(size=3))
    surface = sl.LimitSurface(cage.replace(points=cage.points * stretch))
    tolerance = 1.73e-3 if seed is None else 1.5e-3 * diagonal_of(surface.cage)
    mesh = surface.tessellate(tolerance=tolerance)
    assert surface.closest(mesh.points[mesh.edges].mean(axis=1)).distance.max() <= tolerance


@pytest.mark.parametrize("scheme", SCHEMES)
def test_edits_leave_the_mesh_closed_and_within_the_tolerance(scheme):
    cage = closed_cage(SCHEMES.index(scheme))
    edits = [edit for edit in random_edits(cage, 0) if not isinstance(edit, sl.HoleEdit)]
    surface = sl.LimitSurface(cage.replace(edits=edits))
    mesh = surface.tessellate(tolerance=3e-3)
    assert_closed_like(mesh, cage)
    assert_within(mesh, surface, 3e-3)


def test_a_small_deep_edit_in_a_flat_face_is_found():
    square = sl.shapes.grid(1)
    vertex = np.linalg.norm(square.subdivide(7).points - [0.137, -0.213, 0], axis=1).argmin()
    mesh = sl.LimitSurface(square.replace(edits=[sl.Edit(7, [vertex], [0, 0, 0.009])])).tessellate(tolerance=1e-3)
    assert mesh.points[:, 2].max() >= 0.009 * 4 / 9 - 1e-3  # a B-spline peaks at (2 / 3) squared


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_creased_cube_is_twelve_triangles(scheme):
    cube = sl.shapes.cube().creased()
    cube = (cube.triangulated() if scheme == "loop" else cube).replace(scheme=scheme)
    mesh = sl.LimitSurface(cube).tessellate(tolerance=1e-9)
    assert mesh.faces.shape == (12, 3)
    assert_allclose(at_corners(mesh.normals()), area_vectors(mesh)[:, None].repeat(3, axis=1) / 2, rtol=0, atol=1e-12)


@pytest.mark.parametrize("cage", [sl.shapes.torus(), sl.shapes.icosahedron(scheme="loop")], ids=["torus", "ball"])
def test_there_are_about_as_few_triangles_as_the_curvature_allows(cage):
    surface = sl.LimitSurface(cage)
    tolerance = 1e-4 * diagonal_of(cage)
    curvature = surface.evaluate(*surface.sample(20_000), derivatives=2).gaussian_curvature
    mesh = surface.tessellate(tolerance=tolerance)
    density = np.sqrt(np.abs(curvature)) / (np.where(curvature > 0, 2.60, 4.47) * tolerance)  # Nadler 1986
    assert len(mesh.faces) <= 2 * density.mean() * as_trimesh(mesh).area


def test_a_cylinder_is_not_divided_along_its_length():
    cage = sl.shapes.cylinder(8).creased(60)
    mesh = sl.LimitSurface(cage).tessellate(tolerance=1e-4)
    on_wall = np.abs(area_vectors(mesh)[:, 2]) < 1e-12
    assert_allclose(np.abs(mesh.points[mesh.faces[on_wall], 2]), cage.points[:, 2].max(), rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("scheme", "faces"), [("loop", [[0, 1, 2], [0, 2, 1]]), ("catmull-clark", [[0, 1, 2, 3], [0, 3, 2, 1]])]
)
def test_two_faces_that_share_all_their_edges_stay_a_closed_surface(scheme, faces):
    cage = sl.Mesh(np.random.default_rng(0).random((len(faces[0]), 3)), faces, scheme=scheme)
    assert_closed_like(sl.LimitSurface(cage).tessellate(tolerance=1), cage)


def test_a_face_that_has_one_vertex_three_times_takes_few_triangles(monkeypatch):
    """A sample inside it may be joined to two copies of that vertex. Those are two edges, with two middles."""
    monkeypatch.setattr(targets, "LARGEST_INDEX", 300_000)  # so that endless splitting is refused
    cage = sl.Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 0, 0, 1], [0, 1, 2, 3]])
    surface = sl.LimitSurface(cage)
    mesh = surface.tessellate(tolerance=1e-3)
    face, uv, _ = samples_in_triangles(mesh, 2000)
    assert distances_to(mesh, surface.evaluate(face, uv).points).max() <= 1e-3
    corners = surface.evaluate(mesh.values("ptex_face")[:, None], at_corners(mesh.attributes["ptex_uv"])).points
    assert_allclose(corners, mesh.points[mesh.faces], rtol=0, atol=1e-9)


def test_sheets_share_their_vertices_along_a_non_manifold_edge():
    points = [[0, 0, 0], [0, 0, 1], [1, 0, 0], [1, 1, 1], [-1, 1, 0], [-1, 2, 1], [0, -1, 0], [0.1, -1, 1]]
    cage = sl.Mesh(points, [[0, 2, 3, 1], [0, 4, 5, 1], [0, 6, 7, 1]])
    mesh = sl.LimitSurface(cage).tessellate(tolerance=1e-3)
    edges, uses = np.unique(as_trimesh(mesh).edges_sorted, axis=0, return_counts=True)
    on_spine = (np.abs(mesh.points[edges][:, :, :2]) < 1e-12).all(axis=(1, 2))
    assert on_spine.sum() > 1
    assert (uses[on_spine] == 3).all()


def test_holes_stay_open():
    cage = sl.shapes.cube(holes=[0], edits=[sl.HoleEdit(2, [18])])
    surface = sl.LimitSurface(cage)
    mesh = surface.tessellate(tolerance=1e-3)
    assert len(mesh.boundary_loops()) == len(cage.subdivide(2).boundary_loops()) == 2
    assert_within(mesh, surface, 1e-3)


@pytest.mark.parametrize("limits", [{"level": 1}, {"tolerance": 0.1}], ids=str)
def test_a_surface_with_nothing_to_show_gives_no_faces(limits):
    mesh = sl.LimitSurface(sl.shapes.grid(1, boundary="none")).tessellate(**limits)
    assert len(mesh.faces) == len(mesh.edges) == len(mesh.normals().indices) == 0
    assert "0 faces" in repr(mesh)


@pytest.mark.parametrize(("size", "offset"), [(1, 300), (1e-20, 0), (1e20, 0)])
def test_float32_keeps_the_tolerance_far_from_the_origin_and_at_any_size(size, offset):
    cage = closed_cage(0)
    points = (cage.points * size + offset).astype(np.float32)
    mesh = sl.LimitSurface(cage.replace(points=points)).tessellate(tolerance=5e-4 * size)
    assert mesh.points.dtype == np.float32
    moved_back = mesh.replace(points=(mesh.points.astype(float) - offset) / size)
    exact = sl.LimitSurface(cage.replace(points=(points.astype(float) - offset) / size))
    assert_within(moved_back, exact, 5e-4)
    assert_faces_out(moved_back, exact)


@pytest.mark.parametrize("seed", range(3))
def test_no_edge_is_longer_than_max_edge(seed):
    cage = closed_cage(seed)
    surface = sl.LimitSurface(cage)
    mesh = surface.tessellate(max_edge=0.1)
    assert 0.05 < edge_lengths(mesh).mean() < edge_lengths(mesh).max() <= 0.1
    assert_closed_like(mesh, cage)
    both = surface.tessellate(max_edge=0.1, tolerance=1e-3)
    assert edge_lengths(both).max() <= 0.1
    assert_within(both, surface, 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_limits_may_vary_linearly_over_the_cage(seed):
    cage = closed_cage(seed)
    shares = np.where(cage.points[:, 0] > 0, 1, 0.1)
    surface = sl.LimitSurface(cage.replace(attributes={"share": sl.Varying(shares)}))

    mesh = surface.tessellate(tolerance=5e-3 * shares)
    face, uv, _ = samples_in_triangles(mesh, 5000)
    allowed = 5e-3 * surface.evaluate(face, uv, attribute="share").points
    assert (distances_to(mesh, surface.evaluate(face, uv).points) <= allowed).all()
    assert len(mesh.faces) < 0.8 * len(surface.tessellate(tolerance=5e-4).faces)

    mesh = surface.tessellate(max_edge=0.5 * shares)
    assert (edge_lengths(mesh) <= 0.5 * mesh.values("share")[mesh.faces] + 1e-12).all()


@pytest.mark.parametrize("seed", range(6))
def test_each_corner_has_the_values_of_the_limit_at_its_own_ptex_coordinates(seed):
    cage = random_cage(seed, faults=False)
    random = np.random.default_rng(seed)
    attributes = {
        "color": random.random((len(cage.points), 3)),
        "weight": sl.Varying(random.random(len(cage.points))),
        "name": sl.PerFace([f"face {number}" for number in range(len(cage.faces))]),
    }
    cage = cage.replace(attributes={**cage.attributes, **attributes}, asset=sl.Asset(unit=0.01))
    surface = sl.LimitSurface(cage.replace(edits=random_edits(cage, seed) * (seed % 2)))
    mesh = pickle.loads(pickle.dumps(surface.tessellate(tolerance=0.01)))
    face = mesh.attributes["ptex_face"].values
    uv = at_corners(mesh.attributes["ptex_uv"])

    for name in None, "color", "weight":
        expected = surface.evaluate(face[:, None], uv, attribute=name).points
        assert_allclose(mesh.values(name)[mesh.faces], expected, rtol=0, atol=1e-9)
    expected = surface.evaluate(face[:, None], uv, attribute="uv").points
    assert_allclose(at_corners(mesh.attributes["uv"]), expected, rtol=0, atol=1e-9)
    assert_allclose(at_corners(mesh.normals()), surface.evaluate(face[:, None], uv).normals, rtol=0, atol=1e-6)
    assert_array_equal(mesh.parents, surface.cage_faces(face))
    assert_array_equal(mesh.values("name"), cage.values("name")[mesh.parents])
    assert (mesh.scheme, mesh.asset.unit) == ("bilinear", 0.01)


def test_normals_and_uvs_are_split_only_along_their_own_seams():
    cube = sl.shapes.cube()
    top = cube.points[cube.faces].mean(axis=1)[:, 2].argmax()
    rim = zip(cube.faces[top].tolist(), np.roll(cube.faces[top], 1).tolist(), strict=True)
    uv = sl.FaceVarying(np.zeros((8, 2)), cube.faces)
    mesh = sl.LimitSurface(cube.replace(creases=dict.fromkeys(rim, 10), attributes={"uv": uv})).tessellate(
        tolerance=1e-3
    )
    on_rim = np.intersect1d(mesh.faces[mesh.parents == top], mesh.faces[mesh.parents != top])
    assert len(mesh.values("normal")) == len(mesh.points) + len(on_rim)
    assert len(mesh.values("uv")) == len(mesh.points)
    assert isinstance(sl.LimitSurface(cube).tessellate(tolerance=1e-3).attributes["normal"], np.ndarray)


def test_the_same_call_gives_the_same_bits():
    first, second = (sl.LimitSurface(closed_cage(3)).tessellate(tolerance=2e-5) for _ in range(2))
    assert_array_equal(first.faces, second.faces)
    assert_array_equal(first.points, second.points)


def test_long_work_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(adaptive, "PROGRESS_DELAY", 0)
    sl.LimitSurface(sl.shapes.cube()).tessellate(tolerance=0.01)
    assert "tessellate" in capsys.readouterr().err


def test_compiling_kernels_is_not_long_work(monkeypatch, capsys):
    surface = sl.LimitSurface(sl.shapes.cube())
    compiler = runtime_of(surface.device).compiler
    monkeypatch.setattr(adaptive, "PROGRESS_DELAY", 1e-9)
    monkeypatch.setattr(adaptive, "tqdm", partial(adaptive.tqdm, mininterval=0))

    def compile_for_an_hour(points, normals):
        monkeypatch.setattr(compiler, "seconds_spent", compiler.seconds_spent + 3600)
        return 0.0

    surface.tessellate(tolerance=0.01, displacement=compile_for_an_hour)
    assert not capsys.readouterr().err
    surface.tessellate(tolerance=0.01)
    assert "tessellate" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["tolerance", "max_edge"])
def test_bad_limits_are_refused(name):
    surface = sl.LimitSurface(sl.shapes.cube())
    for limit, message in (0, "positive"), (-1, "positive"), (np.nan, "positive"), ([1, 2], "each vertex: 8"):
        with pytest.raises(ValueError, match=f"{name} must.*{message}"):
            surface.tessellate(**{name: limit})
    with pytest.raises(ValueError, match="at vertex 7"):
        surface.tessellate(**{name: [1] * 7 + [0]})
    with pytest.raises(TypeError, match=name):
        surface.tessellate(**{name: "fine"})
    with pytest.raises(ValueError, match="either a level"):
        surface.tessellate(2, **{name: 1})


def test_a_limit_that_is_too_fine_is_refused_with_the_size_that_it_would_take():
    cube = sl.shapes.cube()
    with pytest.raises(sl.TooLargeError, match=r"about [\d,]{14,} triangles.*32-bit"):
        sl.LimitSurface(cube).tessellate(tolerance=1e-11)
    with pytest.raises(sl.TooLargeError, match="triangles"):
        sl.LimitSurface(cube).tessellate(max_edge=1e-300)
    far = sl.LimitSurface(cube.replace(points=cube.points.astype(np.float32) + 1000))
    with pytest.raises(sl.TooLargeError, match=r"about [\d,]+ triangles.*float32"):
        far.tessellate(tolerance=1e-4)


@pytest.mark.parametrize(("name", "share"), [("bishop", 5.9e-5), ("bishop", 2e-5), ("cubes_infsharp", 2e-5)])
def test_needles_in_a_flat_face_do_not_end_as_flipped_slivers(shared, name, share):
    surface = sl.LimitSurface(sl.load(shared / f"meshes/opensubdiv/catmark_{name}.obj"))
    mesh = surface.tessellate(tolerance=share * diagonal_of(surface.cage))
    middles = at_corners(mesh.attributes["ptex_uv"]).mean(axis=1)
    normals = surface.evaluate(mesh.values("ptex_face"), middles).normals
    assert (np.einsum("tx,tx->t", area_vectors(mesh), normals) > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spot_control_mesh", "opensubdiv/catmark_car", "opensubdiv/catmark_bishop"])
def test_production_cages_take_under_three_times_the_fewest_triangles(shared, name):
    cage = sl.load(shared / f"meshes/{name}.obj")
    surface = sl.LimitSurface(cage)
    tolerance = 1e-4 * diagonal_of(cage)
    mesh = surface.tessellate(tolerance=tolerance)
    middles = (np.indices((16, 16)).reshape(2, -1).T + 0.5) / 16
    at = surface.evaluate(np.arange(surface.face_count)[:, None], middles, derivatives=2)
    areas = np.linalg.norm(np.cross(at.du, at.dv), axis=2) / len(middles)
    curvature = at.gaussian_curvature
    fewest = (areas * np.sqrt(np.abs(curvature)) / (np.where(curvature > 0, 2.60, 4.47) * tolerance)).sum()
    assert len(mesh.faces) <= 3 * fewest
    assert_within(mesh, surface, tolerance, 20_000)
    assert_faces_out(mesh, surface)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_read_ptex_coordinates_that_nobody_has_read_yet():
    surface = sl.LimitSurface(sl.shapes.cube())
    mesh = surface.tessellate(tolerance=0.01)
    other = surface.tessellate(tolerance=0.01)
    expected = other.parents, at_corners(other.attributes["ptex_uv"])
    child = os.fork()
    if not child:
        try:
            found = mesh.parents, at_corners(mesh.attributes["ptex_uv"])
            os._exit(0 if all(map(np.array_equal, found, expected)) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_later_work_does_not_change_ptex_coordinates_that_nobody_has_read_yet():
    surface = sl.LimitSurface(closed_cage(0))
    mesh = surface.tessellate(tolerance=1e-3)
    sl.LimitSurface(closed_cage(6)).tessellate(tolerance=1e-3)
    uv = mesh.attributes["ptex_uv"]
    corners = surface.evaluate(mesh.values("ptex_face")[:, None], at_corners(uv)).points
    assert_allclose(corners, mesh.points[mesh.faces], rtol=0, atol=1e-12)
    assert not any(array.flags.writeable for array in (uv.values, uv.indices, mesh.values("ptex_face")))


@pytest.mark.parametrize("share_of_middles", [1.0, -0.05], ids=["with room", "without"])
@pytest.mark.parametrize("creases", [{}, {(0, 1): 10}], ids=["smooth", "creased"])
def test_points_that_a_gpu_sends_early_are_the_same(monkeypatch, creases, share_of_middles):
    surface = sl.LimitSurface(sl.shapes.cube(creases=creases))
    expected = surface.tessellate(tolerance=1e-4)
    runtime = runtime_of(surface.device)
    monkeypatch.setattr(runtime, "tuning", replace(runtime.tuning, shares_host_memory=False))
    monkeypatch.setattr(vectors, "FEWEST_EARLY_ROWS", 1)
    monkeypatch.setattr(vectors, "_SHARE_OF_MIDDLES", share_of_middles)
    mesh = surface.tessellate(tolerance=1e-4)
    assert_array_equal(mesh.points, expected.points)
    assert_array_equal(mesh.values("normal"), expected.values("normal"))
