"""Building the patch table on its device, by feature-adaptive refinement (Nießner et al. 2012).

Level by level, a kernel finds the faces that are patches, and the others are refined with the little that they need of
their neighbours. When none is left, the table's size is known, and each level writes its share. The kernels are in
kernels/limit/table/.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.runtime import Runtime
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import pack, struct
from subdivlab.limit.bases.regular import SLOTS
from subdivlab.limit.table import high_valence
from subdivlab.limit.table.edited import EditedPart, TableEdits
from subdivlab.limit.table.matrices import Basis, is_high_valence, library_of
from subdivlab.limit.table.parts import Children, Part, uploaded, whole_cage, wide_type
from subdivlab.limit.table.patches import Level, PatchTable, patch_record_type
from subdivlab.limit.table.sizes import TableSize
from subdivlab.mesh.edits.hierarchy import LocatedEdits
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.seams import Channel
from subdivlab.refine.sparse import Sparse

# The flat copy of the quadtrees' top stays small enough for a cache.
_DEEPEST_TOP = 3
_MOST_TOP_ENTRIES = 2**18
_BASIS_TYPE = np.dtype(np.int16)

# Where one part's share of the table starts.
PART_PLACES = struct(
    "PartPlaces",
    first_regular=np.int32,  # among the records
    first_single_crease=np.int32,
    first_extraordinary=np.int32,
    first_listed_point=np.int32,  # of its extraordinary patches, among the indices
    first_slot=np.int32,  # of its faces, among the entries
    first_child_slot=np.int32,  # of the next part's faces
)


class _Classified(NamedTuple):
    """A part whose faces are known to be patches of some basis, or not."""

    part: Part
    bases: cl.Buffer
    # A prefix sum over the faces: of the three kinds of patch, and of the extraordinary ones' control points.
    patch_counts: cla.Array
    children: Children | None


def build_table(
    runtime: Runtime, ptex: Ptex, channel: Channel, located: LocatedEdits, edits: Sequence[Edit]
) -> PatchTable:
    """The table for one channel of a cage, with the cage's structural edits and the channel's value edits."""
    table_edits = TableEdits(channel.structure, located, edits)
    used_bases = uploaded(runtime, np.zeros(Basis.BASIS_COUNT, bool))
    size = TableSize(runtime, ptex)
    size.add_cage(channel.structure.topology.counts)
    if not located.sharpenings and not located.hidings:
        size.foresee_creases(channel.structure)

    classified: list[_Classified] = []
    levels: list[Level] = []
    part = whole_cage(runtime, table_edits.cage, ptex)
    products: tuple[Sparse, ...] = ()
    while True:
        edited = table_edits.applied_to(part, len(levels))
        part = edited.part
        levels.append(Level(part.first_point, part.vertex_count, products, edited.edited))
        bases, patch_counts = _classify(edited, used_bases)
        children = part.count_children()
        classified.append(_Classified(part, bases, patch_counts, children))
        if children is None:
            return _write_table(ptex, channel, classified, tuple(levels), used_bases, size)
        size.add_level(children)
        part, products = part.refined(children)


def _classify(edited: EditedPart, used_bases: cl.Buffer) -> tuple[cl.Buffer, cla.Array]:
    """The `bases` and the `patch_counts` of a part."""
    part = edited.part
    runtime = part.runtime
    bases = runtime.memory.buffer(part.face_count * _BASIS_TYPE.itemsize)
    patch_counts = runtime.empty((part.face_count + 1, 4), np.int32)
    part.kernel("classify_faces").run(
        part.face_count,
        **part.arguments,
        marks=None if edited.marks is None else uploaded(runtime, edited.marks),
        params=part.params,
        bases=bases,
        patch_counts=patch_counts.base_data,
        wanted=part.wanted,
        used=used_bases,
    )
    scan(runtime, patch_counts)
    return bases, patch_counts


def _write_table(
    ptex: Ptex,
    channel: Channel,
    classified: list[_Classified],
    levels: tuple[Level, ...],
    used_bases: cl.Buffer,
    size: TableSize,
) -> PatchTable:
    cage = classified[0].part
    runtime = cage.runtime
    linear = channel.structure.linear
    counts = np.array([total_of(runtime, each.patch_counts) for each in classified], np.int64)
    regular_count, single_crease_count, extraordinary_count, listed_points = counts.sum(axis=0).tolist()
    first_extraordinary = regular_count + single_crease_count
    first_listed_point = first_extraordinary * (ptex.size if linear else len(SLOTS[ptex.size]))
    size.add_patches(first_extraordinary + extraordinary_count, first_listed_point + listed_points)

    # Each part's share of each kind follows that of the parts before it. The faces of the cage have the first slots.
    firsts = (counts.cumsum(axis=0) - counts + [0, regular_count, first_extraordinary, first_listed_point]).tolist()
    slots = np.cumsum([0, ptex.count, *(each.part.face_count for each in classified[1:])]).tolist()
    bases = np.flatnonzero(cage.read(used_bases, Basis.BASIS_COUNT, bool))
    matrices = library_of(runtime, ptex.size).having(bases)
    entries = runtime.empty(slots[-1], np.uint32)
    records = runtime.empty(first_extraordinary + extraordinary_count, patch_record_type(wide_type(runtime)))
    indices = runtime.empty(first_listed_point + listed_points, np.int32)

    has_high_valence = is_high_valence(bases).any()
    sectors: list[high_valence.HighValencePatches] = []
    for level, (part, part_bases, patch_counts, children) in enumerate(classified):
        places = dict(zip(PART_PLACES.names or (), [*firsts[level], slots[level], slots[level + 1]], strict=True))
        part.kernel("write_patches").run(
            part.face_count,
            **part.arguments,
            params=part.params,
            bases=part_bases,
            patch_counts=patch_counts.base_data,
            child_places=children.places.base_data if children else None,
            places=pack(PART_PLACES, **places),
            first_rows=matrices.first_rows.base_data,
            entries=entries.base_data,
            records=records.base_data,
            indices=indices.base_data,
        )
        if has_high_valence:
            faces = np.flatnonzero(is_high_valence(part.read(part_bases, part.face_count, _BASIS_TYPE)))
            size.foresee_states(len(faces), ptex.size)
            sectors += high_valence.find_sectors(part, faces, patch_counts.base_data, places["first_extraordinary"])

    high_valence_steps: tuple[Sparse, ...] = ()
    if sectors:
        size.add_states(sum(each.sectors.step.shape[0] for each in sectors))
        point_count = levels[-1].first + levels[-1].rows
        high_valence_steps = high_valence.complete_patches(cage, sectors, point_count, records, indices)
    top_depth, top = _flat_top(cage, ptex, entries, len(levels) - 1)
    return PatchTable(
        runtime=runtime,
        sides=ptex.size,
        linear=linear,
        wide=wide_type(runtime),
        face_count=ptex.count,
        regular_count=regular_count,
        single_crease_count=single_crease_count,
        extraordinary_count=extraordinary_count,
        top_depth=top_depth,
        top=top,
        entries=entries,
        records=records,
        indices=indices,
        matrices=matrices.weights,
        picks=None if channel.picks is None else uploaded(runtime, channel.picks, np.int32),
        levels=levels,
        high_valence_steps=high_valence_steps,
        high_valence_patches=np.concatenate([np.empty(0, int), *(each.records for each in sectors)]),
    )


def _flat_top(cage: Part, ptex: Ptex, entries: cla.Array, deepest_level: int) -> tuple[int, cla.Array]:
    """A depth, and for each Ptex face the entries of all its cells at that depth (kernels/limit/quadtree.cl)."""
    depth = 0
    while depth < min(deepest_level, _DEEPEST_TOP) and ptex.count * 4 ** (depth + 1) <= _MOST_TOP_ENTRIES:
        depth += 1
    cells_in_square = 2 if ptex.size == 3 else 1
    top = cage.runtime.empty(ptex.count * 4**depth * cells_in_square, np.uint32)
    flatten = cage.kernel("flatten_top")
    flatten.run(top.size, entries=entries.base_data, depth=depth, cell_count=top.size, top=top.base_data)
    return depth, top
