"""Damped Gauss-Newton steps of a fit (kernels/fit/springs.cl and vertices.cl).

Let W take a movement of the cage to that of the places where the springs are, and let S be how those resist. With the
graph Laplacian K of the cage's edges, a step x solves

    (Wᵀ S W  +  stiffness · K  +  damping · D) x  =  Wᵀ forces  −  recoil · K movement

The movement is that of the cage so far. The recoil is that part of the stiffness which pulls it back, and the rest only
keeps the step smooth. A point's spring resists only along the normal, so the surface can slide. D keeps that sliding
short while the points are far, and vanishes as they come near.

No matrix is formed. Wᵀ is the transposed evaluation (limit/transposed.py), and the product with Wᵀ S W is that with one
kernel changed. The preconditioner has a 3 × 3 block for each vertex, from the sums of that matrix's rows. While the
cage is stiff its steps are smooth, and for those the sums serve as the matrix itself, at a small part of the cost.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import Launcher
from subdivlab.compute.rows import Rows, new_rows
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import c_type
from subdivlab.fit.edges import Edges
from subdivlab.fit.levels import Levels
from subdivlab.fit.pairs import Pairs
from subdivlab.fit.solver import ConjugateGradients
from subdivlab.limit.bases.regular import COEFFICIENTS
from subdivlab.limit.segments import Segments
from subdivlab.limit.surface import LimitSurface, geometry_of, topology_of
from subdivlab.limit.transposed import TransposedEvaluation
from subdivlab.mesh.arrays import Mask

# Conjugate gradients stop early, since the next step makes up for what they leave.
_MOST_ROUNDS = 80
_RESIDUAL_SHARE = 0.02
_LUMPED_FROM = 1  # the stiffness, in units of the points' weight for each edge

_SYMMETRIC_ENTRIES = 6  # of a 3 × 3 matrix


class Load(IntEnum):
    """The rows of three numbers that each spring passes to the vertices."""

    FORCE = 0
    DIAGONAL = 1  # of its matrix
    MIXED = 2  # the rest of that
    WEIGHT_AND_TENSION = 3


class Outcome(NamedTuple):
    """What is known after a step."""

    roughness: float  # of the movement: the weighted sum, over the edges, of the squared difference of their ends'
    freedom: float  # about how many degrees of freedom the points have decided
    saving: float  # of energy, as the step foresaw it


class Newton:
    """A cage that moves step by step. Its `points`, and their `movement` so far, are device arrays."""

    def __init__(self, surface: LimitSurface, edges: Edges, is_free: Mask) -> None:
        self._topology = topology_of(surface)
        self._runtime = runtime = self._topology.runtime
        self._real = geometry_of(surface).polynomials.dtype
        self._levels = Levels(self._topology, self._real)
        self._wide = self._levels.table.wide
        self._edges = edges
        self._vertex_count = len(is_free)
        self._is_free = runtime.memory.pooled_copy(is_free)
        self._solver = ConjugateGradients(runtime, self._vertex_count)

        self._first_points = runtime.array(surface.cage.points.astype(self._real))
        self.points = self._first_points
        self.movement = runtime.array(np.zeros((self._vertex_count, 3), self._wide))
        self._couplings = self._wide_buffer(2 * edges.edge_count)
        self._ridges = self._wide_buffer(self._vertex_count)
        self._right_side = self._wide_buffer(3 * self._vertex_count)
        self._blocks = self._wide_buffer(_SYMMETRIC_ENTRIES * self._vertex_count)

    def step(self, pairs: Pairs, stiffness: float, recoil: float, damping: float) -> Outcome:
        """Move the cage toward where some springs would be at rest."""
        transposed = TransposedEvaluation(self._topology, pairs.places, self._real)
        loads = self._loads(pairs, transposed)
        self._vertex_kernel("assemble").run(
            self._vertex_count,
            **self._edges.arguments,
            edge_weights=self._edges.weights,
            edge_lengths=self._edges.lengths,
            is_free=self._is_free,
            loads=loads,
            movement=self.movement.base_data,
            stiffness=stiffness,
            recoil=recoil,
            damping=damping,
            couplings=self._couplings,
            ridges=self._ridges,
            right_side=self._right_side,
            blocks=self._blocks,
        )
        is_stiff = stiffness * self._edges.edge_count > _LUMPED_FROM * pairs.misfit.weight
        springs_times = None if is_stiff else self._springs_matrix(pairs, transposed)
        multiply = partial(self._multiply, loads, springs_times)
        self._solver.solve(multiply, self._right_side, self._blocks, share=_RESIDUAL_SHARE, most_rounds=_MOST_ROUNDS)
        return self._take_step(loads, stiffness)

    def _loads(self, pairs: Pairs, transposed: TransposedEvaluation) -> cl.Buffer:
        """A frame for each `Load`, with a row for each vertex."""
        count = pairs.places.sample_count
        at_springs = self._runtime.empty((len(Load), count, 3), self._real)
        self._spring_kernel("list_loads").run(
            count, pair_count=count, springs=pairs.springs, loads=at_springs.base_data
        )
        on_vertices: Any = transposed({"points": at_springs})
        return on_vertices.base_data

    def _springs_matrix(self, pairs: Pairs, transposed: TransposedEvaluation) -> Callable[[Rows], Rows]:
        """The function that enqueues the product of Wᵀ S W with a vector."""
        segments = transposed.segments
        assert segments is not None
        count = segments.sample_count
        sorted_pairs = {
            "sorted_places": self._runtime.memory.buffer(count * 2 * self._real.itemsize),
            "sorted_axes": self._runtime.memory.buffer(count * 4 * self._real.itemsize),
        }
        self._spring_kernel("sort_pairs").run(
            count, pair_count=count, order=segments.order, places=segments.places, springs=pairs.springs, **sorted_pairs
        )
        return partial(self._springs_times, segments, sorted_pairs)

    def _springs_times(self, segments: Segments, sorted_pairs: dict[str, cl.Buffer], vector: Rows) -> Rows:
        table = self._levels.table
        control_points = self._levels.to_control_points(vector)
        sums = new_rows(self._runtime, self._real, 1, segments.segment_count * COEFFICIENTS, 3)
        self._spring_kernel("resist_movement").run(
            segments.segment_count,
            records=table.records.base_data,
            indices=table.indices.base_data,
            matrices=table.matrices.base_data,
            points=control_points.buffer,
            segments=segments.segments,
            segment_count=segments.segment_count,
            **sorted_pairs,
            sums=sums.buffer,
        )
        forces = self._levels.backward.to_control_points(segments, sums)
        return self._levels.to_vertices(forces, self._vertex_count)

    def _multiply(
        self, loads: cl.Buffer, springs_times: Callable[[Rows], Rows] | None, vector: Rows, product: Rows
    ) -> None:
        of_springs = springs_times(vector) if springs_times else None
        self._vertex_kernel("add_couplings").run(
            self._vertex_count,
            **self._edges.arguments,
            couplings=self._couplings,
            ridges=self._ridges,
            direction=vector.buffer,
            of_springs=of_springs.buffer if of_springs else None,
            loads=loads,
            product=product.buffer,
        )

    def _take_step(self, loads: cl.Buffer, stiffness: float) -> Outcome:
        runtime = self._runtime
        movement = runtime.empty(self.movement.shape, self._wide)
        self.points = runtime.empty(self.points.shape, self._real)
        tallies = runtime.empty((self._vertex_count + 1, 4), self._wide)
        self._vertex_kernel("take_step").run(
            self._vertex_count,
            **self._edges.arguments,
            edge_weights=self._edges.weights,
            is_free=self._is_free,
            loads=loads,
            stiffness=stiffness,
            right_side=self._right_side,
            step=self._solver.solution.buffer,
            movement=self.movement.base_data,
            first_points=self._first_points.base_data,
            new_movement=movement.base_data,
            points=self.points.base_data,
            tallies=tallies.base_data,
        )
        self.movement = movement
        scan(runtime, tallies)
        roughness, freedom, saving, _ = total_of(runtime, tallies).tolist()
        return Outcome(roughness, freedom, saving)

    def _wide_buffer(self, count: int) -> cl.Buffer:
        return self._runtime.memory.buffer(count * self._wide.itemsize)

    def _vertex_kernel(self, name: str) -> Launcher:
        return self._runtime.kernel("fit/vertices.cl", name, REAL=c_type(self._real), WIDE=c_type(self._wide))

    def _spring_kernel(self, name: str) -> Launcher:
        types = {"REAL": c_type(self._real), "WIDE": c_type(self._wide)}
        group = self._runtime.tuning.store_group
        return self._runtime.kernel("fit/springs.cl", name, group, **types, WIDTH=3, SIDES=self._levels.table.sides)
