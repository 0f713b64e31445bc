"""RenderMan paths: a cage face, then one child number for each level. They name parts without any numbering."""

from collections.abc import Sequence

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.structure import Structure


def check_reach(structure: Structure, level: int, most_corners: int = LARGEST_INDEX) -> None:
    """Refuse an edit at a level that is too large to number."""
    deepest = 0
    while refined_counts(structure.topology.counts, structure.rules.triangles, deepest + 1)[2] <= most_corners:
        deepest += 1
    if level > deepest:
        raise MeshError(
            f"An edit is at level {level}, but on this cage such an edit can be at level {deepest} at most."
        )


def faces_at(layout: Layout, paths: Sequence[Sequence[int]]) -> Indices:
    """The refined faces, counting hidden ones, that paths of equal length lead to."""
    steps = np.array(paths, np.int64)
    return _descend(layout, steps, steps)


def corners_at(layout: Layout, paths: Sequence[Sequence[int]]) -> Indices:
    """The corners of the refined faces that paths of equal length lead to. Each path ends in a corner's number."""
    steps, polygons = np.array(paths, np.int64), layout.structure.surface.polygons
    faces = _descend(layout, steps[:, :-1], steps)
    size = layout.rules.face_size if steps.shape[1] > 2 else polygons.sizes[faces]
    _check(steps[:, -1], size, steps, "corner")
    return (faces * size if steps.shape[1] > 2 else polygons.starts[faces]) + steps[:, -1]


def face_paths(structure: Structure, level: int, faces: Indices) -> Indices:
    """The paths, as rows, to refined faces. Cage faces are counted as in `structure`."""
    if not level:
        return faces[:, None]
    first = faces >> 2 * (level - 1)
    polygons = structure.surface.polygons
    cage = first >> 2 if structure.gridded else polygons.face_of[first]
    child = first & 3 if structure.gridded else first - polygons.starts[cage]
    return np.column_stack([cage, child, *((faces >> 2 * below) & 3 for below in reversed(range(level - 1)))])


def corner_paths(structure: Structure, level: int, corners: Indices) -> Indices:
    """The paths, as rows, to corners of refined faces."""
    polygons = structure.surface.polygons
    faces = corners // structure.rules.face_size if level else polygons.face_of[corners]
    first = faces * structure.rules.face_size if level else polygons.starts[faces]
    return np.column_stack([face_paths(structure, level, faces), corners - first])


def _descend(layout: Layout, steps: Indices, shown: Indices) -> Indices:
    structure = layout.structure
    if not steps.shape[1]:
        raise MeshError(f"The path {shown[0].tolist()} is too short: it must start with a cage face.")
    check_reach(structure, steps.shape[1] - 1)
    _check(steps[:, 0], layout.face_count, shown, "face")
    faces = steps[:, 0] if layout.listed is None else layout.listed[steps[:, 0]].astype(np.int64)
    for depth, child in enumerate(steps.T[1:]):
        regular = depth or structure.gridded
        _check(child, 4 if regular else structure.surface.polygons.sizes[faces], shown, "child")
        faces = (4 * faces if regular else structure.surface.polygons.starts[faces]) + child
    return faces


def _check(numbers: Indices, count: Indices | int, paths: Indices, what: str) -> None:
    if (bad := (numbers < 0) | (numbers >= count)).any():
        raise MeshError(f"The path {paths[bad][0].tolist()} leads nowhere: there is no {what} {numbers[bad][0]}.")
