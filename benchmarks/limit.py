"""The limit and stencil rows of the speed table."""

import math

import numpy as np

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.refinement import fastest
from benchmarks.report import best, heading, row

STENCIL_ROWS = 2_000_000  # at most, since OpenSubdiv takes seconds for more


def run(device, chosen):
    """`chosen` maps names to cages."""
    gpu = device.kind != "cpu"
    count = 16_000_000 if gpu else 1_000_000
    random, builds, evaluations = np.random.default_rng(0), [], []
    for name, cage in chosen.items():
        surface = sl.LimitSurface(cage, device=device)
        face, uv = (
            random.integers(surface.face_count, size=count, dtype=np.int32),
            random.random((count, 2), np.float32),
        )
        if cage.scheme == "loop":
            uv = np.where(uv.sum(axis=1, keepdims=True) > 1, 1 - uv, uv) * np.float32(1 - 1e-6)
        visible = surface.find(face, uv) >= 0
        face, uv = face[visible], uv[visible]
        sharpness = [s for s in (*cage.creases.values(), *cage.corners.values()) if s < 10]
        isolation, queue = math.ceil(max([6, *sharpness])), device.queue if gpu else None
        peer = opensubdiv.library() and opensubdiv.time_limit(cage, face, uv, isolation, 5, queue)

        samples = (device.array(face), device.array(uv)) if gpu else (face, uv)
        seconds, path = fastest(peer, gpu)
        lookup = peer["lookup"] if peer and not gpu else 0
        evaluations.append(
            (name, best(lambda s=surface, at=samples: s.evaluate(*at), device), seconds and seconds + lookup, path)
        )
        rebuild = cages.rebuilder(cage)
        ours = best(lambda r=rebuild: sl.LimitSurface(r(), device=device), device, least=2)
        builds.append((name, ours, peer and peer["build"], f"OpenSubdiv (isolation {isolation})"))

    heading(f"Limit point, du and dv at {count:,} random samples")
    for times in evaluations:
        row(*times, must=3 if gpu else 6)
    heading("Cage to limit surface")
    for times in builds:
        row(*times, must=5)


def stencils(device, chosen):
    heading("Cage to level-4 stencils")
    queue = None if device.kind == "cpu" else device.queue
    for name, cage in chosen.items():
        if sl.Refiner(cage, 4, device=device).vertex_count <= STENCIL_ROWS:
            rebuild = cages.rebuilder(cage)
            ours = best(lambda r=rebuild: sl.Refiner(r(), 4, device=device).stencils(), device, least=2)
            row(
                name,
                ours,
                opensubdiv.library() and opensubdiv.time_refine(cage, 4, 1, queue)["stencil_build"],
                "OpenSubdiv",
                3,
            )
