"""The patch table: frozen arrays on a device, which depend on a cage's topology and on none of its values.

top, entries    the quadtrees, which lead from a Ptex face and (u, v) to a record (entries.py)
records         [ regular | single-crease | extraordinary ]. Each patch is matrices times a list of control points
indices         those lists, end to end
matrices        those matrices, which all tables on a device share (matrices.py)
levels          how the control points are made from the cage's data
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import struct
from subdivlab.mesh.arrays import Indices
from subdivlab.refine.sparse import Sparse

# Where a patch lies in its Ptex face, like OpenSubdiv's PatchParam.
PATCH_PARAM = struct(
    "PatchParam",
    face=np.int32,
    origin_u=np.int32,  # in units of the patch's size, which is 2**-depth
    origin_v=np.int32,
    depth=np.uint8,
    is_upside_down=bool,  # for a triangle whose (s, t) run against its face's (u, v)
    kind=np.uint8,  # an EntryKind
    corner=np.uint8,  # at which it has its extraordinary vertex, or from which its crease leaves
)


@cache
def patch_record_type(wide: np.dtype[Any]) -> np.dtype[Any]:
    """One patch, as kernels/limit/polynomials.cl reads it."""
    return struct(
        "PatchRecord",
        param=PATCH_PARAM,
        first_index=np.int32,  # where its control points start, in the table's `indices`
        first_weights=np.int32,  # where its matrices start, in the rows of the table's `matrices`
        state_rows=np.int32,  # in a high-valence sector, the stride from one depth's points to the next; otherwise 0
        basis=np.int16,  # which matrices those are, as matrices.py numbers them
        point_count=np.int16,
        last_sharpness=wide,  # of a single crease, at the last step at which it has any. That is at most 1
    )


class Level(NamedTuple):
    """The control points of one level, which are rows `first` onward of them all.

    Those of level 0 are the cage's data. In any other, each of the `products` makes the next rows from all before them.
    """

    first: int
    rows: int
    products: tuple[Sparse, ...]
    edited: dict[int, Indices]  # for each of this level's value edits, by its number, the rows that it changes


@dataclass(frozen=True, eq=False)
class PatchTable:
    """The patches of one channel of a cage. It depends on where the edits are, but not on their values."""

    runtime: Runtime
    sides: int  # of a patch
    linear: bool
    wide: np.dtype[Any]  # the type of the control points and the matrices

    face_count: int  # of Ptex faces
    regular_count: int
    single_crease_count: int
    extraordinary_count: int

    top_depth: int
    top: cla.Array
    entries: cla.Array
    records: cla.Array
    indices: cla.Array
    matrices: cla.Array

    picks: cl.Buffer | None  # the data's row for each control point of level 0, if some rows serve several
    levels: tuple[Level, ...]
    # Empty, or the matrices that make the first state of the high-valence sectors, and each later one from the last.
    high_valence_steps: tuple[Sparse, ...]
    high_valence_patches: Indices  # their records

    @property
    def patch_count(self) -> int:
        return self.regular_count + self.single_crease_count + self.extraordinary_count

    @property
    def point_count(self) -> int:
        """The control points of all levels. The states of the high-valence sectors follow them."""
        return self.levels[-1].first + self.levels[-1].rows

    @property
    def state_rows(self) -> int:
        """The rows in each of those states."""
        return len(self.high_valence_steps[0].rows) if self.high_valence_steps else 0
