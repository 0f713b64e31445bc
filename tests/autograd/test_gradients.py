import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.refine.sparse import Sparse
from tests.cages import random_cage, random_edits, random_samples

RANDOM = np.random.default_rng(0)


def edited_cage(seed, attribute=None):
    cage = random_cage(seed)
    return cage.replace(edits=random_edits(cage, seed, attribute) * (seed % 2))


@pytest.mark.parametrize("seed", range(60))
def test_going_back_is_the_transpose_of_refining(seed):
    attribute = [None, "uv"][seed % 4 >= 2]
    cage = edited_cage(seed, attribute)
    refiner = sl.Refiner(cage, seed // 4 % 5)
    fine = RANDOM.normal(
        size=(len(refiner(cage.values(attribute), attribute=attribute)), cage.values(attribute).shape[1])
    )
    kept = fine.copy()
    assert_allclose(
        refiner.transposed(fine, attribute=attribute), refiner.stencils(attribute).T @ fine, rtol=0, atol=1e-12
    )
    assert_array_equal(fine, kept)


@pytest.mark.parametrize(("shape", "level"), [((), 3), ((7,), 2), ((2, 3, 40), 2), ((3,), 10)])
def test_frames_and_columns_of_any_width_go_back_on_a_device(device, shape, level):
    refiner = sl.Refiner(sl.Mesh(RANDOM.random((5, 3)), [[0, 1, 2, 3], [1, 0, 4]]), level)
    data = RANDOM.random((*shape[:-1], 5, *shape[-1:]), np.float32)
    fine = RANDOM.random(refiner(data).shape, np.float32)
    back = refiner.transposed(device.array(fine)).get()
    assert back.dtype == np.float32
    rows = -2 if shape else -1
    assert_allclose((back * data).sum(rows), (fine * refiner(data)).sum(rows, float), rtol=1e-5)


def test_data_of_another_level_does_not_go_back():
    with pytest.raises(sl.MeshError, match=r"\(\.\.\., 98, width\)"):
        sl.Refiner(sl.shapes.cube(), 2).transposed(np.ones((26, 3)))


@pytest.mark.parametrize("seed", range(5))
def test_refinement_passes_gradcheck_with_no_stencil_table(torch, seed, monkeypatch):
    cage = edited_cage(seed)
    refiner = sl.Refiner(cage.replace(edits=[*cage.edits, sl.Edit(1, [2], [0.5], "set", 1)]), 3)
    monkeypatch.setattr(Sparse, "__init__", None)
    points = torch.tensor(cage.points, requires_grad=True)
    assert_array_equal(refiner(points).detach(), refiner(cage.points))
    assert torch.autograd.gradcheck(refiner, points, fast_mode=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda x: refiner(x) ** 2, points, fast_mode=True)


@pytest.mark.parametrize("seed", range(5))
def test_limit_evaluation_passes_gradcheck_beside_samples_in_holes(torch, seed):
    cage = edited_cage(seed)
    partial = [sl.Edit(1, [2], [0.5], "set", 1)] * (seed == 3)
    surface = sl.LimitSurface(cage.replace(edits=[*cage.edits, *partial], holes=[0]))
    face, uv = random_samples(surface, 40, seed)
    shown = surface.find(face, uv) >= 0

    def jet(points):
        return [each[shown] for each in surface.replace(points=points).evaluate(face, uv, 2).arrays.values()]

    points = torch.tensor(cage.points, requires_grad=True)
    assert torch.autograd.gradcheck(jet, points, fast_mode=True, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda x: jet(x)[1] ** 2, points, fast_mode=True)


@pytest.mark.parametrize("name", ["normals", "mean_curvature", "gaussian_curvature", "principal_curvatures"])
def test_normals_and_curvatures_are_the_same_as_tensors_and_have_gradients(torch, name):
    surface = sl.LimitSurface(sl.shapes.cube(creases={(0, 1): 1.5}))
    face, uv = random_samples(surface, 6, margin=0.1)

    def result(points):
        return getattr(surface.replace(points=points).evaluate(torch.tensor(face), torch.tensor(uv), 2), name)

    points = torch.tensor(surface.cage.points, requires_grad=True)
    assert_allclose(result(points).detach(), getattr(surface.evaluate(face, uv, 2), name), rtol=0, atol=1e-11)
    assert torch.autograd.gradcheck(result, points)


def test_stencils_pass_gradients(torch):
    stencils = sl.LimitSurface(sl.shapes.cube()).stencils([0, 3], [[0.2, 0.3], [0, 0]])
    points = torch.rand(8, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: stencils.du @ x + stencils.evaluate(x).dv, points)


def test_an_optimiser_finds_the_cage_behind_a_surface(torch):
    cage = sl.shapes.torus(4, 3)
    surface, truth = sl.LimitSurface(cage), cage.points + RANDOM.normal(size=(12, 3)) / 5
    face, uv = random_samples(surface, 200)
    target = torch.tensor(surface.replace(points=truth).evaluate(face, uv).points, dtype=torch.float32)
    points = torch.nn.Parameter(torch.tensor(cage.points, dtype=torch.float32))
    optimiser = torch.optim.LBFGS([points], max_iter=100, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        error = (surface.replace(points=points).evaluate(face, uv, 0).points - target).square().sum()
        error.backward()
        return error

    optimiser.step(loss)
    assert_allclose(points.detach(), truth, atol=1e-3)


def test_a_surface_follows_its_tensor_and_works_under_torch_func(torch):
    plain = sl.LimitSurface(sl.shapes.cube())
    points = torch.tensor(plain.cage.points)
    surface = plain.replace(points=points)
    before = surface.evaluate(0, [0.3, 0.3]).points
    points *= 2
    assert_array_equal(surface.evaluate(0, [0.3, 0.3]).points, 2 * before)
    assert_array_equal(surface.cage.points, points)
    gradient = torch.func.grad(lambda x: plain.replace(points=x).evaluate(0, [0.3, 0.3]).points[0])(points)
    assert_allclose(gradient[:, 0], plain.stencils(0, [0.3, 0.3]).to_scipy().toarray()[0], rtol=0, atol=1e-15)


@pytest.mark.parametrize("scale", [1, 1e-12, 1e10])
def test_a_collapsed_sample_has_the_usual_normal_and_spoils_no_gradient(torch, scale):
    grid = sl.shapes.grid(3)
    moved = (scale * np.r_[grid.points[[0] * 4], grid.points[4:] + RANDOM.random((12, 3)) / 9]).astype(np.float32)
    surface, samples = sl.LimitSurface(grid.replace(points=moved)), ([0, 4], [[0.5, 0], [0.5, 0.5]], 2)
    points = torch.tensor(moved, requires_grad=True)
    at = surface.replace(points=points).evaluate(*samples)
    with torch.no_grad():
        assert_allclose(at.normals, surface.evaluate(*samples).normals, atol=1e-6)
    (at.normals.sum() + scale * at.mean_curvature.sum()).backward()
    assert at.normals.requires_grad
    assert points.grad.isfinite().all()
    assert points.grad.any()


def test_a_small_tangent_survives_beside_a_large_edit(torch):
    cage = sl.shapes.cube(edits=[sl.Edit(1, [0], [[1, 1, 1]])])
    points, tangent = torch.tensor(cage.points, dtype=torch.float32), torch.full((8, 3), 1e-9)
    surface = sl.LimitSurface(cage)
    for function in sl.Refiner(cage, 2), lambda x: surface.replace(points=x).evaluate(0, [0.1, 0.1]).points:
        assert_allclose(torch.func.jvp(function, (points,), (tangent,))[1], 1e-9, rtol=1e-6)


def test_going_back_passes_gradients_too(torch):
    refiner = sl.Refiner(sl.shapes.cube(edits=[sl.Edit(1, [0], [[1, 1, 1]])]), 1)
    assert torch.autograd.gradcheck(refiner.transposed, torch.rand(26, 3, dtype=torch.float64, requires_grad=True))


def test_stencils_give_the_surfaces_tensors_and_misses_pass_no_gradient(torch):
    cage = sl.shapes.cube(edits=[sl.Edit(1, [20, 21], [0, 0, 0.3])])
    surface, samples = sl.LimitSurface(cage), ([0, -1, 3], [[0.2, 0.3], [np.nan, np.nan], [0.6, 0.5]], 2)
    found = []
    for evaluate in surface.stencils(*samples).evaluate, lambda x: surface.replace(points=x).evaluate(*samples):
        points = torch.tensor(cage.points, requires_grad=True)
        at = evaluate(points)
        with torch.no_grad():
            points *= 2
        results = torch.column_stack([at.points, at.normals, at.mean_curvature])
        results.square().sum().backward()
        assert results[1].isnan().all()
        assert points.grad.isfinite().all()
        found.append((results, points.grad))
    torch.testing.assert_close(*found, equal_nan=True)


def test_gradients_of_normals_and_curvatures_ignore_autocast(torch):
    surface = sl.LimitSurface(sl.shapes.torus())
    face, uv = random_samples(surface, 200)

    def gradient(mixed):
        points = torch.tensor(surface.cage.points, dtype=torch.float32, requires_grad=True)
        with torch.autocast("cpu", enabled=mixed):
            at = surface.replace(points=points).evaluate(face, uv, 2)
            return torch.autograd.grad(at.normals[:, 2].square().sum() + at.principal_curvatures.sum(), points)[0]

    assert_array_equal(gradient(True), gradient(False))
