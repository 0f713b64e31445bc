"""Adaptive tessellation: few triangles that keep a tolerance, and a limit on their edges.

The curvature gives a good guess, which is diced in one go. Then each triangle is checked, and those that fail are
split, round after round. The guess decides how many triangles there are. Only the check decides that they are right.
"""

from __future__ import annotations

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
_MOST_FLIP_ROUNDS = 32
_FLIPS_ALLOWED = 4000
_FLIPS_ALLOWED_PER_TRIANGLE = 0.1


def tessellate_adaptively(
    surface: LimitSurface, tolerance: ArrayLike | None, max_edge: ArrayLike | None, displacement: Displacement | None
) -> Mesh:
    """See `LimitSurface.tessellate`."""
    shape = Shape(surface, displacement)
    targets = Targets(shape, tolerance, max_edge)
    cells = Cells(shape)
    device_cells = shape.upload(cells.records)
    with tqdm(desc="tessellate", unit=" triangles checked", unit_scale=True, delay=PROGRESS_DELAY, leave=False) as bar:
        found = survey(shape, targets, cells, device_cells)
        dicing = dice(shape, targets, cells, device_cells, found)
        mesh = dicing.mesh
        vectors = HostVectors(mesh)
        stitch(dicing, targets)
        _mend(mesh, targets, Checker(mesh, targets, face_traits(shape, targets, cells), bar.update))
        return welded(mesh, cells, vectors)


def _mend(mesh: Triangulation, targets: Targets, checker: Checker) -> None:
    """Split triangles until none fails. That ends, since check.cl asks for no edge below a least length."""
    splitter = Splitter(mesh, targets)
    changed = None  # at first, all are checked
    while changed is None or len(changed):
        rounds = splitter.rounds_done
        flips_allowed = _FLIPS_ALLOWED + _FLIPS_ALLOWED_PER_TRIANGLE * mesh.triangle_count
        mends_flips = rounds < _MOST_FLIP_ROUNDS and (rounds < 2 or splitter.flip_count < flips_allowed)
        checker.check(changed, Round(rounds >= _EARLY_ROUNDS, mends_flips), splitter.requests)
        changed = splitter.split()
