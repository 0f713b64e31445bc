"""Inside means a winding number other than 0."""

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.query.orientation import orientations_of

POINTS = np.random.default_rng(0).uniform(-3, 3, (4000, 3))
CUBE = sl.shapes.cube(scheme="bilinear")
ALL_FACES = range(6)


def part(cage=CUBE, scale=1, shift=0, flipped=()):
    faces = cage.faces.copy()
    faces[list(flipped)] = faces[list(flipped), ::-1]
    return cage.replace(points=cage.points * scale + shift, faces=faces)


def joined(*parts):
    starts = np.cumsum([0] + [len(each.points) for each in parts])
    faces = [each.faces + start for each, start in zip(parts, starts, strict=False)]
    return sl.Mesh(np.vstack([each.points for each in parts]), np.vstack(faces), scheme=parts[0].scheme)


def inside(cage, points=POINTS, dtype="f8"):
    surface = sl.LimitSurface(cage.replace(points=cage.points.astype(dtype)))
    return surface.closest(points, signed=True).distance < 0


def in_box(scale=1, shift=0):
    return (np.abs(POINTS - shift) < scale).all(axis=1)


@pytest.mark.parametrize("offset", [[0, 0, 2], [0.5, 0.1, 0.1]], ids=["touching", "overlapping"])
def test_inside_means_inside_any_closed_part(offset):
    both = joined(sl.shapes.cube(), part(sl.shapes.cube(), shift=offset)).creased()
    np.testing.assert_array_equal(inside(both), in_box() | in_box(shift=offset))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("flipped", [(), ALL_FACES], ids=["outward", "inverted"])
@pytest.mark.parametrize("offset", [[0, 0, 2], [0.5, 0.3, 2], [0, 2, 2], [2, 2, 2]])
def test_parts_may_touch_whichever_way_they_face_and_share_their_vertices(offset, flipped, dtype):
    both = joined(CUBE, part(shift=offset, flipped=flipped))
    for cage in both, both.welded():
        np.testing.assert_array_equal(inside(cage, dtype=dtype), in_box() | in_box(shift=offset))


@pytest.mark.parametrize("face", range(12))
def test_a_turned_face_of_welded_parts_does_not_make_overlaps_hollow(face):
    turned = {"flipped": [face] if face < 6 else []}, {"flipped": [face - 6] if face >= 6 else []}
    beside = joined(part(**turned[0]), part(shift=[2, 0, 0], **turned[1]), part(scale=0.5))
    np.testing.assert_array_equal(inside(beside.welded()), in_box() | in_box(shift=[2, 0, 0]))
    nested = joined(part(**turned[0]), part(scale=[2, 1, 1], shift=[1, 0, 0], **turned[1]))
    np.testing.assert_array_equal(inside(nested.welded()), in_box([2, 1, 1], [1, 0, 0]))


@pytest.mark.parametrize("copies", [2, 3, 40])
def test_coincident_copies_are_solid(copies):
    np.testing.assert_array_equal(inside(joined(*[CUBE] * copies), dtype="f4"), in_box())


@pytest.mark.parametrize("outer", [(), [2], [0, 1, 2]])
@pytest.mark.parametrize(("inner", "hollow"), [((), False), ([3], False), (ALL_FACES, True), (range(5), True)])
def test_a_shell_in_another_is_a_cavity_if_it_faces_into_itself(outer, inner, hollow):
    cage = joined(part(scale=2, flipped=outer), part(flipped=inner))
    np.testing.assert_array_equal(inside(cage), in_box(2) & ~in_box() if hollow else in_box(2))


def test_a_part_with_no_clear_majority_faces_outward_wherever_its_points_go():
    surface = sl.LimitSurface(part(flipped=[0, 1, 2]))
    signs = np.empty((2, 6), np.int8)
    for row, each in zip(signs, [surface, surface.replace(points=-CUBE.points)], strict=True):
        runtime_of(surface.device).memory.read(row, orientations_of(each))
    assert signs.tolist() == [[-1, -1, -1, 1, 1, 1], [1, 1, 1, -1, -1, -1]]


