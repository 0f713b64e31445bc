"""Keeping patch tables with the topology, so that all cages that share it share them too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from subdivlab.caching import memoized
from subdivlab.compute.runtime import Runtime
from subdivlab.limit.table.builder import build_table
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.edits.hierarchy import LocatedEdits
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure

# For one structure. Moving an edit again and again must not fill the memory with the tables of its earlier places.
_MOST_TABLES = 4
# Building takes as much memory again as the table. The pool keeps that for the next build, unless it is this much.
_MOST_PATCHES_TO_KEEP_PARTS = 2**19


def kept_table(
    runtime: Runtime, ptex: Ptex, channel: Channel, located: LocatedEdits, edits: Sequence[Edit]
) -> PatchTable:
    """`build_table`, unless it was called lately for the same structure, and for edits in the same places."""
    tables = _tables_on(channel.structure, runtime)
    has_structural_edits = located.sharpenings or located.hidings
    value_places = tuple((edit.level, edit.vertices.tobytes()) for edit in edits)
    key = (ptex.count, located if has_structural_edits else None, value_places)
    table = tables.pop(key, None) or _new_table(runtime, ptex, channel, located, edits)
    tables[key] = table  # at the end, as the latest
    for earlier in list(tables)[:-_MOST_TABLES]:
        tables.pop(earlier, None)
    return table


def _new_table(
    runtime: Runtime, ptex: Ptex, channel: Channel, located: LocatedEdits, edits: Sequence[Edit]
) -> PatchTable:
    table = build_table(runtime, ptex, channel, located, edits)
    if table.patch_count > _MOST_PATCHES_TO_KEEP_PARTS and runtime.tuning.shares_host_memory:
        runtime.synchronize()
        runtime.memory.release()
    return table


@memoized
def _tables_on(structure: Structure, runtime: Runtime) -> dict[Any, PatchTable]:
    return {}
