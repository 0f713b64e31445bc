"""Checking the arguments of `Mesh` and `Mesh.replace`, and making a mesh's parts out of them."""

import math
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Reals, checked_indices, finite
from subdivlab.mesh.attributes import Attribute, find_channel, values_of
from subdivlab.mesh.edits import paths
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, PathEdit, SharpnessEdit, value_rows
from subdivlab.mesh.layout import CageLayout, Connectivity, Layout, as_tags, corners_in, creases_in
from subdivlab.mesh.polygons import Polygons, as_polygons
from subdivlab.mesh.restating import stated, stated_rules
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.structure import Structure

_RULE_NAMES = {field.name for field in fields(Rules)}
LAYOUT_ARGUMENTS = {"faces", "creases", "corners", "holes", *_RULE_NAMES}


def checked_points(points: ArrayLike) -> Reals:
    """A read-only copy of (vertices, 3) finite numbers."""
    checked = finite(points, "points", "vertex")
    if checked.ndim != 2 or checked.shape[1] != 3:
        raise MeshError(f"points must have shape (vertices, 3), not {checked.shape}.")
    return checked


def checked_layout(
    rules: Rules,
    vertex_count: int,
    polygons: Polygons,
    creases: Any,
    corners: Any,
    holes: Any,
    *,
    origin: Connectivity | None = None,
    ancestry: Ancestry | None = None,
    refined: bool = False,
) -> CageLayout:
    """The layout of checked faces, with creases, corners and holes as the user gave them."""
    hole_faces = np.unique(checked_indices(() if holes is None else holes, len(polygons), "holes", "face"))
    tags = as_tags(creases, corners, vertex_count)
    return CageLayout(rules, vertex_count, polygons, tags, hole_faces, origin, ancestry, refined)


def changed_layout(old: Layout, changes: Mapping[str, Any], vertex_count: int) -> Layout:
    """The layout after `Mesh.replace(**changes)`. It is `old` itself if none of its arguments change."""
    if "faces" not in changes and vertex_count != old.vertex_count:
        raise MeshError(f"The mesh has {old.vertex_count} vertices, but points has {vertex_count} rows.")
    if not changes.keys() & LAYOUT_ARGUMENTS:
        return old

    # A new boundary rule decides afresh which faces are hidden. Otherwise those that were hidden stay so.
    rules, holes = (old.rules, old.holes) if "boundary" in changes else stated_rules(old)
    rules = replace(rules, **{name: changes[name] for name in changes.keys() & _RULE_NAMES})
    holes = changes.get("holes", holes)

    if "faces" not in changes:  # the topology is shared
        creases = changes["creases"] if "creases" in changes else creases_in(old)
        corners = changes["corners"] if "corners" in changes else corners_in(old)
        origin = Connectivity(old.structure.surface, old.listed, old.inherits_faults)
        return checked_layout(
            rules, vertex_count, old.polygons, creases, corners, holes, origin=origin, refined=old.refined
        )

    faces = as_polygons(changes["faces"], vertex_count)
    statement = stated(old)
    creases = changes.get("creases", statement.creases)
    corners = changes.get("corners", statement.corners)
    ancestry = statement.ancestry.for_faces(old.polygons, faces, vertex_count) if old.inherits_faults else None
    return checked_layout(rules, vertex_count, faces, creases, corners, holes, ancestry=ancestry, refined=old.refined)


def checked_edits(edits: Any, layout: Layout, attributes: Mapping[str, Attribute]) -> tuple[AnyEdit, ...]:
    """Edits that fit a mesh, with paths turned into indices. `Hierarchy` checks those that change no values."""
    if isinstance(edits, AnyEdit | PathEdit):
        edits = [edits]
    checked: list[AnyEdit] = []
    for edit in edits or ():
        if isinstance(edit, SharpnessEdit | HoleEdit):
            checked.append(edit)
        elif isinstance(edit, PathEdit):
            structure, width = _edited_data(edit.edit, layout, attributes)
            checked.extend(paths.edits_by_level(edit, layout, structure, width))
        elif isinstance(edit, Edit):
            _check_edit(edit, layout, attributes)
            checked.append(edit)
        else:
            raise MeshError(f"edits must be Edit, SharpnessEdit or HoleEdit objects, not {type(edit).__name__}.")
    return tuple(checked)


def _check_edit(edit: Edit, layout: Layout, attributes: Mapping[str, Attribute]) -> None:
    structure, width = _edited_data(edit, layout, attributes)
    value_rows(edit, width)  # only to refuse values that do not fit
    paths.check_reach(structure, edit.level)
    vertex_count = structure.numbering(edit.level).vertex_count
    checked_indices(edit.vertices, vertex_count, f"An edit at level {edit.level}", "vertex")


def _edited_data(edit: Edit, layout: Layout, attributes: Mapping[str, Attribute]) -> tuple[Structure, int]:
    """The structure of the data that an edit changes, and the number of its columns."""
    structure = find_channel(layout, attributes, edit.attribute).structure
    width = 3 if edit.attribute is None else math.prod(values_of(attributes[edit.attribute]).shape[1:])
    return structure, width
