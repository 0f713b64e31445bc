"""Area, volume, centroid and quadrature, against closed forms, extrapolated refinement and a far finer rule."""

from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import dblquad
from scipy.interpolate import BSpline

import subdivlab as sl
from tests.cages import creased_sheet, random_cage, random_edits
from tests.integrals import SPECIAL, fine_rule

CUBE = sl.shapes.cube()
BOX = sl.shapes.cube(scheme="bilinear")


def measures(cage):
    surface = sl.LimitSurface(cage)
    return surface.area(), surface.volume(), surface.centroid()


def moved(cage, scale=1, shift=0):
    return cage.replace(points=cage.points * scale + shift)


def inside_out(cage):
    return sl.Mesh(cage.points, cage.faces[:, ::-1], scheme=cage.scheme)


def finely_measured(surface, **options):
    """The area, the volume if it is closed, and the centroid."""
    face, uv, weights = fine_rule(surface, **options)
    at = surface.evaluate(face, uv)
    normals = np.cross(at.du, at.dv)
    areas = weights * np.linalg.norm(normals, axis=1)
    if not surface.cage.is_closed:
        return areas.sum(), None, areas @ at.points / areas.sum()
    volume = weights @ (at.points[:, 0] * normals[:, 0])
    return areas.sum(), volume, weights @ (at.points**2 * normals) / 2 / volume


def assert_matches_fine_rule(cage, **options):
    surface = sl.LimitSurface(cage)
    area, volume, centroid = finely_measured(surface, **options)
    assert surface.area() == pytest.approx(area, rel=2e-8)
    assert_allclose(surface.centroid(), centroid, rtol=0, atol=2e-8)
    if volume:
        assert surface.volume() == pytest.approx(volume, rel=2e-8)
    face, uv, weights = surface.quadrature()
    assert weights.sum() == pytest.approx(surface.area(), rel=1e-12)
    assert weights.min() >= 0
    at = surface.evaluate(face, uv)
    if volume:
        assert weights @ (at.points * at.normals).sum(axis=1) / 3 == pytest.approx(volume, rel=1e-7)
    else:
        assert_allclose(weights @ at.points / area, centroid, rtol=0, atol=1e-7)


def polygon(count):
    angles = 2 * np.pi * np.arange(count) / count
    return np.c_[np.cos(angles), np.sin(angles), 0 * angles]


def area_within_spline(count):
    """Of the closed cubic B-spline on a regular polygon in the unit circle, by Green's theorem."""
    to_powers = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
    x, y, _ = map(Polynomial, (to_powers @ polygon(count)[np.arange(4) % count]).T)
    return count * (x * y.deriv() - y * x.deriv()).integ()(1) / 2


def disc(valence, **options):
    """A flat fan of triangles whose hub is off centre. Whatever its tags, it fills the spline on its boundary."""
    fan = [[i, (i + 1) % valence, valence] for i in range(valence)]
    return sl.Mesh(np.r_[polygon(valence), [[0.05, 0.02, 0]]], fan, **options)


# ---- Closed forms


@pytest.mark.parametrize("cage", [BOX, CUBE.creased(), BOX.triangulated().replace(scheme="loop").creased()])
def test_a_box_has_its_area_volume_and_centre(cage):
    area, volume, centroid = measures(moved(cage, [1, 2, 3], [4, 5, 6]))
    assert (area, volume) == pytest.approx((88, 48), rel=1e-9)
    assert_allclose(centroid, [4, 5, 6], rtol=1e-9)
    assert type(area) is type(volume) is float


def test_the_centroid_is_that_of_the_solid_if_closed_and_else_of_the_area():
    square = [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 3]]
    pyramid = sl.Mesh(square, [[3, 2, 1, 0], [0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 0, 4]], scheme="bilinear")
    assert_allclose(sl.LimitSurface(pyramid).centroid(), [0, 0, 3 / 4], atol=1e-14)
    assert_allclose(sl.LimitSurface(pyramid.replace(holes=[0])).centroid(), [0, 0, 3 / 3], atol=1e-14)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("valence", [3, 4, 5, 7, 32, 50, 1000])
def test_a_flat_disc_fills_its_boundary_at_any_valence(scheme, valence):
    surface = sl.LimitSurface(disc(valence, scheme=scheme))
    assert surface.area() == pytest.approx(area_within_spline(valence), rel=1e-8)
    assert_allclose(surface.centroid(), 0, atol=1e-8)


