"""The limit surface against OpenSubdiv, deep refinement, finite differences and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.limit.surface import topology_of
from subdivlab.mesh.mesh import layout_of
from tests import record_oracle
from tests.cages import random_cage, random_edits, random_samples

CUBE = sl.shapes.cube()


def fan(valence, scheme, kind="smooth", seed=0):
    """A dome about vertex 0, which is at (0, 0) of the first `valence` faces."""
    closed = kind not in ("boundary", "corner")
    spokes = valence + (not closed)
    angle = np.arange(2 * spokes) * np.pi / valence / (1 if closed else 2)
    rim = np.stack([np.cos(angle), np.sin(angle), -0.3 + 0.1 * np.cos(3 * angle + 1)], axis=1)
    rim[1::2, :2] *= 1.4
    points = np.vstack([[0, 0, 0], rim + np.random.default_rng(seed).normal(size=rim.shape) * 0.1 / valence])
    faces = [[0, 1 + 2 * i, 2 + 2 * i, 1 + 2 * ((i + 1) % spokes)] for i in range(valence)]
    if scheme == "loop":
        faces = [[a, b, d] for a, b, _, d in faces] + [face[1:] for face in faces]
    creases = {(0, 1): 10} if kind in ("dart", "pinned dart") else {}
    corners = {0: 10} if kind in ("spike", "corner", "pinned dart") else {}
    return sl.Mesh(points, faces, scheme=scheme, boundary="edge-only", creases=creases, corners=corners)


def near_valence_two(cage, surface, face):
    """Where OpenSubdiv's patches are wrong: on faces at an inner vertex of valence 2."""
    topology = layout_of(cage).structure.surface
    inner = (topology.face_valence == 2) & (topology.count_at_vertices(topology.open_edges) == 0)
    return np.isin(topology_of(surface).ptex.owners()[face], topology.polygons.face_of[inner[topology.corners]])


def assert_agrees(oracle, cage, name):
    surface = sl.LimitSurface(cage)
    face, uv = random_samples(surface, 1000, margin=0.004)
    at, expected = surface.evaluate(face, uv), oracle.limit(cage, face, uv)[:3]
    # On part of an n-gon, OpenSubdiv differentiates by coordinates that are half as large as Ptex's.
    expected[1:] /= np.where(topology_of(surface).ptex.counts[topology_of(surface).ptex.owners()[face]] > 1, 2, 1)[
        :, None
    ]
    size, good = np.ptp(cage.points, axis=0).max(), ~near_valence_two(cage, surface, face)
    assert_allclose(at.points[good], expected[0, good], atol=2e-7 * size, rtol=0, err_msg=name)
    assert_allclose([at.du[good], at.dv[good]], expected[1:, good], atol=1e-5 * size, rtol=0, err_msg=name)


@pytest.mark.slow
def test_every_shared_shape_agrees_with_opensubdiv(shared, oracle):
    paths = [*(shared / "meshes" / "opensubdiv").glob("*.obj"), *(shared / "meshes").glob("*control*.obj")]
    assert len(paths) > 90
    for path in paths:
        assert_agrees(oracle, sl.load(path).replace(edits=[]), path.name)


@pytest.mark.parametrize("first_seed", range(0, 100, 25))
def test_random_cages_agree_with_opensubdiv(oracle, first_seed):
    for seed in range(first_seed, first_seed + 25):
        assert_agrees(oracle, random_cage(seed, faults=False), f"seed {seed}")


