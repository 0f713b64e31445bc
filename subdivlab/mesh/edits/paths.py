"""RenderMan paths, which name a refined face or corner without any numbering of vertices.

    the path to a face of level 2:    (cage face, child, child)
    the path to one of its corners:   (cage face, child, child, corner)

Here refined faces are numbered as if none were hidden. Many paths of one length are the rows of an array.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices
from subdivlab.mesh.edits.addresses import addresses_at
from subdivlab.mesh.edits.kinds import Edit, PathEdit, value_rows
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.structure import Structure


def check_reach(cage: Structure, level: int, most_corners: int = LARGEST_INDEX) -> None:
    """Refuse an edit at a level that is too large to number."""
    deepest = 0
    while refined_counts(cage.topology.counts, cage.rules.triangles, deepest + 1).corners <= most_corners:
        deepest += 1
    if level > deepest:
        raise MeshError(
            f"An edit is at level {level}, but on this cage such an edit can be at level {deepest} at most."
        )


def ancestors(cage: Structure, faces: Indices, level: int, upper_level: int) -> Indices:
    """The face of `upper_level` that each of some faces of `level` descends from."""
    if upper_level == 0 and level > 0 and not cage.gridded:
        cage_corners = faces // 4 ** (level - 1)  # a pinwheel's first step makes face h from corner h
        return cage.surface.polygons.face_of[cage_corners]
    return faces // 4 ** (level - upper_level)


# ---- From faces and corners to paths. Cage faces are counted as in the structure, which has the hidden ones too.


def face_paths(cage: Structure, level: int, faces: Indices) -> Indices:
    """The paths to some faces of a level."""
    lineage = [ancestors(cage, faces, level, upper_level) for upper_level in range(level + 1)]
    columns = [lineage[0]]
    for parent_level in range(level):
        parents = lineage[parent_level]
        children = lineage[parent_level + 1]
        columns.append(children - _first_children(cage, parent_level, parents))
    return np.column_stack(columns)


def corner_paths(cage: Structure, level: int, corners: Indices) -> Indices:
    """The paths to some corners of a level."""
    faces = cage.surface.polygons.face_of[corners] if level == 0 else corners // cage.rules.face_size
    within_face = corners - _first_corners(cage, level, faces)
    return np.column_stack([face_paths(cage, level, faces), within_face])


# ---- From paths, which are checked, to faces and corners. Cage faces are counted as the layout lists them.


def faces_at(layout: Layout, paths: ArrayLike) -> Indices:
    """The faces that paths lead to."""
    steps = np.array(paths, np.int64)
    return _descend(layout, steps, level=steps.shape[1] - 1)


def corners_at(layout: Layout, paths: ArrayLike) -> Indices:
    """The corners that paths lead to."""
    cage = layout.structure
    steps = np.array(paths, np.int64)
    level = level_of_corners(steps)
    faces = _descend(layout, steps, level)
    within_face = steps[:, -1]
    sizes = cage.surface.polygons.sizes[faces] if level == 0 else cage.rules.face_size
    _check_step(steps, within_face, sizes, "corner")
    return _first_corners(cage, level, faces) + within_face


def level_of_corners(paths: Indices) -> int:
    """The level of the corners that paths lead to: all their steps are children, but for the first and the last."""
    return paths.shape[1] - 2


def edits_by_level(given: PathEdit, layout: Layout, cage: Structure, width: int) -> Iterator[Edit]:
    """An `Edit` for each level that an edit's paths reach. `cage` and `width` are those of the data that it changes."""
    rows = value_rows(given.edit, width)
    lengths = np.array([len(path) for path in given.paths], int)
    for length in np.unique(lengths).tolist():
        paths = np.array([path for path in given.paths if len(path) == length], np.int64)
        addresses = addresses_at(level_of_corners(paths), corners_at(layout, paths))
        vertices = addresses.vertices_in(cage)
        yield given.edit.replace(level=addresses.level, vertices=vertices, values=rows[lengths == length])


def _descend(layout: Layout, paths: Indices, level: int) -> Indices:
    """The faces of `level` that paths pass through."""
    cage = layout.structure
    if level < 0:
        raise MeshError(f"The path {paths[0].tolist()} is too short: it must start with a cage face.")
    check_reach(cage, level)
    faces = paths[:, 0]
    _check_step(paths, faces, layout.face_count, "face")
    if layout.listed is not None:
        faces = layout.listed[faces].astype(np.int64)
    for parent_level in range(level):
        child = paths[:, parent_level + 1]
        child_count = cage.surface.polygons.sizes[faces] if _is_pinwheel_step(cage, parent_level) else 4
        _check_step(paths, child, child_count, "child")
        faces = _first_children(cage, parent_level, faces) + child
    return faces


def _check_step(paths: Indices, chosen: Indices, count: Indices | int, what: str) -> None:
    """Refuse paths unless, at one step, each has `chosen` one of `count` things."""
    bad = (chosen < 0) | (chosen >= count)
    if bad.any():
        raise MeshError(f"The path {paths[bad][0].tolist()} leads nowhere: there is no {what} {chosen[bad][0]}.")


def _is_pinwheel_step(cage: Structure, level: int) -> bool:
    """Whether the faces of `level` have a child for each corner. Otherwise they have four."""
    return level == 0 and not cage.gridded


def _first_children(cage: Structure, level: int, faces: Indices) -> Indices:
    return cage.surface.polygons.starts[faces] if _is_pinwheel_step(cage, level) else 4 * faces


def _first_corners(cage: Structure, level: int, faces: Indices) -> Indices:
    return cage.surface.polygons.starts[faces] if level == 0 else cage.rules.face_size * faces
