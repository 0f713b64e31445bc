"""How a movement of the cage moves the control points of its patches, and the transpose of that."""

from __future__ import annotations

import numpy as np

from subdivlab.compute.rows import Rows
from subdivlab.limit.control_points import control_points
from subdivlab.limit.evaluate import POINT_WIDTH
from subdivlab.limit.topology import LimitTopology
from subdivlab.limit.transposed import BackwardSteps, edits_that_set


class Levels:
    """The linear map through the levels of a patch table. Its vectors are packed rows of three wide numbers."""

    def __init__(self, topology: LimitTopology, real: np.dtype[np.floating]) -> None:
        self.table = topology.table(None)
        self.backward = BackwardSteps(self.table, real, 1, POINT_WIDTH)
        self._set_edits = edits_that_set(topology, None, POINT_WIDTH)
        # What an edit sets does not move, and what it adds is no part of a movement.
        self._edits = [
            edit.replace(values=np.zeros_like(edit.values)) if edit.op == "set" else None
            for edit in topology.cage.value_edits(None)
        ]
        makes_points = len(self.table.levels) > 1 or bool(self.table.high_valence_steps)
        self.is_identity = not makes_points and self.table.picks is None and not any(self._edits)

    def to_control_points(self, movement: Rows) -> Rows:
        """The result may be `movement` itself."""
        if self.is_identity:
            return movement
        return control_points(self.table, movement, self._edits, with_high_valence=True)

    def to_vertices(self, forces: Rows, vertex_count: int) -> Rows:
        """From forces on the control points, which this overwrites, to those on the vertices."""
        self.backward.to_level_0(forces, self._set_edits)
        return self.backward.to_rows(forces, vertex_count)