@pytest.mark.parametrize("face", range(12))
def test_any_face_of_two_boxes_with_a_shared_wall_may_be_turned_over(face):
    cage = part(joined(CUBE, part(shift=[0, 0, 2])).welded(), flipped=[face])
    np.testing.assert_array_equal(inside(cage), in_box() | in_box(shift=[0, 0, 2]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "cage",
    [
        sl.shapes.cube(creases={(0, 1): 10, (1, 2): 2.5}, corners={6: 10}),
        sl.shapes.icosahedron(scheme="loop"),
        sl.shapes.octahedron(),
        part(sl.shapes.cube(), flipped=[1]),
    ],
    ids=["creased", "loop", "triangles", "disagreeing"],
)
def test_rays_through_borders_creases_and_vertices_count_each_crossing_once(cage, dtype):
    """The kernel's first ray from each point goes through a vertex of the tessellation, and then through its copy."""
    first_direction = np.array([0.8147, 0.4713, -0.3379], "f4")
    surface = sl.LimitSurface(cage)
    aims = surface.tessellate(3).points
    points = np.vstack([aims - way * first_direction for way in (0.01, 0.3, 1)])
    hits = sl.Scene([sl.Instance(surface)]).raycast([0, 0, 0], points)  # the origin sees the whole surface
    clear = np.abs(hits.t - 1) > 1e-4
    np.testing.assert_array_equal(inside(cage, points, dtype)[clear], hits.t[clear] > 1)


def test_a_surface_with_one_side_counts_by_parity():
    around, along = 4, 8
    i, j = np.meshgrid(np.arange(along), np.arange(around), indexing="ij")
    tube, ring = 2 * np.pi * (j + 0.5) / around, 2 * np.pi * i / along
    radius = 2 + 0.7 * np.cos(tube)
    points = np.stack([radius * np.cos(ring), radius * np.sin(ring), 0.7 * np.sin(tube)], axis=-1).reshape(-1, 3)
    rows = np.vstack([i * around + j, np.arange(around)[::-1]])  # the last ring joins the first one mirrored
    turned = np.roll(rows, -1, axis=1)
    bottle = sl.Mesh(points, np.stack([rows[:-1], rows[1:], turned[1:], turned[:-1]], axis=-1).reshape(-1, 4))
    assert inside(bottle, [[-1.8, 0, 0], [0, 1.8, 0], [0, 0, 0], [-1, 0, 0.1]]).tolist() == [True, True, False, False]


def test_a_refined_cage_with_a_hole_is_not_closed():
    with pytest.raises(sl.MeshError, match="closed"):
        inside(sl.shapes.cube(holes=[0]).subdivide(1))


def test_signs_agree_with_the_solid_angle_of_a_fine_tessellation():
    """The whale's parts overlap. A triangle's solid angle is from Van Oosterom and Strackee (1983)."""
    surface = sl.LimitSurface(sl.shapes.whale())
    at = surface.evaluate(*surface.coordinates(0))
    points = np.vstack([at.points + 0.03 * at.normals, at.points - 0.03 * at.normals])
    fine = surface.tessellate(3).triangulated()
    a, b, c = (fine.points[corner] - points[:, None] for corner in fine.faces.T)
    a, b, c = (side / np.linalg.norm(side, axis=-1, keepdims=True) for side in (a, b, c))
    angles = 2 * np.arctan2((a * np.cross(b, c)).sum(axis=-1), 1 + (a * b + b * c + c * a).sum(axis=-1))
    winding = np.rint(angles.sum(axis=1) / (4 * np.pi))
    distance = surface.closest(points, signed=True).distance
    clear = np.abs(distance) > 0.005
    assert set(winding[clear]) >= {0, 1, 2}
    np.testing.assert_array_equal(distance[clear] < 0, winding[clear] != 0)
