"""Building and evaluating the limit surface, and building stencils, beside OpenSubdiv."""

import math
from functools import partial

import numpy as np

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.peers import fastest_path
from benchmarks.refinement import time_opensubdiv
from benchmarks.report import best, heading, row

CPU_SAMPLES = 1_000_000
GPU_SAMPLES = 16_000_000
LEAST_ISOLATION = 6
INFINITELY_SHARP = 10
STENCIL_LEVEL = 4
MOST_STENCIL_ROWS = 2_000_000  # OpenSubdiv takes seconds for more.


def run(device, chosen):
    """`chosen` maps names to cages."""
    on_gpu = device.kind != "cpu"
    sample_count = GPU_SAMPLES if on_gpu else CPU_SAMPLES
    random = np.random.default_rng(0)
    heading(f"Limit point, du and dv at {sample_count:,} random samples")
    for name, cage in chosen.items():
        surface = sl.LimitSurface(cage, device=device)
        face, uv = random_samples(surface, cage.scheme, sample_count, random)
        peer_times = {}
        if opensubdiv.library():
            queue = device.queue if on_gpu else None
            peer_times = opensubdiv.time_limit(cage, face, uv, isolation_level(cage), queue=queue)

        # Our time always includes finding each sample's patch. OpenSubdiv can do that only on the CPU, so on a GPU it
        # is spared the cost.
        peer, peer_name = fastest_path(peer_times, on_gpu)
        if peer and not on_gpu:
            peer += peer_times["lookup"]
        if on_gpu:
            face = device.array(face)
            uv = device.array(uv)
        ours = best(partial(surface.evaluate, face, uv), device)
        row(name, ours, peer, peer_name, must=3 if on_gpu else 6)


def builds(device, chosen):
    """`chosen` maps names to cages. The target is for those that are large, or that have semi-sharp features."""
    heading("Cage to limit surface")
    for name, cage in chosen.items():
        isolation = isolation_level(cage)
        peer = opensubdiv.time_patches(cage, isolation) if opensubdiv.library() else None
        has_target = cages.is_large(cage) or finite_sharpnesses(cage)
        ours = time_surface_build(device, cage)
        row(name, ours, peer, f"OpenSubdiv (isolation {isolation})", must=5 if has_target else None)


def random_samples(surface, scheme, count, random):
    """The Ptex faces and coordinates of `count` random samples, less those that fall in holes."""
    face = random.integers(surface.face_count, size=count, dtype=np.int32)
    uv = random.random((count, 2), np.float32)
    if scheme == "loop":
        outside_triangle = uv.sum(axis=1, keepdims=True) > 1
        uv = np.where(outside_triangle, 1 - uv, uv)
        uv *= np.float32(1 - 1e-6)  # So that rounding leaves none outside.
    visible = surface.find(face, uv) >= 0
    return face[visible], uv[visible]


def isolation_level(cage):
    """The depth of OpenSubdiv's feature-adaptive refinement: enough for all semi-sharp features to become smooth."""
    return max(LEAST_ISOLATION, math.ceil(max(finite_sharpnesses(cage), default=0)))


def finite_sharpnesses(cage):
    sharpnesses = [*cage.creases.values(), *cage.corners.values()]
    return [sharpness for sharpness in sharpnesses if sharpness < INFINITELY_SHARP]


def time_surface_build(device, cage):
    rebuild = cages.rebuilder(cage)
    return best(lambda: sl.LimitSurface(rebuild(), device=device), device, least=2)


def stencils(device, chosen):
    """`chosen` maps names to cages. Those with too many refined vertices are left out."""
    heading(f"Cage to level-{STENCIL_LEVEL} stencils")
    for name, cage in chosen.items():
        if sl.Refiner(cage, STENCIL_LEVEL, device=device).vertex_count > MOST_STENCIL_ROWS:
            continue
        ours = time_stencil_build(device, cage)
        peer = time_opensubdiv(device, cage, STENCIL_LEVEL, runs=1).get("stencil_build")
        row(name, ours, peer, "OpenSubdiv", must=3)


def time_stencil_build(device, cage):
    rebuild = cages.rebuilder(cage)
    return best(lambda: sl.Refiner(rebuild(), STENCIL_LEVEL, device=device).stencils(), device, least=2)
