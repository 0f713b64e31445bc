"""Nearest points and ray hits have gradients, by the implicit function theorem."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from tests.autograd.checks import CAGES, check_derivatives, jittered
from tests.cages import random_samples


def sharp_tetrahedron():
    return jittered(sl.shapes.tetrahedron(scheme="loop").creased())


def edited_sheet():
    """Its rim and its crease lie inside Ptex faces."""
    sheet = sl.shapes.grid(2)
    fine = sheet.subdivide(1)
    on_line = np.isclose(fine.points[:, 0], np.unique(fine.points[:, 0].round(9))[1])
    creases = {(a, b): 10 for a, b in fine.edges.tolist() if on_line[a] and on_line[b]}
    ridge = sl.Edit(1, np.flatnonzero(on_line), [0, 0, 0.5])
    return jittered(sheet.replace(edits=[sl.SharpnessEdit(1, creases), ridge, sl.HoleEdit(1, [14])]))


WITH_EDGES = {
    "all sharp": lambda: jittered(sl.shapes.cube().creased()),
    "sharp loop": sharp_tetrahedron,
    "bilinear n-gons": lambda: jittered(sl.shapes.cylinder(5, scheme="bilinear")),
    "open": lambda: jittered(sl.shapes.grid(2)),
    "holed": lambda: jittered(sl.shapes.torus(4, 4, holes=[0, 1, 4, 5, 9])),
    "edited sheet": edited_sheet,
}


def scattered(count, seed=0, spread=1.2):
    return spread * np.random.default_rng(seed).normal(size=(count, 3))


def rays_at(surface, count, seed=0):
    """Origins and directions that meet the surface at a good angle."""
    at = surface.evaluate(*random_samples(surface, count, seed, margin=0.05))
    directions = -1.5 * at.normals + scattered(count, seed, 0.2)
    return at.points - 0.1 * directions, directions


def placements(count, seed=0):
    """Sheared transforms, far enough apart. The second is a mirror."""
    transforms = np.tile(np.eye(4), (count, 1, 1))
    transforms[:, :3, :3] += np.random.default_rng(seed).normal(size=(count, 3, 3)) / 8
    transforms[1:2, :3, 0] *= -1
    transforms[:, 0, 3] = 9 * np.arange(count)
    return transforms


def assert_same_fields(tensors, arrays):
    for name, expected in vars(arrays).items():
        assert_array_equal(getattr(tensors, name).detach().numpy(), expected, strict=True)


# ---- Nearest points


@pytest.mark.parametrize("name", CAGES | WITH_EDGES)
def test_nearest_points_pass_gradcheck(torch, name):
    surface = sl.LimitSurface((CAGES | WITH_EDGES)[name]())
    queries = scattered(60)
    found = surface.closest(queries)
    offsets = (queries - found.points) / found.distance[:, None]
    is_held = np.linalg.norm(np.cross(offsets, found.normals), axis=1) > 1e-6
    assert is_held.sum() >= (8 if name in WITH_EDGES else 0)

    def function(points, queries):
        found = surface.replace(points=points).closest(queries, signed=surface.cage.is_closed)
        # Either side of a crease may give the normal, but a boundary has only one.
        has_one_normal = ~is_held | (name == "open")
        return found.distance, found.points, found.normals[has_one_normal], found.uv[~is_held]

    check_derivatives(torch, function, surface.cage.points, queries)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e-12, 1e12])
def test_a_nearest_point_slides_on_a_face_and_along_an_edge_and_stays_at_a_corner(torch, dtype, scale):
    cube = sl.shapes.cube().creased()
    surface = sl.LimitSurface(cube.replace(points=(scale * cube.points).astype(dtype)))
    queries = torch.tensor(scale * np.array([[3, 0.1, 0.2], [3, 0, 0], [3, 2, 0.3], [2, 2, 0], [2, 2, 2]], dtype))
    jacobians = torch.func.jacrev(lambda x: surface.closest(x).points.sum(0))(queries).movedim(1, 0)
    free_axes = [[0, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 1], [0, 0, 0]]
    assert_allclose(jacobians, [np.diag(axes) for axes in free_axes], rtol=0, atol=1e-4)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop", "bilinear"])
def test_a_nearest_point_slides_along_a_face_that_has_collapsed_to_a_line(torch, scheme):
    wire = sl.Mesh([[0, 0, 0], [1, 0, 0], [2, 0, 0]], [[0, 1, 2]], scheme=scheme)
    queries = torch.tensor([[0.3, 1, 0], [1.2, 0, 2], [3, 1, 1]], dtype=torch.float64, requires_grad=True)
    sl.LimitSurface(wire).closest(queries).points.sum().backward()
    assert_allclose(queries.grad, [[1, 0, 0], [1, 0, 0], [0, 0, 0]], atol=1e-5)


def test_a_point_on_a_smooth_edge_between_faces_is_free_to_cross_it(torch):
    surface = sl.LimitSurface(sl.shapes.torus())
    at = surface.evaluate(np.arange(6), [[0, 0], [0, 0.3], [1, 0.3], [0.3, 0], [0.3, 1], [1, 1]])
    check_derivatives(torch, lambda x: surface.closest(x).points, at.points + 0.05 * at.normals, second=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("height", [0, 1e-5, -1e-5, -0.1])
def test_the_gradient_of_the_signed_distance_is_the_normal_even_on_the_surface(torch, dtype, height):
    cage = CAGES["n-gons"]()
    surface = sl.LimitSurface(cage.replace(points=cage.points.astype(dtype)))
    at = surface.evaluate(*random_samples(surface, 100))
    queries = torch.tensor(at.points + dtype(height) * at.normals, requires_grad=True)
    surface.closest(queries, signed=True).distance.sum().backward()
    assert_allclose(queries.grad, at.normals, rtol=0, atol=1e-3)


@pytest.mark.parametrize("turned", [[0, 1, 2, 3, 4, 5], [2], [6, 7, 8, 9, 10, 11]])
def test_on_the_surface_a_signed_distance_grows_outward_whichever_way_the_faces_turn(torch, turned):
    cube = sl.shapes.cube()
    pair = sl.model.join([cube, cube.replace(points=cube.points + 5)])
    faces = pair.faces.copy()
    faces[turned] = faces[turned, ::-1]
    surface = sl.LimitSurface(sl.Mesh(pair.points, faces))
    at = surface.evaluate(np.arange(12), [0.4, 0.3])
    queries = torch.tensor(at.points, requires_grad=True)
    surface.closest(queries, signed=True).distance.sum().backward()
    assert_allclose(queries.grad, at.normals * np.where(np.isin(range(12), turned), -1, 1)[:, None], atol=1e-6)


def test_points_that_find_nothing_pass_no_gradient(torch):
    surface = sl.LimitSurface(CAGES["creased"]())
    given = np.array([[0.9, 0.1, 0.2], [9, 9, 9], [np.nan, 0, 0], [np.inf, 0, 0]])

    def gradients(count):
        points, queries = (torch.tensor(each, requires_grad=True) for each in (surface.cage.points, given[:count]))
        found = surface.replace(points=points).closest(queries, max_distance=1)
        assert_same_fields(found, surface.closest(given[:count], max_distance=1))
        loss = sum((each - 1).square().sum() for each in (found.distance, found.points, found.normals, found.uv))
        return torch.autograd.grad(loss, [points, queries])

    (of_points, of_queries), (expected, _) = gradients(4), gradients(1)
    assert_allclose(of_points, expected, equal_nan=False)
    assert_array_equal(of_queries[1:], 0)


@pytest.mark.parametrize("shape", [(), (0,), (2, 2)])
def test_each_frame_of_a_stack_has_its_own_nearest_points(torch, shape):
    surface = sl.LimitSurface(CAGES["creased"]())
    stack, queries = np.stack([surface.cage.points, 1.5 * surface.cage.points]), scattered(np.prod(shape, dtype=int))
    queries = queries.reshape(*shape, 3)
    expected = surface.replace(points=stack).closest(queries)
    assert_same_fields(surface.replace(points=torch.tensor(stack)).closest(queries), expected)
    assert_same_fields(surface.replace(points=stack).closest(torch.tensor(queries)), expected)
    if queries.size:
        check_derivatives(torch, lambda x, y: surface.replace(points=x).closest(y).points, stack, queries, second=False)
        check_derivatives(torch, lambda y: surface.replace(points=stack).closest(y).distance, queries, second=False)


# ---- Rays


@pytest.mark.parametrize("name", CAGES)
def test_hits_pass_gradcheck(torch, name):
    surface = sl.LimitSurface(CAGES[name]())

    def function(points, origins, directions):
        hits = sl.Scene([sl.Instance(surface.replace(points=points))]).raycast(origins, directions)
        return hits.t, hits.points, hits.normals, hits.uv

    check_derivatives(torch, function, surface.cage.points, *rays_at(surface, 20))


@pytest.mark.parametrize("from_arrays", [False, True])
def test_gradients_reach_each_surface_and_transform_of_an_instanced_scene(torch, from_arrays):
    surfaces = [sl.LimitSurface(CAGES[name]()) for name in ("creased", "loop", "n-gons")]
    shown, transforms = [0, 1, 0, 2], placements(4)
    own = np.array([rays_at(surfaces[number], 5, row) for row, number in enumerate(shown)])
    origins, directions = np.einsum("rij,rknj->krni", transforms[:, :3, :3], own)
    origins += transforms[:, None, :3, 3]

    def cast(first, second, upper_rows, origins):
        moved = [surfaces[0].replace(points=first), surfaces[1].replace(points=second), surfaces[2]]
        if from_arrays or isinstance(upper_rows, np.ndarray):
            return sl.Scene.from_arrays(moved, upper_rows, surface=shown).raycast(origins, directions)
        whole = [*torch.cat([upper_rows, torch.tensor(transforms[:, 3:])], 1)[:3], transforms[3]]
        return sl.Scene(map(sl.Instance, (moved[number] for number in shown), whole)).raycast(origins, directions)

    def function(*inputs):
        hits = cast(*inputs)
        rays = slice(None if from_arrays else 3)
        return hits.t[rays], hits.points[rays], hits.normals[rays], hits.uv[rays]

    inputs = surfaces[0].cage.points, surfaces[1].cage.points, transforms[:, :3], origins
    assert_array_equal(cast(*inputs).instance[:, 0], range(4))
    assert_same_fields(cast(*(torch.tensor(each, requires_grad=True) for each in inputs)), cast(*inputs))
    check_derivatives(torch, function, *inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 1e-12, 1e12])
def test_depth_grows_as_a_face_moves_away(torch, dtype, scale):
    cube = sl.shapes.cube().creased()
    points = torch.tensor((scale * cube.points).astype(dtype), requires_grad=True)
    scene = sl.Scene([sl.Instance(sl.LimitSurface(cube).replace(points=points))])
    hits = scene.raycast(scale * np.array([0, 0, 5]), [0, 0, -2])
    assert hits.t.dtype == points.dtype
    (hits.t + hits.uv.sum() * 0).backward()
    assert_allclose(points.grad, np.outer(cube.points[:, 2] > 0, [0, 0, -1 / 8]), rtol=0, atol=1e-6)


def test_rays_that_miss_pass_no_gradient(torch):
    surface = sl.LimitSurface(CAGES["creased"]())
    given = np.array([[[0.1, 0.2, 5], [9, 9, 9], [np.nan, 0, 0], [0, 0, 5]], [[0, 0, -1]] * 3 + [[0, 0, 0]]])

    def gradients(count):
        inputs = [torch.tensor(each, requires_grad=True) for each in (surface.cage.points, np.eye(4), given[:, :count])]
        hits = sl.Scene([sl.Instance(surface.replace(points=inputs[0]), inputs[1])]).raycast(*inputs[2])
        assert_same_fields(hits, sl.Scene([sl.Instance(surface)]).raycast(*given[:, :count]))
        loss = sum((each - 1).square().sum() for each in (hits.t, hits.points, hits.normals, hits.uv))
        return torch.autograd.grad(loss, inputs)

    found, expected = gradients(4), gradients(1)
    assert_allclose(found[0], expected[0], equal_nan=False)
    assert_allclose(found[1], expected[1], equal_nan=False)
    assert_array_equal(found[2][:, 1:], 0)


def test_an_empty_scene_and_an_empty_batch_give_tensors(torch):
    assert sl.Scene([]).raycast(torch.zeros(2, 3), [0, 0, 1]).t.isinf().all()
    points = torch.rand(8, 3, requires_grad=True)
    surface = sl.LimitSurface(sl.shapes.cube()).replace(points=points)
    hits = sl.Scene([sl.Instance(surface)]).raycast(torch.zeros(0, 3), [0, 0, 1], t_max=torch.tensor(2))
    for found in hits, surface.closest(np.zeros((0, 3))):
        assert found.uv.shape == (0, 2)
        assert_array_equal(torch.autograd.grad(found.normals.sum() + found.points.sum(), points)[0], 0)


def test_a_scene_follows_its_tensors_and_its_copies_follow_their_own(torch):
    box = sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))
    points, transform = torch.nn.Parameter(torch.tensor(box.cage.points)), torch.nn.Parameter(torch.eye(4))
    model = points, transform, sl.Scene([sl.Instance(box.replace(points=points), transform)])
    refitted = points, transform, sl.Scene([sl.Instance(box)]).refit(model[2].surfaces, transforms=[transform])
    for own_points, own_transform, scene in copy.deepcopy(model), pickle.loads(pickle.dumps(model)), refitted:
        assert scene.raycast([0, 0, 5], [0, 0, -1]).t.item() == pytest.approx(4)
        with torch.no_grad():
            own_points *= 2
            own_transform[2, 3] = 1
        assert scene.raycast([0, 0, 5], [0, 0, -1]).t.item() == pytest.approx(2)


def test_bad_tensors_are_refused_like_bad_arrays(torch):
    surface = sl.LimitSurface(sl.shapes.cube())
    with pytest.raises(ValueError, match=r"points must have shape \(\.\.\., 3\)"):
        surface.closest(torch.zeros(2))
    with pytest.raises(ValueError, match="do not match"):
        sl.Scene([sl.Instance(surface)]).raycast(torch.zeros(2, 3), torch.ones(4, 3))
    with pytest.raises(ValueError, match=r"must have shape \(n, 4, 4\)"):
        sl.Scene.from_arrays(surface, torch.eye(4, requires_grad=True))
    with pytest.raises(ValueError, match="singular"):
        sl.Scene.from_arrays(surface, torch.zeros(1, 3, 4, requires_grad=True)).raycast([0, 0, 5], [0, 0, -1])


def test_a_device_without_float64_gives_the_same_gradients_in_float32(torch, device):
    single = sl.device(cl.CommandQueue(device.context))
    single.limits = replace(single.limits, float64=False)
    cage, queries = CAGES["creased"](), scattered(20)

    def gradient(device):
        points = torch.tensor(cage.points, requires_grad=True)
        surface = sl.LimitSurface(cage, device=device).replace(points=points)
        hits = sl.Scene([sl.Instance(surface)]).raycast(4 * queries, -queries)
        return torch.autograd.grad(hits.normals.sum() + surface.closest(queries).points.sum(), points)[0]

    assert_allclose(gradient(single), gradient(device), rtol=0, atol=1e-3)
