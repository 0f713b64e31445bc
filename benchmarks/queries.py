"""The query row of the speed table: from a cage to ray hits and to nearest points, with every build counted."""

import numpy as np

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.refinement import level_near
from benchmarks.report import best, heading, row


def run(device, chosen):
    """`chosen` maps names to cages. The peer runs on the CPU, whatever the device."""
    times = {name: _compare(device, cage) for name, cage in chosen.items()}
    for job, title in enumerate(["Cage to 1M ray hits", "Cage to 100k nearest points"]):
        heading(title)
        for name, both in times.items():
            row(name, *both[job], "OpenSubdiv + Open3D", must=1 if device.kind == "cpu" else 20)


def _compare(device, cage):
    gpu, rebuild, random = device.kind != "cpu", cages.rebuilder(cage), np.random.default_rng(0)
    low, high = cage.points.min(axis=0), cage.points.max(axis=0)
    size, surface = (high - low).max(), sl.LimitSurface(cage, device=device)
    away = random.normal(size=(10**6, 3))
    origins = (low + high) / 2 + size * away / np.linalg.norm(away, axis=1, keepdims=True)
    rays = np.hstack([origins, random.uniform(low, high, origins.shape) - origins]).astype(np.float32)
    points = (surface.evaluate(*surface.sample(10**5)).points + 0.01 * size * away[: 10**5]).astype(np.float32)
    origins, directions, near = map(device.array if gpu else np.ascontiguousarray, (rays[:, :3], rays[:, 3:], points))

    def built():
        return sl.LimitSurface(rebuild(), device=device)

    jobs = lambda: sl.Scene([sl.Instance(built())]).raycast(origins, directions), lambda: built().closest(near)
    return [(best(job, device, least=2), peer) for job, peer in zip(jobs, _peer(cage, rays, points), strict=True)]


def _peer(cage, rays, points):
    """Seconds to refine to about 1.3M triangles, build Open3D's scene, and answer each kind of query."""
    try:
        import open3d
    except ImportError:
        return None, None
    if not opensubdiv.library():
        return None, None
    level = level_near(cage, 6.5e5)
    fine, refining = cage.subdivide(level).triangulated(), opensubdiv.time_refine(cage, level, 1)["cold"]
    arrays = fine.points.astype(np.float32), fine.faces.astype(np.uint32), rays, points
    vertices, triangles, rays, points = map(open3d.core.Tensor, arrays)

    def built():
        scene = open3d.t.geometry.RaycastingScene()
        scene.add_triangles(vertices, triangles)
        return scene

    jobs = lambda: built().cast_rays(rays), lambda: built().compute_closest_points(points)
    return [refining + best(job, least=2) for job in jobs]
