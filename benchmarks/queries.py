"""From a cage to ray hits and to nearest points, with every build counted."""

from typing import NamedTuple

import numpy as np

import subdivlab as sl
from benchmarks import cages, embree, opensubdiv
from benchmarks.peers import optional_module
from benchmarks.report import best, heading, row

RAYS = 1_000_000
POINTS = 100_000
EMBREE_RATE = 16
OPEN3D = "OpenSubdiv + Open3D"
OPEN3D_VERTICES = 650_000  # Open3D answers on a refined mesh of about so many vertices, and twice as many triangles.

# The peers run only on a CPU, so a GPU's targets are times.
GPU_SECONDS = 0.010
GPU_SECONDS_IF_LARGE = 0.030


class QueryInputs(NamedTuple):
    origins: np.ndarray
    directions: np.ndarray
    points: np.ndarray


def rays(device, chosen):
    """`chosen` maps names to cages."""
    heading("Cage to 1M ray hits")
    for name, cage in chosen.items():
        inputs = random_inputs(device, cage)
        ours = time_rays(device, cage, inputs)
        if device.kind != "cpu":
            row(name, ours, within=gpu_target(cage))
        elif cage.scheme == "catmull-clark":  # Embree has no other.
            row(name, ours, time_embree_rays(cage, inputs), f"Embree (rate {EMBREE_RATE})", must=1)
        else:
            peer = time_open3d(cage, "cast_rays", np.hstack([inputs.origins, inputs.directions]))
            row(name, ours, peer, OPEN3D, must=1)


def closest(device, chosen):
    """`chosen` maps names to cages."""
    heading("Cage to 100k nearest points")
    for name, cage in chosen.items():
        points = random_inputs(device, cage).points
        ours = time_closest(device, cage, points)
        if device.kind != "cpu":
            row(name, ours, within=gpu_target(cage))
        else:
            row(name, ours, time_open3d(cage, "compute_closest_points", points), OPEN3D, must=2)


def gpu_target(cage):
    return GPU_SECONDS_IF_LARGE if cages.is_large(cage) else GPU_SECONDS


def random_inputs(device, cage):
    """Rays from a sphere around the cage into its bounding box, and points near its limit surface."""
    random = np.random.default_rng(0)
    low = cage.points.min(axis=0)
    high = cage.points.max(axis=0)
    centre = (low + high) / 2
    size = (high - low).max()

    offsets = random.normal(size=(RAYS, 3))
    origins = centre + size * offsets / np.linalg.norm(offsets, axis=1, keepdims=True)
    targets = random.uniform(low, high, origins.shape)
    directions = targets - origins

    surface = sl.LimitSurface(cage, device=device)
    face, uv = surface.sample(POINTS)
    points = surface.evaluate(face, uv).points + 0.01 * size * offsets[:POINTS]
    return QueryInputs(origins.astype(np.float32), directions.astype(np.float32), points.astype(np.float32))


def placed(device, array):
    """A GPU's inputs are on it before the clock starts, and so its results stay there."""
    return array if device.kind == "cpu" else device.array(array)


def time_rays(device, cage, inputs):
    """Seconds to build the limit surface from plain arrays, and cast the rays."""
    rebuild = cages.rebuilder(cage)
    origins = placed(device, inputs.origins)
    directions = placed(device, inputs.directions)

    def raycast():
        surface = sl.LimitSurface(rebuild(), device=device)
        return sl.Scene([sl.Instance(surface)]).raycast(origins, directions)

    return best(raycast, device, least=2)


def time_closest(device, cage, points):
    """Seconds to build the limit surface from plain arrays, and find the nearest points."""
    rebuild = cages.rebuilder(cage)
    points = placed(device, points)
    return best(lambda: sl.LimitSurface(rebuild(), device=device).closest(points), device, least=2)


def time_embree_rays(cage, inputs):
    if not embree.library():
        return None
    seconds, _ = embree.time_rays(cage, EMBREE_RATE, inputs.origins, inputs.directions)
    return seconds


def time_open3d(cage, method_name, queries):
    """Seconds to refine with OpenSubdiv, build Open3D's scene of the triangles, and call one of its methods."""
    open3d = optional_module("open3d")
    if not open3d or not opensubdiv.library():
        return None

    level = cages.level_near(cage, OPEN3D_VERTICES)
    fine = cage.subdivide(level).triangulated()
    vertices = open3d.core.Tensor(fine.points.astype(np.float32))
    triangles = open3d.core.Tensor(fine.faces.astype(np.uint32))
    queries = open3d.core.Tensor(queries)

    def answer():
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(vertices, triangles)
        return getattr(scene, method_name)(queries)

    return opensubdiv.time_uniform(cage, level) + best(answer, least=2)