@pytest.mark.parametrize("number", range(record_oracle.COUNT))
def test_small_cages_agree_with_stored_results(number):
    cage, _, face, uv, expected = record_oracle.stored(number)
    surface = sl.LimitSurface(cage)
    good = ~near_valence_two(cage, surface, face)
    assert_allclose(surface.evaluate(face, uv).points[good], expected[good], atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_refinement_converges_to_the_surface_everywhere(seed):
    cage, attribute = random_cage(seed), [None, None, "uv"][seed % 3]
    cage = cage.replace(edits=random_edits(cage, seed, attribute) * (seed % 2))
    limit = sl.LimitSurface(cage).tessellate(4)
    fine = cage.subdivide(4)
    used = np.unique(fine.attributes["uv"].indices if attribute else fine.faces)
    # Subdividing does not change the limit, and each vertex keeps its index on its way there.
    assert_allclose(
        sl.LimitSurface(fine).tessellate(0).values(attribute)[used], limit.values(attribute)[used], rtol=0, atol=1e-9
    )
    errors = [
        np.abs(
            sl.Refiner(fine, level)(fine.values(attribute), attribute=attribute)[used] - limit.values(attribute)[used]
        ).max(initial=0)
        for level in (0, 3)
    ]
    assert errors[1] <= 0.4 * errors[0] + 1e-12


@pytest.mark.parametrize(
    ("scheme", "faces"), [("loop", [[0, 1, 2], [0, 2, 1]]), ("catmull-clark", [[0, 1, 2, 3], [0, 3, 4, 1]])]
)
def test_refinement_converges_to_the_surface_at_valence_two(scheme, faces):
    cage = sl.Mesh(np.random.default_rng(0).random((5, 3)), faces, scheme=scheme)
    limit = sl.LimitSurface(cage).tessellate(9)
    assert_allclose(limit.points, cage.subdivide(9).points, atol=1e-5)
    assert_allclose(np.linalg.norm(limit.attributes["normal"][:3], axis=1), 1)


KINDS = ["smooth", "dart", "spike", "pinned dart", "boundary", "corner"]


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("valence", [3, 5, 14, 40])
def test_an_extraordinary_vertex_is_where_endless_subdivision_takes_it(scheme, kind, valence):
    cage = fan(valence, scheme, kind)
    surface, mesh = sl.LimitSurface(cage), cage
    for depth in range(1, 46):  # keep two rings of faces about the vertex: each step gets the inner one right
        fine = mesh.subdivide(1)
        near = np.isin(fine.faces, fine.faces[(fine.faces == 0).any(axis=1)]).any(axis=1)
        used, faces = np.unique(fine.faces[near], return_inverse=True)
        creases = {
            tuple(np.searchsorted(used, pair)): s for pair, s in fine.creases.items() if np.isin(pair, used).all()
        }
        mesh = fine.replace(points=fine.points[used], faces=faces, creases=creases)
        if depth in (4, 30):  # the first face is the cage's first, shrunk toward the vertex
            expected = sl.LimitSurface(mesh).evaluate(0, [0.25, 0.125]).points
            assert_allclose(
                surface.evaluate(0, np.array([0.25, 0.125]) * 2.0**-depth).points, expected, rtol=0, atol=1e-12
            )
    assert_allclose(surface.evaluate(np.arange(valence), [0, 0]).points, mesh.points[[0] * valence], atol=2e-8)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("valence", [3, 5, 6])
def test_the_normal_at_a_vertex_is_its_limit_along_the_diagonal(scheme, kind, valence):
    surface, face = sl.LimitSurface(fan(valence, scheme, kind)), np.arange(valence)
    normal = surface.evaluate(face, [0, 0]).normals
    errors = [np.abs(surface.evaluate(face, [2.0**-depth] * 2).normals - normal).max() for depth in (12, 36)]
    assert errors[1] < max(0.8 * errors[0], 1e-6)
    assert errors[1] < 1e-3 or kind != "smooth"


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("valence", [3, 4, 5, 6, 9, 14, 40])
def test_the_tangents_at_a_vertex_point_into_the_face(scheme, kind, valence):
    surface, face = sl.LimitSurface(fan(valence, scheme, kind)), np.arange(valence)
    at, inside = surface.evaluate(face, [0, 0]), surface.evaluate(face, [2.0**-30] * 2)
    bisector = sum(tangent / np.linalg.norm(tangent, axis=1, keepdims=True) for tangent in (at.du, at.dv))
    assert (np.einsum("ij,ij->i", bisector, inside.du + inside.dv) > 0).all()


@pytest.mark.parametrize("valence", [3, 7, 32, 33, 500])
def test_a_smooth_vertex_has_the_tangents_of_its_fourier_modes(valence):
    cage = fan(valence, "loop")
    angle = 2 * np.pi * np.arange(valence) / valence
    tangents = np.cos(angle[:, None] - angle) @ cage.points[1::2] * 2 / valence  # Hoppe et al. 1994
    at = sl.LimitSurface(cage).evaluate(np.arange(valence), [0, 0])
    scale = 3 / 4 + np.cos(angle[1]) / 2  # twice the eigenvalue, since the patches are one level down
    assert_allclose(at.du, scale * tangents, atol=1e-7)
    assert_allclose(at.dv, scale * np.roll(tangents, -1, axis=0), atol=1e-7)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("valence", [3, 5, 12, 50])
def test_float32_normals_hold_right_up_to_a_smooth_vertex(scheme, valence):
    cage = fan(valence, scheme)
    single = cage.replace(points=(cage.points + 100).astype(np.float32))
    uv = (np.r_[2.0 ** -np.arange(1, 60), 0][:, None, None] * [[1, 0], [0.3, 0.6], [0.01, 1]]).astype(np.float32)
    found, expected = (
        sl.LimitSurface(single).replace(points=single.points.astype(t)).evaluate(1, uv).normals for t in "fd"
    )
    assert found.dtype == np.float32
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("valence", [3, 5])
def test_normals_from_both_sides_of_an_edge_agree(valence):
    surface, distance = sl.LimitSurface(fan(valence, "catmull-clark")), np.r_[2.0 ** -np.arange(60), 0][:, None]
    assert_allclose(
        surface.evaluate(0, distance * [0, 1]).normals,
        surface.evaluate(1, distance * [1, 0]).normals,
        rtol=0,
        atol=1e-12,
    )


@pytest.mark.parametrize("cage", [*map(random_cage, range(10)), fan(40, "loop", "dart"), fan(40, "catmull-clark")])
def test_derivatives_agree_with_finite_differences(cage):
    surface = sl.LimitSurface(cage)
    face, uv = random_samples(surface, 500, margin=0.01)
    uv[:250] /= 20
    at, step = surface.evaluate(face, uv, 2), 1e-7
    for axis, names in enumerate([("du", "duu", "duv"), ("dv", "duv", "dvv")]):
        ahead, behind = (surface.evaluate(face, uv + sign * step * np.eye(2)[axis]) for sign in (1, -1))
        for of, name in zip(("points", "du", "dv"), names, strict=True):
            assert_allclose(
                (getattr(ahead, of) - getattr(behind, of)) / (2 * step), getattr(at, name), atol=1e-5, rtol=1e-5
            )


def test_the_cubes_limit_has_its_known_corners_and_centres():
    surface = sl.LimitSurface(CUBE)
    corners = surface.evaluate(np.arange(6)[:, None], [[0, 0], [1, 0], [1, 1], [0, 1]])
    assert_allclose(corners.points, CUBE.points[CUBE.faces] / 2)
    assert_allclose(corners.normals, CUBE.points[CUBE.faces] / np.sqrt(3))
    centres = surface.evaluate(np.arange(6), [0.5, 0.5]).points
    assert_allclose(centres, CUBE.points[CUBE.faces].mean(axis=1) * 68 / 81, rtol=0, atol=1e-15)


def test_a_dart_is_not_where_opensubdivs_limit_masks_put_it():
    point = sl.LimitSurface(CUBE.replace(creases={(0, 4): 10})).evaluate(0, [0, 0]).points
    assert_allclose(point, [-0.565, -0.565, -0.490], atol=5e-4)


def test_the_limit_passes_through_a_sharp_corner():
    assert_array_equal(
        sl.LimitSurface(CUBE.replace(corners={0: 10})).evaluate(0, [0, 0]).points.round(14), [-1, -1, -1]
    )


def test_curvatures_are_those_of_a_paraboloid():
    sheet = sl.shapes.grid(8)
    x, y, _ = (sheet.points @ [[1, 0.3, 0], [0.1, 2, 0], [0, 0, 0]]).T
    surface = sl.LimitSurface(sheet.replace(points=np.stack([x, y, -(1.5 * x**2 + 0.25 * y**2)], axis=1)))
    at = surface.evaluate(27, [[1, 1], [0.2, 0.7]], 2)
    assert_allclose(at.principal_curvatures[0], [3, 0.5])
    p, q = 3 * at.points[1, 0], 0.5 * at.points[1, 1]
    slope = 1 + p**2 + q**2
    assert_allclose(at.gaussian_curvature, [1.5, 1.5 / slope**2])
    assert_allclose(at.mean_curvature, [1.75, ((1 + q**2) * 3 + (1 + p**2) * 0.5) / (2 * slope**1.5)])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_quads_collapsed_to_a_pole_have_the_normal_of_the_surface_beside_them(dtype):
    sheet = sl.shapes.grid(4)
    pinched = np.where(sheet.points[:, 1:2] == 1, [0.1, 1, 0], sheet.points) @ [
        [1, 0, 0],
        [0, 0.6, 0.8],
        [0, -0.8, 0.6],
    ]
    at = sl.LimitSurface(sheet.replace(points=pinched.astype(dtype))).evaluate([[12], [13]], [[0, 1], [0.4, 1]], 2)
    assert_allclose(at.normals.reshape(-1, 3), [[0, -0.8, 0.6]] * 4, atol=2e-3)
    assert np.isfinite(at.mean_curvature).all()
    point = sl.LimitSurface(sheet.replace(points=np.ones((25, 3), dtype))).evaluate(0, [0.5, 0.5])
    assert_array_equal(point.normals, [0, 0, 1])


@pytest.mark.parametrize("cage", [CUBE, sl.shapes.octahedron(scheme="loop")])
def test_the_surface_is_continuous_across_the_borders_of_patches(cage):
    surface, steps = sl.LimitSurface(cage), np.r_[np.arange(1, 16) / 32, 0.1]
    uv = np.stack(np.meshgrid(steps, steps), axis=-1)
    for shift in ([-1, 0], [0, -1], [-1, -1], [1, -1]):
        beside = surface.evaluate(0, uv + 1e-12 * np.array(shift))
        assert_allclose(beside.points, surface.evaluate(0, uv).points, rtol=0, atol=1e-10)
