"""From a cage to ray hits and to nearest points, with every build counted."""

from typing import NamedTuple

import numpy as np

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.peers import optional_module
from benchmarks.report import Comparison, best, heading, row

RAYS = 1_000_000
POINTS = 100_000
PEER = "OpenSubdiv + Open3D"
PEER_VERTICES = 650_000  # The peer answers on a refined mesh of about so many vertices, and twice as many triangles.


class QueryInputs(NamedTuple):
    origins: np.ndarray
    directions: np.ndarray
    points: np.ndarray


class QueryTimes(NamedTuple):
    raycast: float | None
    closest: float | None


def run(device, chosen):
    """`chosen` maps names to cages. The peer runs on the CPU, whatever the device."""
    raycasts = []
    closests = []
    for name, cage in chosen.items():
        inputs = random_inputs(device, cage)
        peer = time_peer(cage, inputs)
        ours = time_ours(device, cage, inputs)
        raycasts.append(Comparison(name, ours.raycast, peer.raycast, PEER))
        closests.append(Comparison(name, ours.closest, peer.closest, PEER))

    for title, comparisons in {"Cage to 1M ray hits": raycasts, "Cage to 100k nearest points": closests}.items():
        heading(title)
        for comparison in comparisons:
            row(*comparison, must=1 if device.kind == "cpu" else 20)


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


def time_ours(device, cage, inputs):
    """Seconds to build the limit surface from plain arrays, and answer each kind of query."""
    rebuild = cages.rebuilder(cage)
    place = np.ascontiguousarray if device.kind == "cpu" else device.array
    origins = place(inputs.origins)
    directions = place(inputs.directions)
    points = place(inputs.points)

    def raycast():
        surface = sl.LimitSurface(rebuild(), device=device)
        return sl.Scene([sl.Instance(surface)]).raycast(origins, directions)

    def closest():
        return sl.LimitSurface(rebuild(), device=device).closest(points)

    return QueryTimes(raycast=best(raycast, device, least=2), closest=best(closest, device, least=2))


def time_peer(cage, inputs):
    """Seconds to refine with OpenSubdiv, build Open3D's scene of the triangles, and answer each kind of query."""
    open3d = optional_module("open3d")
    if not open3d or not opensubdiv.library():
        return QueryTimes(raycast=None, closest=None)

    level = cages.level_near(cage, PEER_VERTICES)
    fine = cage.subdivide(level).triangulated()
    refining = opensubdiv.time_refine(cage, level, runs=1)["cold"]
    vertices = open3d.core.Tensor(fine.points.astype(np.float32))
    triangles = open3d.core.Tensor(fine.faces.astype(np.uint32))
    rays = open3d.core.Tensor(np.hstack([inputs.origins, inputs.directions]))
    points = open3d.core.Tensor(inputs.points)

    def new_scene():
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(vertices, triangles)
        return scene

    raycast = best(lambda: new_scene().cast_rays(rays), least=2)
    closest = best(lambda: new_scene().compute_closest_points(points), least=2)
    return QueryTimes(raycast=refining + raycast, closest=refining + closest)
