"""Adaptive tessellation: few triangles that keep a tolerance, and a limit on their edges.

The curvature gives a good guess, which is diced in one go. Then each triangle is checked, and those that fail are
split, round after round. The guess decides how many triangles there are. Only the check decides that they are right.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike
from tqdm import tqdm

from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.mesh import Mesh
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.checking import Checker, Round
from subdivlab.tessellate.dicing import dice, stitch
from subdivlab.tessellate.shape import Displacement, Shape
from subdivlab.tessellate.splitting import Splitter
from subdivlab.tessellate.survey import survey
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.traits import face_traits
from subdivlab.tessellate.triangulation import Triangulation
from subdivlab.tessellate.vectors import HostVectors
from subdivlab.tessellate.welding import welded

PROGRESS_DELAY = 2.0  # seconds before a progress bar shows
_EARLY_ROUNDS = 10

# Where the surface itself folds over, no splitting ends the flips: each round only makes more. So there is a budget.
_MOST_FLIP_ROUNDS = 40
_FLIPS_ALLOWED = 4000
_FLIPS_ALLOWED_PER_TRIANGLE = 0.1

# A flat face may be diced into long needles. If one of those flips, halving it can make ever thinner ones. All then
# starts again, with at least so many steps in that face, as long as that mends half of the slivers.
_STEPS_AFTER_SLIVERS = (8, 32)


def tessellate_adaptively(
    surface: LimitSurface, tolerance: ArrayLike | None, max_edge: ArrayLike | None, displacement: Displacement | None
) -> Mesh:
    """See `LimitSurface.tessellate`."""
    shape = Shape(surface, displacement)
    targets = Targets(shape, tolerance, max_edge)
    cells = Cells(shape)
    with tqdm(desc="tessellate", unit=" triangles checked", unit_scale=True, delay=PROGRESS_DELAY, leave=False) as bar:
        attempt = _attempt(shape, targets, cells, bar.update)
        slivers_before = math.inf
        for least_steps in _STEPS_AFTER_SLIVERS:
            faces = attempt.splitter.faces_with_slivers()
            if not len(faces) or attempt.splitter.sliver_count > slivers_before / 2:
                break
            slivers_before = attempt.splitter.sliver_count
            del attempt  # whose memory the next one needs
            cells.dice_finer(faces, least_steps)
            attempt = _attempt(shape, targets, cells, bar.update)
        return welded(attempt.mesh, cells, attempt.vectors)


class _Attempt(NamedTuple):
    """A triangulation in which no triangle fails."""

    mesh: Triangulation
    vectors: HostVectors
    splitter: Splitter


def _attempt(shape: Shape, targets: Targets, cells: Cells, progress: Callable[[int], object]) -> _Attempt:
    device_cells = shape.upload(cells.records)
    dicing = dice(shape, targets, cells, device_cells, survey(shape, targets, cells, device_cells))
    mesh = dicing.mesh
    vectors = HostVectors(mesh)
    stitch(dicing, targets)
    splitter = Splitter(mesh, targets)
    _mend(mesh, Checker(mesh, targets, face_traits(shape, targets, cells), progress), splitter)
    return _Attempt(mesh, vectors, splitter)


def _mend(mesh: Triangulation, checker: Checker, splitter: Splitter) -> None:
    """Split triangles until none fails. That ends, since check.cl asks for no edge below a least length."""
    changed = None  # at first, all are checked
    while changed is None or len(changed):
        rounds = splitter.rounds_done
        flips_allowed = _FLIPS_ALLOWED + _FLIPS_ALLOWED_PER_TRIANGLE * mesh.triangle_count
        mends_flips = rounds < _MOST_FLIP_ROUNDS and (rounds < 2 or splitter.flip_count < flips_allowed)
        checker.check(changed, Round(rounds >= _EARLY_ROUNDS, mends_flips), splitter.requests)
        changed = splitter.split()
