"""Making one mesh of the objects of a scene. Each object brings one *part*, or several."""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from subdivlab.errors import TooLargeError
from subdivlab.formats.attributes import plain_name, values_at_vertices
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.formats.labels import labels_in
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.asset import NO_MATERIAL, Material
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.rules.seams import LINEAR_MODES
from subdivlab.model.attributes import corner_values_of
from subdivlab.model.joined_attributes import Piece, joined_attribute

# A small file can place a million copies of a large mesh. These count every copy.
MOST_OBJECTS = 10**6
MOST_ELEMENTS = 2**28  # vertices and corners together

_MODES_WITH_SMOOTH_BOUNDARIES = {"none", "corners-only", "corners-plus1", "corners-plus2"}


def check_scene_size(count: int) -> None:
    """Refuse a scene of too many vertices and corners, before the copies of its objects are made."""
    if count > MOST_ELEMENTS:
        raise TooLargeError(
            f"The scene has {count:,} vertices and corners, counting every copy; the limit is {MOST_ELEMENTS:,}. "
            "Load one object at a time, with part=."
        )


def joined(objects: list[Contents], places: list[str]) -> Contents:
    """Objects as one. `places` are what messages call them."""
    if len(objects) == 1:
        return objects[0]
    whole = _joined_cages(objects)
    _join_rules(whole, objects, places)

    attribute_names = dict.fromkeys(name for each in objects for name in each.attributes)  # distinct, and in order
    for name in attribute_names:
        given = [None if _holds_labels(each, name) else each.attributes.get(name) for each in objects]
        if any(attribute is not None for attribute in given):
            with whole.warning_of_errors(f"Attribute {name!r}"):
                _join_attribute(whole, name, given, objects, places)
    _join_parts(whole, objects)
    _join_materials(whole, objects)
    return whole


def _joined_cages(objects: list[Contents]) -> Contents:
    """The points, faces, tags, edits, ancestry and messages of all objects.

    Each object's indices continue from those of the one before.
    """
    face_corners = []
    creases = {}
    corners = {}
    holes = []
    edits = []
    ancestries = [Ancestry()]
    deferred_errors: dict[str, str] = {}
    first_vertex = 0
    first_face = 0
    first_corner = 0
    for each in objects:
        face_corners.append(each.faces.corners + first_vertex)
        for (tail, head), sharpness in each.options.get("creases", {}).items():
            creases[first_vertex + tail, first_vertex + head] = sharpness
        for vertex, sharpness in each.options.get("corners", {}).items():
            corners[first_vertex + vertex] = sharpness
        holes += [first_face + face for face in each.options.get("holes", [])]
        edits += [_renumbered_edit(edit, first_vertex, first_face) for edit in each.edits]
        if not each.ancestry.empty:
            ancestries.append(each.ancestry.shifted(first_vertex, first_corner))
        deferred_errors = each.deferred_errors | deferred_errors  # the earlier message wins
        first_vertex += len(each.points)
        first_face += len(each.faces)
        first_corner += len(each.faces.corners)

    return Contents(
        np.concatenate([each.points for each in objects]),
        Polygons(np.concatenate(face_corners), np.concatenate([each.faces.sizes for each in objects])),
        options={"creases": creases, "corners": corners, "holes": holes},
        edits=edits,
        asset=objects[0].asset.replace(finished=all(each.asset.finished for each in objects)),
        ancestry=Ancestry(*map(np.concatenate, zip(*ancestries, strict=True))),
        refined=all(each.refined for each in objects),
        deferred_errors=deferred_errors,
        warnings=[warning for each in objects for warning in each.warnings],
    )


def _renumbered_edit(edit: StoredEdit, first_vertex: int, first_face: int) -> StoredEdit:
    """A path starts with a face, unless it leads to a vertex that no face uses. Then it ends with that vertex."""
    paths = edit.paths.copy()
    has_face = paths[:, 0] != NO_FACE
    paths[has_face, 0] += first_face
    paths[~has_face, -1] += first_vertex
    return replace(edit, paths=paths)


def _join_rules(whole: Contents, objects: list[Contents], places: list[str]) -> None:
    """Give `whole` the rules of the objects. Where they differ, the user must choose."""
    everyone = list(zip(objects, places, strict=True))
    smooth = [(each, place) for each, place in everyone if each.options.get("scheme") != "bilinear"]
    for option, default in asdict(Rules()).items():
        concerned = everyone if option == "scheme" else smooth or everyone[:1]  # no other rule moves a bilinear mesh
        place_with_value = {each.options.get(option, default): place for each, place in concerned}
        whole.options[option] = next(iter(place_with_value))
        if len(place_with_value) > 1:
            whole.deferred_errors[option] = _question("One mesh", option, place_with_value)


