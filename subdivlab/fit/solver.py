"""Conjugate gradients on a device (kernels/fit/solver.cl), for unknowns that are a vector at each vertex."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyopencl as cl

from subdivlab.compute.dispatch import Count, dispatch_size
from subdivlab.compute.launches import Launcher, Recording
from subdivlab.compute.rows import Rows, new_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import c_type
from subdivlab.limit.table.parts import wide_type

_KERNELS = ("start_solving", "choose_direction", "measure_curvature", "go_along")
_MOST_GROUPS = 512  # since each adds up a number from every other
_LEAST_RUN = 16_384  # of rows, for which it pays to wake another core of a CPU
_ROUNDS_BETWEEN_LOOKS = 5  # at the residual, each of which waits for the device


class ConjugateGradients:
    """Solves systems with so many rows of three wide numbers. Each `solution` takes the place of the one before."""

    def __init__(self, runtime: Runtime, rows: int) -> None:
        wide = wide_type(runtime)
        self.solution = new_rows(runtime, wide, 1, rows, 3)
        self._runtime = runtime
        self._direction = new_rows(runtime, wide, 1, rows, 3)
        self._product = new_rows(runtime, wide, 1, rows, 3)
        self._kernels = _kernels(runtime)

        group = self._kernels["go_along"].group
        self._items = min(dispatch_size(runtime, group, rows, Count(rows), _LEAST_RUN), _MOST_GROUPS * group)
        self._square_parts = np.empty(self._items // group, wide)
        self._arguments = {
            "rows": rows,
            "solution": self.solution.buffer,
            "direction": self._direction.buffer,
            "product": self._product.buffer,
            "residual": new_rows(runtime, wide, 1, rows, 3).buffer,
            "square_parts": runtime.memory.buffer(self._square_parts.nbytes),
            "curvature_parts": runtime.memory.buffer(self._square_parts.nbytes),
            "earlier_square": runtime.memory.buffer(wide.itemsize),
        }

    def solve(
        self,
        multiply: Callable[[Rows, Rows], None],
        right_side: cl.Buffer,
        blocks: cl.Buffer | None,
        *,
        share: float,
        most_rounds: int,
    ) -> None:
        """Start from zero, and go on until the residual has fallen to a `share` of what it was.

        `multiply(vector, product)` enqueues the product with a symmetric matrix that has no negative eigenvalue. It is
        called once, and its launches are replayed. `blocks` is the preconditioner, as in kernels/fit/vectors.cl. A
        row whose block is zero stays zero.
        """
        self._arguments |= {"right_side": right_side, "blocks": blocks}
        self._run("start_solving")
        small_enough = np.array([share**2 * self._square()], self._square_parts.dtype)
        if not small_enough[0] > 0:
            return
        self._arguments["small_enough"] = self._runtime.memory.upload(small_enough)
        with Recording(self._runtime.stream) as one_round:
            self._run("choose_direction")
            multiply(self._direction, self._product)
            self._run("measure_curvature")
            self._run("go_along")
        for rounds in range(1, most_rounds):
            if rounds % _ROUNDS_BETWEEN_LOOKS == 0 and not self._square() > small_enough[0]:
                return
            one_round.replay()

    def _square(self) -> float:
        """The squared length of the residual, as the preconditioner measures it."""
        self._runtime.memory.read(self._square_parts, self._arguments["square_parts"])
        return float(self._square_parts.sum())

    def _run(self, name: str) -> None:
        kernel = self._kernels[name]
        kernel.run(self._items, **{parameter: self._arguments[parameter] for parameter in kernel.parameters})


def _kernels(runtime: Runtime) -> dict[str, Launcher]:
    """All of them, with work-groups of one size."""
    wide = c_type(wide_type(runtime))
    group = runtime.tuning.dispatch_group
    while True:
        kernels = {name: runtime.kernel("fit/solver.cl", name, group, WIDE=wide) for name in _KERNELS}
        groups = {kernel.group for kernel in kernels.values()}
        if len(groups) == 1:
            return kernels
        group = min(groups)
