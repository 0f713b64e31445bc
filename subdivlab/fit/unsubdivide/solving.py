"""A cage's values by least squares, and the edit that makes up the difference."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator, cg

from subdivlab.compute.device import Device
from subdivlab.fit.unsubdivide.rounding import Rounding
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner


class _Effort(NamedTuple):
    """When solving stops."""

    tolerance: float  # the gradient, as a share of the largest that the residual could have
    rounds: tuple[int, ...]  # the most iterations in each
    past_rounding: bool  # whether it goes on once the values explain the mesh


_FULLY = _Effort(1e-9, rounds=(1000,) * 4, past_rounding=True)
_WELL = _Effort(1e-5, rounds=(4, *(100,) * 8), past_rounding=False)  # the first is enough for an export's rounding
_ROUGHLY = _Effort(1e-2, rounds=(12,), past_rounding=False)  # enough to compare cages
_MOST_ROWS_SOLVED_FULLY = 100_000

FAR_BETTER = 10  # Other rules than the mesh's own must leave a residual that is so many times smaller.


@dataclass(frozen=True, eq=False)
class Solution:
    """Flat float64 `values` for the points or for an attribute of `cage`, and their residual at the mesh's level."""

    cage: Mesh
    values: Reals
    residual: Reals
    on_limit: bool = False  # whether the residual is from the limit surface, and not from the subdivided cage

    @cached_property
    def largest(self) -> float:
        return float(max(self.residual.max(), -self.residual.min()))

    @cached_property
    def norm(self) -> float:
        return float(linalg.norm(self.residual.ravel(), check_finite=False))  # whose squares do not overflow


@dataclass(frozen=True, eq=False)
class Problem:
    """The (rows, width) float64 `target` that the points or an attribute should have at a level."""

    target: Reals
    attribute: str | None
    level: int
    rounding: Rounding
    device: Device

    def tried(self, cage: Mesh, values: Reals) -> Solution:
        """Some values, as they are."""
        return self._tried(Refiner(cage, self.level, device=self.device), values)

    def solved(self, cage: Mesh, guesses: Sequence[Reals], *, roughly: bool = False) -> Solution:
        """The values with the least residual. Where that does not decide them, they are as in the best guess.

        Conjugate gradients solve the normal equations, with the refiner for the matrix. Each round starts from the
        true residual, so a mesh that a cage explains is met to rounding, and one with detail is soon done.
        """
        refiner = Refiner(cage, self.level, device=self.device)
        solution = min((self._tried(refiner, guess) for guess in guesses), key=lambda each: each.norm)
        shape = solution.values.shape

        def normal_matrix(flat: Reals) -> Reals:
            refined = refiner(self.device.array(flat.reshape(shape)), attribute=self.attribute)
            return self.device.read(refiner.transposed(refined, attribute=self.attribute)).ravel()

        matrix = LinearOperator((solution.values.size,) * 2, normal_matrix, dtype=float)
        effort = self._effort(roughly)
        small_gradient = effort.tolerance * 2**self.level  # for a residual whose norm is 1
        small_residual = self.rounding.solved if effort.past_rounding else self.rounding.stored
        for iterations in effort.rounds:
            if solution.largest <= small_residual:
                break
            gradient = refiner.transposed(solution.residual / solution.norm, attribute=self.attribute).ravel()
            if np.linalg.norm(gradient) <= 2 * small_gradient:
                break
            step, _ = cg(matrix, gradient.astype(float), rtol=0, atol=small_gradient, maxiter=iterations)
            improved = self._tried(refiner, solution.values + solution.norm * step.reshape(shape))
            if not improved.norm < solution.norm:  # rounding has taken over
                break
            solution = improved
        return solution

    def explained_by(self, solution: Solution) -> bool:
        """Whether no more than rounding is left."""
        return solution.largest <= self.rounding.stored

    def likeliest(self, usual: Solution, others: Iterable[Solution]) -> Solution:
        """The solution under the mesh's own rules, unless one under others is far better. `others` may be lazy."""
        best = usual
        remaining: Iterator[Solution] = iter(others)
        while not self.explained_by(best) and (other := next(remaining, None)):
            if other.norm < min(best.norm, usual.norm / FAR_BETTER):
                best = other
        return best

    def edits(self, solution: Solution) -> list[Edit]:
        """What takes the subdivided cage to the target, if that is more than rounding."""
        if self.explained_by(solution):
            return []
        rows = np.flatnonzero((np.abs(solution.residual) > self.rounding.computed).any(axis=1))
        return [Edit(self.level, rows, solution.residual[rows], attribute=self.attribute)]

    def _tried(self, refiner: Refiner, values: Reals) -> Solution:
        return Solution(refiner.cage, values, self.target - refiner(values, attribute=self.attribute))

    def _effort(self, roughly: bool) -> _Effort:
        if len(self.target) <= _MOST_ROWS_SOLVED_FULLY:
            return _FULLY if self.device.real(np.dtype(float)) == np.float64 else _WELL
        return _ROUGHLY if roughly else _WELL
