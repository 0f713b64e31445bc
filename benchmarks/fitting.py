"""Fitting a cage to a scan, and interpolating a large one. It uses only names that version 0.1.0 has too."""

from functools import partial

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.report import best, heading, row

FACES = 6_000
POINTS = 100_000
ITERATIONS = 10
NOISE = 0.004  # The cages are about 2 across.
WARP = 0.15  # How far the scanned surface is from the cage's.
TORUS_SIDE = 1_000


def run(device, chosen):
    """The suite has cages of its own."""
    heading(f"Fit {FACES:,} faces to {POINTS:,} points, {ITERATIONS} iterations")
    for kind, noise in ("smooth", NOISE), ("smooth", 0), ("quads", NOISE):
        cage = cages.KINDS[kind](FACES)
        call = partial(fit, cages.rebuilder(cage), scan_near(cage, noise, device), device)
        row(f"{kind}, {'noisy' if noise else 'clean'}", best(call, device, least=2))

    heading(f"Interpolate {TORUS_SIDE**2:,} vertices")
    torus = sl.shapes.torus(TORUS_SIDE, TORUS_SIDE)
    rough = torus.points + np.random.default_rng(0).normal(0, 1e-4, torus.points.shape)
    for name, points in ("its own points", torus.points), ("rough points", rough):
        call = partial(interpolate, cages.rebuilder(torus), points, device)
        row(f"torus, {name}, in float64", best(call, device, least=2))


def scan_near(cage, noise, device):
    """Points of the cage's surface, bent by a few waves."""
    surface = sl.LimitSurface(cage, device=device)
    points = surface.evaluate(*surface.sample(POINTS)).points
    bent = points + WARP * np.sin(4 * points[:, [1, 2, 0]])
    return (bent + np.random.default_rng(0).normal(0, noise, points.shape)).astype(np.float32)


def fit(rebuild, points, device):
    return sl.fit(rebuild(), points, iterations=ITERATIONS, device=device)


def interpolate(rebuild, points, device):
    return sl.interpolate(rebuild(), points, device=device)