@pytest.mark.parametrize("valence", [5, 50, 1000])
def test_a_prism_has_the_volume_of_its_base_times_its_height(valence):
    rim = np.arange(valence)
    after = np.roll(rim, -1)
    sides = np.c_[rim, after, after + valence, rim + valence].tolist()
    creases = {(a + up, b + up): 10 for a, b in zip(rim.tolist(), after.tolist(), strict=True) for up in (0, valence)}
    points = np.r_[polygon(valence), polygon(valence) + np.array([0.5, 0, 3])]
    prism = sl.Mesh(points, [*sides, rim[::-1].tolist(), (rim + valence).tolist()], creases=creases)
    _, volume, centroid = measures(prism)
    assert volume == pytest.approx(3 * area_within_spline(valence), rel=1e-8)
    assert_allclose(centroid, [0.25, 0, 1.5], atol=1e-8)


@pytest.mark.parametrize("twist", [1, 30, 1000])
def test_a_twisted_quad_has_the_area_of_a_hyperbolic_paraboloid(twist):
    points = [[x, y, twist * x * y] for x, y in [(-0.3, -0.6), (0.7, -0.6), (0.7, 0.4), (-0.3, 0.4)]]
    quadrants = [(x, y) for x in (0.3, 0.7) for y in (0.6, 0.4)]
    exact = sum(dblquad(lambda y, x: np.hypot(1, twist * np.hypot(x, y)), 0, a, 0, b)[0] for a, b in quadrants)
    assert sl.LimitSurface(sl.Mesh(points, [[0, 1, 2, 3]], scheme="bilinear")).area() == pytest.approx(exact, rel=2e-8)


@pytest.mark.parametrize("back", [0.6, 1.37, 2.9])
def test_a_flat_sheet_that_folds_over_counts_each_layer(back):
    xs = np.array([0, 1, 2, 2 - back, 3, 4])
    points = [[x, y, 0] for y in (0, 1) for x in xs]
    sheet = sl.Mesh(points, [[i, i + 1, i + 7, i + 6] for i in range(5)], boundary="edge-and-corner")
    curve = BSpline(np.arange(-3, 9), np.r_[-1, xs, 5], 3)(np.linspace(0, 5, 500_001))
    assert sl.LimitSurface(sheet).area() == pytest.approx(np.abs(np.diff(curve)).sum(), rel=3e-8)


def test_the_rule_integrates_curvature_as_gauss_and_bonnet_say():
    for cage, genus in (CUBE, 0), (sl.shapes.icosahedron(scheme="loop"), 0), (sl.shapes.torus(8, 6), 1):
        surface = sl.LimitSurface(cage)
        face, uv, weights = surface.quadrature()
        assert (face.dtype, uv.dtype, weights.dtype) == (np.int32, np.float64, np.float64)
        total = weights @ surface.evaluate(face, uv, 2).gaussian_curvature
        assert total == pytest.approx(4 * np.pi * (1 - genus), abs=1e-4)


# ---- Refinement, and a far finer rule


@pytest.mark.parametrize("cage", [sl.shapes.cube(creases={(0, 1): 1.5}), sl.shapes.octahedron(scheme="loop")])
def test_refined_meshes_extrapolate_to_the_area_and_the_volume(cage):
    found = []
    for level in 7, 8:
        mesh = cage.subdivide(level)
        corners = mesh.points[mesh.faces]
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1]) / 2
        found.append([np.linalg.norm(normals, axis=1).sum(), np.sum(corners.mean(axis=1) * normals) / 3])
    coarse, fine = np.array(found)
    assert_allclose(measures(cage)[:2], fine + (fine - coarse) / 3, rtol=5e-8)


@pytest.mark.parametrize("name", SPECIAL)
def test_every_kind_of_vertex_agrees_with_a_far_finer_rule(name):
    assert_matches_fine_rule(SPECIAL[name])


@pytest.mark.parametrize(("sharpness", "side"), [(0.5, 0), (1, 1), (2.5, 2), (3.25, 3)])
def test_single_crease_patches_agree_with_a_far_finer_rule(sharpness, side):
    assert_matches_fine_rule(creased_sheet(sharpness, side)[0])


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 8])
def test_random_cages_agree_with_a_far_finer_rule(seed):
    assert_matches_fine_rule(random_cage(seed), levels=3, rings=20)


def test_edits_of_every_kind_count():
    edits = [edit for edit in random_edits(CUBE, 1) if getattr(edit, "op", "") != "set"]
    assert_matches_fine_rule(CUBE.replace(edits=edits), levels=4, rings=18, order=5)


