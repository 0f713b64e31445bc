import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.refine import tiles as tiles_module
from tests.cages import corner_values, random_cage, random_edits


def joined(tiles, values):
    return np.concatenate([values(tile) for tile in tiles])


def assert_same_bits_wherever_shared(indices, values):
    first = np.empty((indices.max() + 1, values.shape[1]), values.dtype)
    first[indices] = values
    assert_array_equal(first[indices], values)


@pytest.mark.parametrize("seed", range(30))
def test_tiles_are_the_refined_faces_in_order_and_share_their_borders_bit_for_bit(seed, monkeypatch):
    monkeypatch.setattr(tiles_module, "_LEAST_ROOTS", 1)
    cage = random_cage(seed)
    attribute = "uv" if seed % 4 == 3 else None
    edits = random_edits(cage, seed, attribute) if seed % 2 else []
    edits = [edit for edit in edits if isinstance(edit, sl.Edit) or edit.level <= seed % 3]
    cage = cage.replace(points=cage.points.astype("f4" if seed % 3 else "f8"), edits=edits)
    level = 3 + seed % 3
    whole = cage.subdivide(level)
    if not len(whole.faces):
        assert not cage.tiles(level)
        return
    most = len(whole.faces) // 5 + 1
    tiles = list(cage.tiles(level, max_faces=most))
    assert max(len(tile.faces) for tile in tiles) <= most
    assert all(len(np.unique(tile.faces)) == len(tile.points) for tile in tiles)
    corners = joined(tiles, corner_values)
    assert_allclose(corners, corner_values(whole), rtol=0, atol=2e-6 if seed % 3 else 1e-14)
    assert_same_bits_wherever_shared(whole.faces.ravel(), corners.reshape(-1, 5)[:, :3])
    assert_same_bits_wherever_shared(whole.attributes["uv"].indices, corners.reshape(-1, 5)[:, 3:])
    assert_array_equal(joined(tiles, lambda tile: tile.parents), whole.parents)


@pytest.mark.parametrize(("level", "most"), [(0, 1), (0, 4), (1, 3), (2, 10**7), (6, 5000)])
def test_tiles_carry_every_kind_of_attribute(level, most):
    cage = sl.shapes.cylinder(5, holes=[1])
    names = np.array([f"face {i}" for i in range(len(cage.faces))])
    cage = cage.replace(attributes={"x": cage.points[:, 0], "y": sl.Varying(cage.points), "name": sl.PerFace(names)})
    whole, tiles = cage.subdivide(level), cage.tiles(level, max_faces=most)
    assert tiles.face_count == len(whole.faces)
    assert_array_equal(joined(tiles, lambda tile: tile.values("name")), whole.values("name"))
    for name in None, "x", "y":
        at_corners = joined(tiles, lambda tile, name=name: tile.values(name)[tile.polygons.corners])
        assert_allclose(at_corners, whole.values(name)[whole.polygons.corners], rtol=0, atol=1e-14)


def test_a_tile_of_a_level_too_large_to_number_lies_on_the_limit_surface():
    cage = sl.shapes.cube(creases={(0, 1): 2.5})
    tiles = cage.tiles(20, max_faces=4**8)
    assert (tiles.face_count, len(tiles)) == (6 * 4**20, 6 * 4**12)
    corner = tiles[4**12 + 2 * 4**11].points[tiles[4**12 + 2 * 4**11].faces[0, 0]]  # of face 1's third child
    assert_allclose(corner, sl.LimitSurface(cage).evaluate(1, [0.5, 0.5]).points, rtol=0, atol=1e-11)


def test_streaming_holds_one_tile_at_a_time():
    tiles = sl.shapes.torus().tiles(9, max_faces=10**5)
    tiles[0].faces  # noqa: B018
    tracemalloc.start()
    count = sum(len(tile.faces) for tile in tiles[:40])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count > 3.9e6
    assert peak < 40e6  # they are 110 MB in all, and the pool keeps a few of each size


def test_tiles_and_a_tile_pickle_and_a_tile_is_a_mesh_like_any_other(tmp_path):
    tiles = random_cage(0).tiles(5, max_faces=3000)
    tile, copy = tiles[-1], pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(tiles))[-1]))
    assert_array_equal(corner_values(copy), corner_values(tile))
    assert_array_equal(copy.parents, tile.parents)
    sl.save(tmp_path / "tile.ply", tile)
    assert_array_equal(corner_values(sl.load(tmp_path / "tile.ply")), corner_values(tile))
    assert len(tile.subdivide().faces) == 4 * len(tile.faces)
    assert len(tile.normals().indices) == tile.faces.size


def test_bad_arguments_are_refused_before_any_tile_is_asked_for():
    cube = sl.shapes.cube()
    with pytest.raises(sl.MeshError, match="max_faces must be a whole number from 1 up"):
        cube.tiles(3, max_faces=0)
    with pytest.raises(sl.TooLargeError, match="level 24"):
        cube.tiles(10**9)
    with pytest.raises(IndexError, match="no tile 1"):
        cube.tiles(2)[1]


def test_linear_tiles_share_their_borders_whether_or_not_they_have_an_edit():
    points = np.random.default_rng(0).random((8, 3), np.float32)
    cage = sl.shapes.cube(scheme="bilinear").replace(points=points, edits=[sl.Edit(4, [0], [1, 1, 1])])
    corners = joined(cage.tiles(7, max_faces=2**14), lambda tile: tile.points[tile.faces.ravel()])
    assert_same_bits_wherever_shared(cage.subdivide(7).faces.ravel(), corners)


def test_a_slice_of_tiles_is_a_sequence_of_them():
    tiles = sl.shapes.cube().tiles(3, max_faces=100)
    assert [(len(some), some.face_count) for some in (tiles[1:3], tiles[::-3], tiles[9:])] == [
        (2, 200),
        (2, 184),
        (0, 0),
    ]
    assert_array_equal(tiles[::-3][0].points, tiles[3].points)


def test_tiles_cannot_be_changed():
    with pytest.raises(AttributeError, match="immutable"):
        sl.shapes.cube().tiles(3).level = 4


@pytest.mark.parametrize(
    ("most", "count"), [(1.0, 24), (5.9, 5), (np.float32(12), 2), (1e6, 1), (np.inf, 1), (10**30, 1)]
)
def test_max_faces_is_any_number_from_one_up(most, count):
    assert len(sl.shapes.cube().tiles(1, max_faces=most)) == count


@pytest.mark.parametrize("most", [0.5, np.nan, True, "9", None])
def test_any_other_max_faces_is_refused(most):
    with pytest.raises(sl.MeshError, match="max_faces"):
        sl.shapes.cube().tiles(1, max_faces=most)


def test_a_mesh_with_no_visible_face_has_no_tiles():
    assert len(sl.shapes.cube(holes=range(6)).subdivide(1).tiles(1)) == 0


def test_a_tile_keeps_its_faces_when_it_is_made_anew_though_its_cage_hides_boundaries():
    tile = sl.shapes.torus().replace(boundary="none").tiles(2, 50)[0]
    assert len(tile.replace(corners={0: 1}).subdivide(1).faces) == 200