def _question(owner: str, keyword: str, place_with_value: dict[Any, str]) -> str:
    found = " and ".join(f"{value!r} in {place}" for value, place in place_with_value.items())
    return f"{owner} has one {keyword}, but it is {found}. Choose with {keyword}=, or load one object with part=."


# Parts and materials


def _holds_labels(contents: Contents, name: str) -> bool:
    """Whether an attribute indexes a list of the asset."""
    listed = {"part": contents.asset.parts, "material": contents.asset.materials}.get(name)
    return bool(listed) and labels_in(contents.attributes, name) is not None


def _labels(contents: Contents, name: str, default: int) -> Indices:
    if _holds_labels(contents, name):
        return values_of(contents.attributes[name]).astype(np.int64)
    return np.full(len(contents.faces), default)


def make_room(contents: Contents, name: str) -> None:
    """Rename an attribute of the objects' own that has the name of the labels."""
    if name in contents.attributes:
        contents.attributes[plain_name(f"inner_{name}", contents.attributes)] = contents.attributes.pop(name)


def _join_parts(whole: Contents, objects: list[Contents]) -> None:
    names: list[str] = []
    labels = []
    for each in objects:
        labels.append(len(names) + _labels(each, "part", default=0))
        names += each.asset.parts or [""]
    whole.label_parts(np.concatenate(labels), names)


def _join_materials(whole: Contents, objects: list[Contents]) -> None:
    """Equal materials become one."""
    label_of_material: dict[Material, int] = {}
    labels = []
    for each in objects:
        new_labels = [label_of_material.setdefault(one, len(label_of_material)) for one in each.asset.materials]
        new_labels.append(NO_MATERIAL)  # which, as an index, is the last
        labels.append(np.array(new_labels)[_labels(each, "material", default=NO_MATERIAL)])
    if label_of_material:
        make_room(whole, "material")
    whole.label_materials(np.concatenate(labels), list(label_of_material))


# Other attributes


def _join_attribute(
    whole: Contents, name: str, given: list[Attribute | None], objects: list[Contents], places: list[str]
) -> None:
    """Add an attribute that some of the objects have."""
    pieces = [
        Piece(place, each.points, each.faces, attribute, each.independent.get(name))
        for attribute, each, place in zip(given, objects, places, strict=True)
    ]
    linear_mode = partial(_common_linear_mode, whole, name, given, objects, places)
    whole.attributes[name], independent = joined_attribute(name, pieces, linear_mode)
    if len(independent):
        whole.independent[name] = independent


def _common_linear_mode(
    whole: Contents, name: str, given: list[Attribute | None], objects: list[Contents], places: list[str]
) -> str:
    """A mode under which the attribute is interpolated in each object as it would be alone. Else the user chooses."""
    common = set(LINEAR_MODES)
    place_with_mode: dict[str, str] = {}
    stated_modes = []
    for attribute, each, place in zip(given, objects, places, strict=True):
        if attribute is None or isinstance(attribute, PerFace):  # constant over each face, under every mode
            continue
        mode = _linear_mode(attribute)
        stated_modes.append(mode)
        if each.options.get("scheme") != "bilinear":  # under which every mode is linear
            common &= _modes_like(mode, attribute, each)
            place_with_mode.setdefault(mode, place)
    if not common:
        whole.deferred_errors.setdefault("linear", _question(f"Attribute {name!r}", "linear", place_with_mode))
        return stated_modes[0]
    return next(mode for mode in [*place_with_mode, *stated_modes, *LINEAR_MODES] if mode in common)


def _linear_mode(attribute: Attribute) -> str:
    """The mode of a face-varying attribute that is interpolated like this one."""
    if isinstance(attribute, FaceVarying):
        return attribute.linear
    return "all" if isinstance(attribute, Varying) else "none"


def _modes_like(mode: str, attribute: Attribute, contents: Contents) -> set[str]:
    """The modes that give the same values as `mode`. Some differ only at seams, and at corners that are not sharp."""
    has_sharp_corners = contents.options.get("boundary", Rules().boundary) == "edge-and-corner"
    if mode not in _MODES_WITH_SMOOTH_BOUNDARIES or not has_sharp_corners:
        return {mode}
    at_corners = corner_values_of(attribute, contents.faces)
    has_seams = values_at_vertices(at_corners, contents.faces, len(contents.points)) is None
    return {mode} if has_seams else _MODES_WITH_SMOOTH_BOUNDARIES
