"""Adaptive tessellation: few triangles that keep a tolerance, and a limit on their edges.

The curvature gives a good guess, which is diced in one go. Then each triangle is checked, and those that fail are
split, round after round. The guess decides how many triangles there are. Only the check decides that they are right.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import ArrayLike, NDArray
from tqdm import tqdm

from subdivlab.compute.compiler import Compiler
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
from subdivlab.tessellate.vectors import HostVectors
from subdivlab.tessellate.welding import welded

PROGRESS_DELAY = 2.0  # seconds before a progress bar shows, besides those of compiling kernels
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
    with _progress_bar(shape.runtime.compiler) as progress:
        attempt = _Attempt(shape, targets, cells, progress)
        attempt.mend(may_give_up=True)
        slivers_before = math.inf
        for least_steps in _STEPS_AFTER_SLIVERS:
            faces = attempt.splitter.faces_with_slivers()
            if not len(faces) or attempt.splitter.sliver_count > slivers_before / 2:
                break
            slivers_before = attempt.splitter.sliver_count
            cells.dice_finer(faces, least_steps)
            traits = attempt.traits
            del attempt  # whose memory the next one needs
            attempt = _Attempt(shape, targets, cells, progress, traits)
            attempt.mend(may_give_up=False)
        return welded(attempt.mesh, cells, attempt.vectors)


class _Attempt:
    """The cells, diced as they stand. It takes the `traits` of an earlier attempt, or works them out."""

    def __init__(
        self,
        shape: Shape,
        targets: Targets,
        cells: Cells,
        progress: Callable[[int], object],
        traits: NDArray[Any] | None = None,
    ) -> None:
        device_cells = shape.upload(cells.records)
        dicing = dice(shape, targets, cells, device_cells, survey(shape, targets, cells, device_cells))
        self.mesh = dicing.mesh
        self.vectors = HostVectors(self.mesh)
        stitch(dicing, targets)
        self.traits = face_traits(shape, targets, cells) if traits is None else traits  # while a GPU is busy
        self.splitter = Splitter(self.mesh, targets)
        self._checker = Checker(self.mesh, targets, self.traits, progress)

    def mend(self, *, may_give_up: bool) -> None:
        """Split triangles until none fails. That ends, since check.cl asks for no edge below a least length.

        If it `may_give_up`, it stops as soon as flips are no longer mended, should it have faces with slivers then.
        """
        splitter = self.splitter
        changed = None  # at first, all are checked
        while changed is None or len(changed):
            rounds = splitter.rounds_done
            flips_allowed = _FLIPS_ALLOWED + _FLIPS_ALLOWED_PER_TRIANGLE * self.mesh.triangle_count
            mends_flips = rounds < _MOST_FLIP_ROUNDS and (rounds < 2 or splitter.flip_count < flips_allowed)
            self._checker.check(changed, Round(rounds >= _EARLY_ROUNDS, mends_flips), splitter.requests)
            changed = splitter.split()
            if may_give_up and not mends_flips and len(splitter.faces_with_slivers()):
                return


@contextmanager
def _progress_bar(compiler: Compiler) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with each number of triangles that have been checked."""
    compiled_before = compiler.seconds_spent
    with tqdm(desc="tessellate", unit=" triangles checked", unit_scale=True, delay=PROGRESS_DELAY, leave=False) as bar:

        def advance(triangles: int) -> None:
            if not bar.disable and bar.last_print_t == bar.start_t:  # so it has not shown yet
                bar.delay = PROGRESS_DELAY + compiler.seconds_spent - compiled_before
            bar.update(triangles)

        yield advance