def test_a_squashed_solid_keeps_its_volume_and_tends_to_twice_its_outline():
    _, volume, _ = measures(CUBE)
    areas = []
    for thickness in 1e-5, 1e-8, 0:
        area, thin_volume, centroid = measures(moved(CUBE, [1, 1, thickness]))
        assert thin_volume == pytest.approx(thickness * volume, rel=1e-8, abs=0)
        assert_allclose(centroid, 0, atol=1e-9)
        areas.append(area)
    assert_allclose(areas, areas[-1], rtol=1e-8)


# ---- Size and place


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_any_scale_will_do(scale):
    area, volume, centroid = measures(sl.shapes.cone(5))
    scaled = measures(moved(sl.shapes.cone(5), scale))
    assert_allclose(scaled[:2], [area * scale**2, volume * scale**3], rtol=1e-9)
    assert_allclose(scaled[2] / scale, centroid, atol=1e-9)


def test_no_digits_are_lost_far_from_the_origin_or_between_far_parts():
    area, volume, _ = measures(CUBE)
    far = measures(moved(CUBE, shift=2.0**40))
    assert_allclose(far[:2], [area, volume], rtol=1e-12)
    assert_allclose(far[2], 2.0**40, rtol=1e-15)
    pair = measures(sl.model.join([CUBE, moved(CUBE, 2, [1e6, 0, 0])]))
    assert_allclose(pair[:2], [5 * area, 9 * volume], rtol=1e-9)
    assert_allclose(pair[2], [8e6 / 9, 0, 0], atol=1e-3)


def test_an_edit_that_sets_a_point_stays_put_far_from_the_origin():
    def pinned(shift):
        return moved(CUBE, shift=shift).replace(edits=[sl.Edit(1, [0], [np.full(3, shift - 1.0)], op="set")])

    assert_allclose(measures(pinned(1e5))[:2], measures(pinned(0))[:2], rtol=1e-9)


def test_float32_points_are_measured_to_their_own_precision():
    cage = sl.shapes.cone(7)
    single = measures(cage.replace(points=(1e20 * cage.points).astype(np.float32)))
    assert_allclose([single[0] / 1e40, single[1] / 1e60], measures(cage)[:2], rtol=1e-6)


def test_a_device_without_float64_keeps_five_digits_even_far_from_the_origin(device):
    narrow = sl.device(cl.CommandQueue(device.context))
    narrow.limits = replace(narrow.limits, float64=False)
    for name in "semi-sharp", "high valence":
        cage = SPECIAL[name].replace(points=(SPECIAL[name].points + 3000).astype(np.float32))
        surface = sl.LimitSurface(cage, device=narrow)
        exact = sl.LimitSurface(cage.replace(points=cage.points.astype(np.float64)))
        found = surface.area(), surface.volume(), surface.quadrature()[2].sum()
        assert_allclose(found, [exact.area(), exact.volume(), exact.area()], rtol=1e-5)
        assert_allclose(surface.stiffness_matrix().toarray(), exact.stiffness_matrix().toarray(), atol=1e-4)


# ---- Orientation


def test_the_volume_is_positive_whichever_way_the_faces_turn():
    assert_allclose(measures(inside_out(CUBE))[1], measures(CUBE)[1], rtol=1e-9)
    for turned in [0], [0, 1, 2], [1, 2, 3, 4, 5]:
        faces = BOX.faces.copy()
        faces[turned] = faces[turned, ::-1]
        _, volume, centroid = measures(sl.Mesh(BOX.points + 5, faces, scheme="bilinear"))
        assert_allclose([volume, *centroid], [8, 5, 5, 5])


@pytest.mark.parametrize("turn", [lambda cage: cage, inside_out])
def test_a_part_that_faces_the_other_way_is_a_cavity_only_inside_another(turn):
    def volume(*parts):
        return sl.LimitSurface(turn(sl.model.join(parts))).volume()

    ball = measures(CUBE)[1]
    assert volume(CUBE, inside_out(moved(CUBE, 0.99))) == pytest.approx(ball * (1 - 0.99**3), rel=1e-8)
    assert volume(CUBE, inside_out(moved(CUBE, 0.5)), moved(CUBE, 0.25)) == pytest.approx(ball * (1 - 1 / 8 + 1 / 64))
    assert volume(CUBE, inside_out(moved(CUBE, shift=3))) == pytest.approx(2 * ball)
    ring = sl.shapes.torus(8, 6)
    assert volume(ring, inside_out(moved(CUBE, 0.1))) == pytest.approx(measures(ring)[1] + ball / 1000)


