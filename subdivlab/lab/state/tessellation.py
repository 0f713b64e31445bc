"""The finished polygons that a lab shows in place of its refined mesh, and saves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from subdivlab import Mesh, TooLargeError
from subdivlab.lab.geometry import longest_side
from subdivlab.lab.state.refinement import MOST_VERTICES, Refinement, Settings, refine

if TYPE_CHECKING:
    from subdivlab.lab.state.state import State

DEFAULT_TOLERANCE = 1e-3  # of the cage's longest side
LEAST_TOLERANCE = 1e-5  # at which even a ball has some 100,000 triangles


def tessellate(state: State, tolerance: float | None) -> Mesh:
    """The displaced limit surface: within a share of the cage's longest side, or else at the state's level."""
    if tolerance is None:
        return state.surface.tessellate(state.level, displacement=state.displacement)
    distance = tolerance * (longest_side(state.cage.points) or 1)
    return state.surface.tessellate(tolerance=distance, displacement=state.displacement)


def drawn_tessellation(state: State, shown: Refinement) -> Refinement | None:
    """The tessellation that a state asks for, ready to draw. It is kept until something that decides it changes."""
    if state.tolerance is None and state.displacement is None:
        return None
    sources = [shown.mesh, state.tolerance, state.displacement]
    mesh = shown.cached("tessellation", lambda: tessellate(state, state.tolerance), sources)
    if len(mesh.points) > MOST_VERTICES:
        raise TooLargeError(f"{len(mesh.points):,} vertices are too many to draw. Raise the tolerance.")
    settings = Settings(mesh, 0, state.device, state.precision)
    return shown.cached("drawn tessellation", lambda: refine(settings), [mesh])
