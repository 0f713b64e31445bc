"""From a cage to an adaptive mesh, beside OpenSubdiv's Bfr at a uniform rate that gives as many triangles."""

import math

import numpy as np

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.report import best, heading, row

CPU_TRIANGLES = 1_000_000
GPU_TRIANGLES = 5_000_000
FIRST_TOLERANCE = 1e-4  # of the cage's diagonal
FIRST_MAX_EDGE = 1e-2  # likewise
FINEST_ULPS = 12  # in the last place of the coordinates, which `tessellate` still allows
SEARCH_STEPS = 4


def run(device, chosen):
    """`chosen` maps names to cages."""
    on_gpu = device.kind != "cpu"
    wanted = GPU_TRIANGLES if on_gpu else CPU_TRIANGLES
    heading(f"Cage to adaptive mesh, about {wanted:,} triangles")
    for name, cage in chosen.items():
        surface = sl.LimitSurface(cage, device=device)
        tolerance, triangles = tolerance_for(surface, wanted)
        limit = {"tolerance": tolerance}
        if triangles < wanted / 2:  # flat faces take few at any tolerance
            max_edge, triangles = max_edge_for(surface, wanted)
            limit = {"max_edge": max_edge}
            name = f"{name} by max_edge"
        ours = time_tessellation(device, cage, limit)
        peer = time_bfr(cage, triangles) if opensubdiv.library() else None
        row(f"{name}, {triangles:,} triangles", ours, peer, "OpenSubdiv (Bfr)", must=3 if on_gpu else 1)


def tolerance_for(surface, wanted):
    """A tolerance that gives about `wanted` triangles, and how many it gives. They go with 1 / tolerance."""
    diagonal = float(np.linalg.norm(np.ptp(surface.cage.points, axis=0)))
    finest = FINEST_ULPS * float(np.spacing(np.abs(surface.cage.points).max()))
    tolerance = FIRST_TOLERANCE * diagonal
    triangles = len(surface.tessellate(tolerance=tolerance).faces)
    for _ in range(SEARCH_STEPS):
        tolerance = max(tolerance * triangles / wanted, finest)
        triangles = len(surface.tessellate(tolerance=tolerance).faces)
    return tolerance, triangles


def max_edge_for(surface, wanted):
    """The same for a limit on the edges. Triangles go with 1 / max_edge squared."""
    max_edge = FIRST_MAX_EDGE * float(np.linalg.norm(np.ptp(surface.cage.points, axis=0)))
    triangles = len(surface.tessellate(max_edge=max_edge).faces)
    for _ in range(SEARCH_STEPS):
        max_edge *= math.sqrt(triangles / wanted)
        triangles = len(surface.tessellate(max_edge=max_edge).faces)
    return max_edge, triangles


def time_tessellation(device, cage, limit):
    rebuild = cages.rebuilder(cage)
    return best(lambda: sl.LimitSurface(rebuild(), device=device).tessellate(**limit), device, least=3)


def time_bfr(cage, triangles):
    """Bfr's time for so many triangles. Its rate is a whole number, so this scales the time of the nearest."""
    trial_rate = 4
    _, at_trial_rate = opensubdiv.time_tessellate(cage, trial_rate, runs=1)
    rate = max(round(trial_rate * math.sqrt(triangles / at_trial_rate)), 1)
    seconds, count = opensubdiv.time_tessellate(cage, rate)
    return seconds * triangles / count
