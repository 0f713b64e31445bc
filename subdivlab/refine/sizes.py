"""Refusing a level that cannot fit, before anything is allocated."""

from typing import NamedTuple

from subdivlab.compute.runtime import Runtime
from subdivlab.errors import TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.structure import Structure
from subdivlab.text import size_in_bytes

_DEEPEST = 64  # past which sizes are not even worked out
_INDEX_BYTES = 4


class _Needs(NamedTuple):
    vertices: int
    faces: int
    bytes: int
    obstacle: str | None  # completes "more than ...", if the level does not fit


def check_fits(runtime: Runtime, structure: Structure, level: int, row_sizes: list[int]) -> None:
    """Raise TooLargeError unless `level` fits, with its faces and arrays of `row_sizes` bytes for each vertex."""
    needs = _needs(runtime, structure, min(level, _DEEPEST), row_sizes)
    if not needs.obstacle:
        return
    size = f"{needs.vertices:,} vertices and {needs.faces:,} faces, {size_in_bytes(needs.bytes)} in all"
    if level > _DEEPEST:
        size = "over 10**38 faces"
    fitting = [
        lower for lower in range(min(level, _DEEPEST)) if not _needs(runtime, structure, lower, row_sizes).obstacle
    ]
    advice = f"The largest level that fits is {fitting[-1]}." if fitting else "No level fits."
    raise TooLargeError(f"Level {level} has {size}: more than {needs.obstacle}. {advice}")


def _needs(runtime: Runtime, structure: Structure, level: int, row_sizes: list[int]) -> _Needs:
    limits = runtime.limits
    vertices, faces, corners = refined_counts(structure.topology.counts, structure.rules.triangles, level)
    data_bytes = [vertices * size for size in row_sizes]
    array_bytes = [_INDEX_BYTES * corners, *data_bytes]
    scratch_bytes = max(data_bytes) // 3  # the levels before the last are a third as large, in all
    obstacle = None
    if max(vertices, corners) > LARGEST_INDEX:
        obstacle = "32-bit indices can number"
    elif max(array_bytes) > limits.largest_buffer:
        obstacle = f"{runtime.label} holds in buffers of {size_in_bytes(limits.largest_buffer)}"
    elif sum(array_bytes) + scratch_bytes > limits.memory:
        obstacle = f"the {size_in_bytes(limits.memory)} of {runtime.label}"
    return _Needs(vertices, faces, sum(array_bytes), obstacle)