def test_solids_that_share_an_edge_add_up_though_one_is_inside_out():
    pair = sl.model.join([BOX, inside_out(moved(BOX, shift=[2, 2, 0]))]).welded()
    _, volume, centroid = measures(pair)
    assert_allclose([len(pair.points), volume, *centroid], [14, 16, 1, 1, 0], atol=1e-12)


def test_a_cavity_may_share_an_edge_with_its_solid():
    on_edge = (BOX.points[:, :2] == 1).all(axis=1, keepdims=True)
    cavity = BOX.replace(points=np.where(on_edge, BOX.points, BOX.points / 2))
    hollow = sl.model.join([BOX, inside_out(cavity)]).welded()
    assert len(hollow.points) == 14
    assert measures(hollow)[1] == pytest.approx(8 - measures(cavity)[1])


def test_of_many_small_parts_just_those_within_a_ring_are_cavities():
    ring = sl.shapes.torus(8, 6)
    places = np.random.default_rng(0).uniform(-1, 1, (200, 3)) * np.abs(ring.points).max(axis=0)
    distances = sl.LimitSurface(ring).closest(places, signed=True).distance
    is_clear = np.abs(distances) > 0.02
    specks = [inside_out(moved(CUBE, 0.01, place)) for place in places[is_clear]]
    expected = measures(ring)[1] + 0.01**3 * measures(CUBE)[1] * np.sign(distances[is_clear]).sum()
    assert measures(sl.model.join([ring, *specks]))[1] == pytest.approx(expected, abs=1e-8)


def test_a_cavity_moves_the_centroid_away():
    _, volume, centroid = measures(sl.model.join([moved(BOX, 2), inside_out(moved(BOX, shift=[0.5, 0, 0]))]))
    assert_allclose([volume, *centroid], [56, -8 * 0.5 / 56, 0, 0], atol=1e-12)


@pytest.mark.parametrize(
    "cage", [sl.shapes.grid(2), CUBE.replace(holes=[0]), CUBE.replace(edits=[sl.HoleEdit(2, [0])])]
)
def test_a_surface_that_is_not_closed_has_no_volume(cage):
    with pytest.raises(sl.MeshError, match="closed"):
        sl.LimitSurface(cage).volume()


def test_a_one_sided_surface_has_no_volume():
    faces = [
        [0, 1, 2],
        [0, 2, 3],
        [0, 3, 4],
        [0, 4, 5],
        [0, 5, 1],
        [1, 2, 4],
        [2, 3, 5],
        [3, 4, 1],
        [4, 5, 2],
        [5, 1, 3],
    ]
    projective_plane = sl.LimitSurface(sl.Mesh(np.random.default_rng(0).random((6, 3)), faces, scheme="bilinear"))
    with pytest.raises(sl.MeshError, match="two sides"):
        projective_plane.volume()
    assert np.isfinite(projective_plane.centroid()).all()


# ---- Stacks, and nothing at all


@pytest.mark.parametrize("on_device", [False, True])
def test_a_stack_gives_each_frame_its_own_results(device, on_device):
    cage = sl.shapes.cone(5)
    stack = cage.points * np.array([1, -2, 1e-30, 3, 4, 5]).reshape(2, 3, 1, 1)
    frames = sl.LimitSurface(cage).replace(points=device.array(stack) if on_device else stack)
    results = frames.area(), frames.volume(), frames.centroid()
    assert [result.shape for result in results] == [(2, 3), (2, 3), (2, 3, 3)]
    for frame in np.ndindex(2, 3):
        for result, alone in zip(results, measures(cage.replace(points=stack[frame])), strict=True):
            assert_array_equal(result[frame], alone)
    with pytest.raises(sl.MeshError, match="stack"):
        frames.quadrature()
    assert sl.LimitSurface(cage).replace(points=stack[:0]).centroid().shape == (0, 3, 3)


def test_a_surface_with_no_area_has_no_centroid():
    on_a_line = CUBE.replace(points=CUBE.points @ np.outer([1, 2, 4], [0.3, 0.7, 0.1]))
    for cage in moved(CUBE, 0), CUBE.replace(holes=range(6)), on_a_line:
        surface = sl.LimitSurface(cage)
        assert surface.area() == pytest.approx(0, abs=1e-12)
        assert surface.quadrature()[2].sum() == pytest.approx(0, abs=1e-12)
        if cage is not on_a_line:
            with pytest.raises(sl.MeshError, match="no area"):
                surface.centroid()
