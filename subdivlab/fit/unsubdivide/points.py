"""A cage's points, and the rules that the mesh's were made with.

Most files do not say how a mesh was subdivided. So where the mesh's own rules leave a residual, others are tried.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.fit.unsubdivide.limit import on_limit_surface
from subdivlab.fit.unsubdivide.pairing import Pairing
from subdivlab.fit.unsubdivide.rounding import rounding_of
from subdivlab.fit.unsubdivide.solving import Problem, Solution
from subdivlab.fit.unsubdivide.tags import sharpness_edits, with_rules
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.mesh import Mesh, layout_of

_OTHER_BOUNDARY = {"edge-and-corner": "edge-only", "edge-only": "edge-and-corner"}


class SolvedCage(NamedTuple):
    """The points that best explain a mesh under one scheme."""

    pairing: Pairing
    problem: Problem
    solution: Solution


def points_problem(mesh: Mesh, pairing: Pairing, device: Device) -> Problem:
    """The mesh's points as the target."""
    target = mesh.points.take(pairing.vertices, axis=0).astype(float, copy=False)
    return Problem(target, None, pairing.level, rounding_of(mesh.points, device.real(np.dtype(float))), device)


def solved_cage(mesh: Mesh, pairing: Pairing, scheme: str, guess: Reals, device: Device) -> SolvedCage:
    """See `SolvedCage`. `guess` is from reversing the rules."""
    problem = points_problem(mesh, pairing, device)
    in_place = problem.target[: len(guess)]
    usual = problem.solved(with_rules(mesh, pairing, scheme), [guess, in_place])
    return SolvedCage(pairing, problem, problem.likeliest(usual, _alternatives(problem, usual)))


def with_points(mesh: Mesh, solved: SolvedCage) -> Mesh:
    """The cage with its points, and with the edits that take them to the mesh's."""
    pairing, problem, solution = solved
    points = solution.values.astype(mesh.points.dtype)
    edits = problem.edits(problem.tried(solution.cage, points.astype(float)))
    return solution.cage.replace(points=points, edits=[*edits, *sharpness_edits(mesh, pairing, solution.cage)])


def _alternatives(problem: Problem, usual: Solution) -> Iterator[Solution]:
    cage = usual.cage
    if cage.scheme == "bilinear":
        return
    cages = [cage]
    if (layout_of(cage).structure.surface.face_valence == 1).any():
        cages.append(cage.replace(boundary=_OTHER_BOUNDARY[cage.boundary]))
    if layout_of(cage).tagged:  # the mesh may have been creased after it was subdivided
        cages += [each.replace(creases=None, corners=None) for each in cages]
    for other in cages[1:]:
        yield problem.solved(other, [usual.values])
    for other in cages:
        yield from on_limit_surface(problem, other, usual.values)
