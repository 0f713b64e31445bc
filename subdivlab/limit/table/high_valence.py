"""Completing the patches of high-valence sectors (kernels/limit/table/high_valence.cl).

They are rare. So the kernels only gather their control points, and bases/high_valence.py makes their matrices.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import read
from subdivlab.limit.bases.high_valence import HighValenceSectors, high_valence_sectors
from subdivlab.limit.bases.sectors import OUTER, Sector
from subdivlab.limit.table.parts import FAN, Part, uploaded
from subdivlab.mesh.arrays import Indices
from subdivlab.refine.sparse import Sparse
from subdivlab.refine.stencils import uploaded_matrix

_FILE = "high_valence.cl"


class HighValencePatches(NamedTuple):
    """Sectors of one kind in one part, and the records of their patches."""

    sectors: HighValenceSectors
    records: Indices


def find_sectors(
    part: Part, faces: Indices, patch_counts: cl.Buffer, first_record: int
) -> Iterator[HighValencePatches]:
    """Those of some `faces`, which are high-valence patches. The part's extraordinary patches start at a record."""
    runtime = part.runtime
    count = len(faces)
    if count == 0:
        return
    corner_count = part.corner_count
    all_fans = runtime.memory.buffer(corner_count * FAN.itemsize)
    part.kernel("share_fans", _FILE).run(corner_count, **part.arguments, corner_count=corner_count, fans=all_fans)

    described = {
        "own_fans": runtime.empty(count, FAN),
        "vertex_rules": runtime.empty(count, np.int32),
        "numbers": runtime.empty(count, np.int32),
        "outer": runtime.empty((count, len(OUTER[part.sides])), np.int32),
    }
    part.kernel("describe_patches", _FILE).run(
        count,
        **part.arguments,
        params=part.params,
        patch_counts=patch_counts,
        fans=all_fans,
        chosen=uploaded(runtime, faces, np.int32),
        chosen_count=count,
        **{name: array.base_data for name, array in described.items()},
    )
    fans, rules, numbers, outer = (read(runtime, array) for array in described.values())

    kinds, kind_of_patch = np.unique(np.stack([fans["faces"], fans["shape"], rules], 1), axis=0, return_inverse=True)
    for number, kind in enumerate(kinds.tolist()):
        sector = Sector(part.sides, *kind)
        members = np.flatnonzero(kind_of_patch == number)
        _, one_of_each, owners = np.unique(fans["first"][members], return_index=True, return_inverse=True)
        rings = runtime.empty((len(one_of_each), sector.ring_size), np.int32)
        part.kernel("gather_rings", _FILE).run(
            len(rings),
            **part.arguments,
            fans=uploaded(runtime, fans[members[one_of_each]]),
            sector_count=len(rings),
            size=sector.ring_size,
            rings=rings.base_data,
        )
        sectors = high_valence_sectors(sector, read(runtime, rings), owners, fans["position"][members], outer[members])
        yield HighValencePatches(sectors, first_record + numbers[members])


def complete_patches(
    part: Part, found: Sequence[HighValencePatches], point_count: int, records: cla.Array, indices: cla.Array
) -> tuple[Sparse, Sparse]:
    """List the patches' rows of the state that follows `point_count` control points. Returns the two steps."""
    from scipy import sparse

    runtime = part.runtime
    lists = []
    state_rows = 0
    for sectors, _ in found:
        lists.append(sectors.columns + point_count + state_rows)
        state_rows += sectors.step.shape[0]
        sectors.start.resize(sectors.start.shape[0], point_count)
    numbers = np.concatenate([each.records for each in found])
    part.kernel("complete_patches", _FILE).run(
        len(numbers),
        numbers=uploaded(runtime, numbers, np.int32),
        lists=uploaded(runtime, np.concatenate(lists), np.int32),
        patch_count=len(numbers),
        state_rows=state_rows,
        records=records.base_data,
        indices=indices.base_data,
    )
    start = sparse.vstack([each.sectors.start for each in found])
    step = sparse.block_diag([each.sectors.step for each in found], "csr")
    return uploaded_matrix(runtime, step @ start), uploaded_matrix(runtime, step)
