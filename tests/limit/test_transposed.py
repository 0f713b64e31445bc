"""Gradients at samples go back to the cage by the transpose of evaluation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.limit import transposed
from subdivlab.limit.coordinates import checked_coordinates
from subdivlab.limit.surface import topology_of
from tests.cages import across_bands, creased_sheet, random_cage, random_edits, random_samples

RANDOM = np.random.default_rng(0)


def way_back(surface, face, uv, dtype=float, attribute=None):
    topology = topology_of(surface)
    return transposed.TransposedEvaluation(topology, checked_coordinates(topology.ptex, face, uv), dtype, attribute)


def assert_matches_stencils(surface, face, uv, attribute=None, tolerance=1e-11):
    stencils = surface.stencils(face, uv, 2, attribute=attribute)
    back = way_back(surface, face, uv, attribute=attribute)
    width = surface.cage.values(attribute).shape[1]
    gradients = {name: RANDOM.normal(size=(len(uv), width)) for name in ("points", "du", "dv", "duu", "duv", "dvv")}
    expected = {name: getattr(stencils, name).T @ gradient for name, gradient in gradients.items()}
    for names in *([name] for name in gradients), gradients:
        total = sum(expected[name] for name in names)
        found = back({name: gradients[name] for name in names})
        assert_allclose(found, total, rtol=0, atol=tolerance * max(np.abs(total).max(), 1))


@pytest.mark.parametrize("seed", range(30))
def test_it_is_the_transpose_of_the_stencils(seed):
    attribute = [None, "uv"][seed % 4 >= 2]
    cage = random_cage(seed)
    surface = sl.LimitSurface(cage.replace(edits=random_edits(cage, seed, attribute) * (seed % 2)))
    assert_matches_stencils(surface, *random_samples(surface, 700, seed), attribute)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("valence", [5, 70])
@pytest.mark.parametrize("nearness", [0, 1e-2, 1e-6, 1e-13])
def test_it_holds_all_the_way_into_an_extraordinary_vertex(scheme, valence, nearness):
    fan = [[valence, i, (i + 1) % valence] for i in range(valence)]
    surface = sl.LimitSurface(sl.Mesh(RANDOM.random((valence + 1, 3)), fan, scheme=scheme))
    face, uv = random_samples(surface, 200)
    assert_matches_stencils(surface, face, nearness * uv, tolerance=1e-9)


def test_it_holds_in_every_band_beside_a_crease():
    cage, middle = creased_sheet(4.5, 1)
    assert_matches_stencils(sl.LimitSurface(cage), middle, across_bands(1))


@pytest.mark.parametrize("width", [1, 4, 7])
def test_frames_of_any_width_go_back_on_a_device(device, width, monkeypatch):
    monkeypatch.setattr(transposed, "_MOST_SCRATCH_BYTES", 60_000)  # so that the frames take turns
    surface = sl.LimitSurface(sl.shapes.cube())
    face, uv = random_samples(surface, 3000)
    gradient = RANDOM.normal(size=(2, 3, 30, 100, width)).astype(np.float32)
    back = way_back(surface, device.array(face.reshape(30, 100)), device.array(uv.reshape(30, 100, 2)), np.float32)
    found = back({"du": device.array(gradient)}).get()
    assert found.dtype == np.float32
    assert_allclose(found, surface.stencils(face, uv).du.T @ gradient.reshape(2, 3, 3000, width), rtol=0, atol=1e-4)
    assert_array_equal(back({"du": gradient}), found)


def test_a_component_that_an_edit_sets_gets_no_gradient():
    surface = sl.LimitSurface(sl.shapes.cube(edits=[sl.Edit(1, [2, 20, 21], [0.5], "set", 1)]))
    face, uv = random_samples(surface, 300)
    change, gradient = RANDOM.normal(size=(8, 3)), RANDOM.normal(size=(300, 3))
    moved, at_zero = surface.replace(points=[change, 0 * change]).evaluate(face, uv).points
    assert_allclose(
        (way_back(surface, face, uv)({"points": gradient}) * change).sum(0), ((moved - at_zero) * gradient).sum(0)
    )


@pytest.mark.parametrize(("face", "holes"), [([], []), ([-1, -1], []), ([0, 1], [0, 1]), ([0, 1], range(6))])
def test_with_no_sample_on_the_surface_the_gradient_is_zero(face, holes):
    surface = sl.LimitSurface(sl.shapes.cube(holes=list(holes)))
    back = way_back(surface, np.array(face, int), [0.5, 0.5])
    assert_array_equal(back({"points": np.full((len(face), 3), np.nan)}), np.zeros((8, 3)))


def test_gradients_of_other_samples_are_refused():
    back = way_back(sl.LimitSurface(sl.shapes.cube()), [0, 1], [0.5, 0.5])
    for gradients in {}, {"points": np.ones((3, 3))}, {"points": np.ones((2, 3)), "du": np.ones((2, 4))}:
        with pytest.raises(sl.MeshError, match=r"\(\.\.\., 2, width\)"):
            back(gradients)
