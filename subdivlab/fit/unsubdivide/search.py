"""Going back as far as every part allows, and choosing for each part the candidate with the least residual."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.fit.unsubdivide.attributes import on_borders
from subdivlab.fit.unsubdivide.candidates import Candidates, FineMesh
from subdivlab.fit.unsubdivide.limit import on_limit_surface
from subdivlab.fit.unsubdivide.pairing import Pairing, pairing_of
from subdivlab.fit.unsubdivide.points import points_problem
from subdivlab.fit.unsubdivide.reversal import Reversal
from subdivlab.fit.unsubdivide.solving import FAR_BETTER, Solution
from subdivlab.fit.unsubdivide.tags import with_rules
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked, unit_scale
from subdivlab.mesh.mesh import Mesh, layout_of

# A torus has 4 ** level candidates, too many to solve for. So a quick estimate of their residuals makes a shortlist.
_MOST_FACES_SOLVED = 400_000  # of the mesh, times the length of the shortlist
_HOPELESS = 1e4  # times the best one's squared residual
_MOST_EDGES_TRIED = 200_000  # in an estimate
_FEWEST_EDGES_TRIED = 1_000  # for one candidate. If its share is less, all of its edges are tried
_NO_RESIDUAL = 1e-28  # squared, for points whose size is about 1. Candidates that are below it are equally good

_CROSSED_BORDERS = 2  # The squared residual counts so many times, if a rival keeps more of the seams and materials.


@dataclass(frozen=True, eq=False)
class Search:
    """The search for one mesh's cage, under one scheme."""

    mesh: Mesh
    fine: FineMesh
    scheme: str
    device: Device

    def run(self, most_levels: int) -> tuple[Pairing, Reals] | None:
        """The coarsest cage with a guess at its points, or None if the mesh is no subdivision."""
        levels, guesses = self._descent(most_levels)
        for level in range(len(levels) - 1, 0, -1):
            pairing = self._best_at(levels[: level + 1], guesses[: level + 1])
            if pairing and pairing.gives_the_faces():
                return pairing, guesses[level][pairing.cage_vertices] / self._scale
        return None

    def _descent(self, most_levels: int) -> tuple[list[Candidates], list[Reals]]:
        """The candidates of each level, from the mesh itself on, and the points that reversing the rules gives them."""
        levels = [self.fine.itself]
        guesses = [self._reversal.samples]
        while len(levels) <= most_levels:
            coarser = self.fine.coarser(levels[-1])
            if not self.fine.has_every_part(coarser):
                break
            guesses.append(self._reversal.step(levels[-1], coarser, guesses[-1]))
            levels.append(coarser)
            # A cage and its dual may differ in how far back they go. Three or more candidates are shifts, which do not.
            are_shifts = np.bincount(coarser.parts)[coarser.parts] > 2
            if are_shifts.any():
                length = max(_MOST_FACES_SOLVED // self.fine.surface.face_count, 1)
                levels[-1] = coarser.only(~are_shifts | self._shortlist(levels, guesses, length))
        return levels, guesses

    def _best_at(self, levels: list[Candidates], guesses: list[Reals]) -> Pairing | None:
        """One candidate of the last level for each part, or None if some part has none that is a `Mesh`."""
        *finer, candidates = levels
        pairing = pairing_of(self.fine, levels)
        kept = pairing.has_enough_vertices()
        candidates = candidates.only(kept)
        if not self.fine.has_every_part(candidates):
            return None
        if len(candidates.parts) > self.fine.part_count and 2 * self.fine.surface.face_count > _MOST_FACES_SOLVED:
            candidates = candidates.only(self._shortlist([*finer, candidates], guesses, length=2))
        if len(candidates.parts) < len(kept):
            pairing = pairing_of(self.fine, [*finer, candidates])
        if len(candidates.parts) > self.fine.part_count:
            return self._best_of(pairing, guesses[-1] / self._scale)
        return pairing

    def _shortlist(self, levels: list[Candidates], guesses: list[Reals], length: int) -> Mask:
        """Which candidates of the last level are worth solving for, by how well they keep the rule for edges."""
        finer, candidates = levels[-2:]
        corners, owners = _some_corners(candidates)
        misses = self._reversal.edge_misses(finer, candidates, guesses[-2], guesses[-1], corners)
        residuals = self._weighted(candidates, np.bincount(owners, misses) / np.bincount(owners))
        ranks = _ranks(candidates.parts, residuals)
        least = np.empty(self.fine.part_count)
        least[candidates.parts[ranks == 0]] = residuals[ranks == 0]
        return (ranks < length) & (residuals <= _HOPELESS * least[candidates.parts])

    def _best_of(self, rivals: Pairing, guess: Reals) -> Pairing:
        """One candidate for each part. All are solved for at once, as the parts of one cage."""
        candidates = rivals.levels[-1]
        guesses = [guess[rivals.cage_vertices], self.mesh.points[rivals.cage_vertices].astype(float)]
        cage = with_rules(self.mesh, rivals, self.scheme)
        problem = points_problem(self.mesh, rivals, self.device)
        usual = problem.solved(cage, guesses, roughly=True)

        owners = np.zeros(len(problem.target), np.int32)  # an unused vertex has no residual, so any owner will do
        owners[rivals.refined_corners] = rivals.owners.repeat(4**rivals.level)

        def mean_squares(solution: Solution) -> Reals:
            residual = self._scale * solution.residual
            squares = np.bincount(owners, np.einsum("ij,ij->i", residual, residual))
            return squares / self.fine.part_vertex_counts[candidates.parts]

        # If the mesh is on a cage's limit surface, then subdividing the dual often comes nearer to it than the cage.
        residuals = mean_squares(usual)
        is_explained = residuals <= (self._scale * problem.rounding.stored) ** 2
        if self.scheme != "bilinear" and not self.fine.has_every_part(candidates.only(is_explained)):
            for on_limit in on_limit_surface(problem, cage, usual.values):
                residuals = np.minimum(residuals, FAR_BETTER**2 * mean_squares(on_limit))
        residuals = self._weighted(candidates, residuals)
        return pairing_of(self.fine, [*rivals.levels[:-1], candidates.only(_ranks(candidates.parts, residuals) == 0)])

    def _weighted(self, candidates: Candidates, residuals: Reals) -> Reals:
        """Mean squared residuals, so changed that in a near tie the one with seams along its edges wins."""
        along_borders = np.bincount(candidates.owners, self._on_borders.take(candidates.corners))
        most = np.zeros(self.fine.part_count)
        np.maximum.at(most, candidates.parts, along_borders)
        return residuals.clip(min=_NO_RESIDUAL) * np.where(along_borders < most[candidates.parts], _CROSSED_BORDERS, 1)

    @cached_property
    def _on_borders(self) -> Mask:
        return on_borders(self.mesh)

    @cached_property
    def _scale(self) -> float:
        return unit_scale(self.mesh.points)

    @cached_property
    def _reversal(self) -> Reversal:
        points = self.mesh.points.astype(float) * self._scale
        return Reversal(layout_of(self.mesh).structure, points, linear=self.scheme == "bilinear")


def _some_corners(candidates: Candidates) -> tuple[Indices, Indices]:
    """Corners to estimate residuals at, and their owners. They are a random choice if there are very many."""
    count = len(candidates.corners)
    if count <= _MOST_EDGES_TRIED:
        return candidates.corners, candidates.owners
    chosen = marked(np.random.default_rng(0).integers(count, size=_MOST_EDGES_TRIED), count)
    expected_counts = np.bincount(candidates.owners) * (_MOST_EDGES_TRIED / count)
    chosen |= (expected_counts < _FEWEST_EDGES_TRIED).take(candidates.owners)
    return candidates.corners[chosen], candidates.owners[chosen]


def _ranks(parts: Indices, residuals: Reals) -> Indices:
    """For each candidate, how many of its part's come before it. In a tie, the one with the lowest vertex is first."""
    order = np.lexsort([residuals, parts])
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(parts[order], parts[order])
    return ranks
