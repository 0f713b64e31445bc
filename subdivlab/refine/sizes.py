"""Refusing a level that cannot fit, before anything is allocated."""

from subdivlab.compute.device import Device
from subdivlab.errors import TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.structure import Structure
from subdivlab.text import size_in_bytes

_DEEPEST = 64  # past which sizes are not even worked out


def check_fits(device: Device, structure: Structure, level: int, row_sizes: list[int]) -> None:
    """Raise TooLargeError unless `level` fits, with its faces and arrays of `row_sizes` bytes for each vertex."""

    def needs(level: int) -> tuple[int, int, int, str | None]:
        vertices, faces, corners = refined_counts(structure.topology.counts, structure.rules.triangles, level)
        arrays = [4 * corners, *(vertices * size for size in row_sizes)]
        peak = sum(arrays) + max(arrays[1:]) // 3  # the levels before the last are a third as large, in all
        obstacle = None
        if max(vertices, corners) > LARGEST_INDEX:
            obstacle = "32-bit indices can number"
        elif max(arrays) > device.limits.largest_buffer:
            obstacle = f"{device.label} holds in buffers of {size_in_bytes(device.limits.largest_buffer)}"
        elif peak > device.limits.memory:
            obstacle = f"the {size_in_bytes(device.limits.memory)} of {device.label}"
        return vertices, faces, sum(arrays), obstacle

    vertices, faces, total, obstacle = needs(min(level, _DEEPEST))
    if obstacle:
        largest = next(fewer for fewer in range(_DEEPEST + 1) if needs(fewer)[3]) - 1
        size = f"{vertices:,} vertices and {faces:,} faces, {size_in_bytes(total)} in all"
        raise TooLargeError(
            f"Level {level} has {size if level <= _DEEPEST else 'over 10**38 faces'}: more than {obstacle}. "
            + (f"The largest level that fits is {largest}." if largest >= 0 else "No level fits.")
        )
