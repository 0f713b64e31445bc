"""The patch table: sharing and freeing it, reading it, storing its polynomials, and refusing one that is too large."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.limit.surface import geometry_of, topology_of
from subdivlab.limit.table import high_valence
from subdivlab.limit.table.parts import Part
from subdivlab.limit.table.sizes import least_patches_along_creases
from subdivlab.mesh.mesh import channel_of
from tests.cages import random_cage, random_edits, random_samples

# It has patches of every kind but linear, a hole, and a sector of high valence.
CAGE = sl.shapes.cone(34, creases={(0, 1): 2.5, (4, 5): 10}, holes=[9])


def table_of(cage):
    return topology_of(sl.LimitSurface(cage)).table(None)


def test_cages_that_differ_only_in_values_share_a_table():
    cage = sl.shapes.cube(creases={(0, 1): 2.5}).replace(edits=[sl.Edit(1, [3], [[0, 0.1, 0]])])
    table = table_of(cage)
    assert table_of(cage.replace(points=2 * cage.points)) is table
    assert table_of(cage.replace(points=cage.points.astype(np.float32))) is table
    assert table_of(cage.replace(edits=[sl.Edit(1, [3], [[0.2, 0, 0]])])) is table


@pytest.mark.parametrize(
    "change",
    [
        {"creases": {(0, 1): 1.5}},
        {"corners": {2: 1}},
        {"holes": [1]},
        {"scheme": "bilinear"},
        {"creasing": "chaikin"},
        {"edits": [sl.Edit(1, [3], [[0, 0.1, 0]])]},
        {"edits": [sl.SharpnessEdit(1, corners={3: 2})]},
        {"edits": [sl.HoleEdit(1, [3])]},
    ],
)
def test_any_other_change_gives_the_surface_of_a_cage_made_afresh(change):
    tags = {"creases": {(0, 1): 2.5, (1, 2): 0.5}}
    cage = sl.shapes.cube(**tags)
    face, uv = random_samples(sl.LimitSurface(cage), 200)
    afresh = sl.Mesh(cage.points, cage.faces, **tags | change)
    found, expected = (sl.LimitSurface(each).evaluate(face, uv).points for each in (cage.replace(**change), afresh))
    assert_array_equal(found, expected)


def test_a_bilinear_surface_of_quads_needs_no_edges(monkeypatch):
    cube = sl.shapes.cube()
    points = np.random.default_rng(0).random((9, 3))  # no face uses the last
    cage = sl.Mesh(points, cube.faces, scheme="bilinear", holes=[2])
    monkeypatch.delattr("subdivlab.mesh.layout.connect")
    u, v = 0.25, 0.625
    expected = np.array([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v]) @ points[cube.faces]
    expected[2] = np.nan
    assert_allclose(sl.LimitSurface(cage).evaluate(np.arange(6), [u, v]).points, expected, rtol=0, atol=1e-6)


def test_a_table_is_freed_with_the_last_cage_that_has_it():
    cage = sl.Mesh(CAGE.points, CAGE.faces, creases=CAGE.creases)
    surface = sl.LimitSurface(cage)
    surface.stencils(*surface.sample(5))
    table = weakref.ref(table_of(cage))
    moved = cage.replace(points=2 * cage.points)
    del cage, surface
    gc.collect()
    assert table() is table_of(moved)
    del moved
    gc.collect()
    assert table() is None


@pytest.mark.parametrize("seed", [83, 161, 239, 1008, 1026])
def test_sharpness_edits_reach_across_seams(seed):
    cage = random_cage(seed)
    cage = cage.replace(edits=random_edits(cage, seed, "uv"))
    surface, fine = sl.LimitSurface(cage), sl.LimitSurface(cage.subdivide(4))
    face, uv = surface.face_coordinates(4)
    fine_face, fine_uv = fine.face_coordinates(0)
    for attribute in None, "uv":
        found = surface.evaluate(face, uv.mean(axis=1), attribute=attribute).points
        expected = fine.evaluate(fine_face, fine_uv.mean(axis=1), attribute=attribute).points
        assert_allclose(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("cage", [CAGE, sl.shapes.cube(scheme="bilinear"), random_cage(1), random_cage(6)])
def test_control_points_of_many_patches_are_those_of_each_padded_with_nan(cage, device):
    surface = sl.LimitSurface(cage)
    _, one_of_each_kind = np.unique(surface.patches.kind, return_index=True)
    patches = np.r_[-1, one_of_each_kind, surface.find(*random_samples(surface, 20)), len(surface.patches) - 1]
    together = surface.control_points(patches)
    for patch, padded in zip(patches, together, strict=True):
        alone = surface.control_points(patch) if patch >= 0 else np.empty((0, 3))
        assert np.isfinite(alone).all()
        assert_allclose(padded[: len(alone)], alone, rtol=0, atol=1e-15)
        assert np.isnan(padded[len(alone) :]).all()
    assert_array_equal(surface.control_points(device.array(patches[None])), together[None], strict=True)


def test_control_points_of_no_patches_are_empty_and_of_unknown_ones_refused():
    surface = sl.LimitSurface(CAGE)
    assert surface.control_points([]).shape == (0, 0, 3)
    assert surface.control_points([-1, -1]).shape == (2, 0, 3)
    for patch in len(surface.patches), -1, [0, -2], [2**40]:
        with pytest.raises(IndexError):
            surface.control_points(patch)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("cage", [CAGE, random_cage(1)])
def test_storing_the_polynomials_changes_no_bit(cage, dtype):
    surface = sl.LimitSurface(cage.replace(points=cage.points.astype(dtype)))
    face, uv = random_samples(surface, 50_000)
    uv **= 3
    polynomials = geometry_of(surface).polynomials
    worked_out = surface.evaluate(face[:40], uv[:40], 2)
    assert polynomials.arguments_for(0)["stored"] is None
    stored = surface.evaluate(face, uv, 2)
    assert polynomials.arguments_for(0)["stored"] is not None
    for name, array in worked_out.arrays.items():
        assert_array_equal(array, stored.arrays[name][:40])


@pytest.mark.parametrize("count", [3, 5000])
def test_a_replay_of_replace_follows_the_points_on_the_device(device, count):
    surface = sl.LimitSurface(CAGE.replace(edits=[sl.Edit(1, [3], [[0, 0.1, 0]])]))
    face, uv = map(device.array, random_samples(surface, count))
    points = device.array(CAGE.points)
    with device.record() as steps:
        moved = surface.replace(points=points)
        at = moved.evaluate(face, uv)
    moved.evaluate(*random_samples(surface, 5000))  # so many that it would store its polynomials by now
    device.copy(points, CAGE.points**3)
    steps.replay()
    expected = surface.replace(points=CAGE.points**3).evaluate(face, uv).du.get()
    assert_array_equal(at.du.get(), expected)
    assert_array_equal(moved.evaluate(face, uv).du.get(), expected)


def test_a_surface_that_cannot_fit_is_refused_before_it_fills_the_memory(device, monkeypatch):
    small = sl.device(cl.CommandQueue(device.context))
    small.limits = replace(small.limits, memory=2**22)
    cage = sl.shapes.icosahedron(scheme="loop")
    assert len(sl.LimitSurface(cage, device=small).patches) == 80

    faces_made = []
    refined = Part.refined

    def counting(part, children):
        faces_made.append(children.faces)
        return refined(part, children)

    monkeypatch.setattr(Part, "refined", counting)
    cage = cage.replace(edits=[sl.HoleEdit(1, [0])])  # with which the size is not foreseen
    with pytest.raises(sl.TooLargeError, match=r"needs at least .* finite sharpness"):
        sl.LimitSurface(cage.replace(creases=dict.fromkeys(map(tuple, cage.edges.tolist()), 9.9)), device=small)
    assert 0 < 200 * sum(faces_made) < small.limits.memory  # a face takes over 200 bytes, with its edges and points


@pytest.mark.parametrize("rules", [{"scheme": "loop"}, {"creasing": "chaikin"}])
def test_too_many_very_sharp_creases_are_refused_before_any_refinement(rules, monkeypatch):
    cage = sl.shapes.torus(40, 40).triangulated()
    cage = cage.replace(creases=dict.fromkeys(map(tuple, cage.edges.tolist()), 9.9), **rules)
    monkeypatch.setattr(Part, "refined", None)
    with pytest.raises(sl.TooLargeError, match="limit is 16,777,215"):
        sl.LimitSurface(cage)


@pytest.mark.parametrize("seed", range(20))
def test_no_surface_has_fewer_patches_than_are_foreseen(seed):
    cage, random = random_cage(seed), np.random.default_rng(seed)
    creases = {(a, b): float(random.choice([0, 0.5, 4, 5.5, 6, 6, 6, 10])) for a, b in cage.edges.tolist()}
    cage = cage.replace(creases=creases)
    topology = topology_of(sl.LimitSurface(cage))
    for attribute in None, "uv":
        foreseen = least_patches_along_creases(channel_of(cage, attribute).structure)
        assert foreseen <= topology.table(attribute).patch_count


def test_a_valence_that_cannot_fit_is_refused_before_its_matrices_are_made(device, monkeypatch):
    small = sl.device(cl.CommandQueue(device.context))
    small.limits = replace(small.limits, memory=2**25)
    monkeypatch.setattr(high_valence, "high_valence_sectors", None)
    with pytest.raises(sl.TooLargeError, match="needs at least"):
        sl.LimitSurface(sl.shapes.cone(2000), device=small)
