"""Making one mesh of the objects of a scene. Each object brings one *part*, or several."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats.attributes import (
    attribute_of_kind,
    corner_values_of,
    kind_of,
    plain_name,
    values_at_vertices,
)
from subdivlab.formats.colors import OPAQUE, RGB, RGBA, WHITE, with_alpha
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.formats.labels import labels_in
from subdivlab.formats.normals import face_normals
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.asset import NO_MATERIAL, Material
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Varying, values_of, with_values
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.rules.seams import LINEAR_MODES

# A small file can place a million copies of a large mesh. These count every copy.
MOST_OBJECTS = 10**6
MOST_ELEMENTS = 2**28  # vertices and corners together

_ASSUMED_VALUES = {"color": WHITE, "displayOpacity": OPAQUE}  # of an attribute that an object lacks. Otherwise zero
_MODES_WITH_SMOOTH_BOUNDARIES = {"none", "corners-only", "corners-plus1", "corners-plus2"}


def check_scene_size(objects: Iterable[Contents]) -> None:
    """Refuse too large a scene, before the copies of its objects are made."""
    count = sum(len(each.points) + len(each.faces.corners) for each in objects)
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


def _make_room(whole: Contents, name: str) -> None:
    """Rename an attribute of the objects' own that has the name of the labels."""
    if name in whole.attributes:
        whole.attributes[plain_name(f"inner_{name}", whole.attributes)] = whole.attributes.pop(name)


def _join_parts(whole: Contents, objects: list[Contents]) -> None:
    names: list[str] = []
    labels = []
    for each in objects:
        labels.append(len(names) + _labels(each, "part", default=0))
        names += each.asset.parts or [""]
    _make_room(whole, "part")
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
        _make_room(whole, "material")
    whole.label_materials(np.concatenate(labels), list(label_of_material))


# Other attributes


def _join_attribute(
    whole: Contents, name: str, given: list[Attribute | None], objects: list[Contents], places: list[str]
) -> None:
    """Add an attribute that some of the objects have.

    If its kind differs between them, it becomes face-varying, which can stand for any kind.
    """
    if name == "color":
        given = _with_one_color_width(given)
    if name == "normal":
        given = [_facet_normals(each) if one is None else one for one, each in zip(given, objects, strict=True)]
    present = [attribute for attribute in given if attribute is not None]
    row_shapes = {values_of(attribute).shape[1:] for attribute in present}
    are_numbers = {values_of(attribute).dtype.kind in "biuf" for attribute in present}
    if len(row_shapes) > 1 or len(are_numbers) > 1:
        raise MeshError("Its width or type differs between the objects.")
    kinds = {kind_of(attribute) for attribute in present}
    kind = kinds.pop() if len(kinds) == 1 else "face-varying"
    linear = _common_linear_mode(whole, name, given, objects, places) if kind == "face-varying" else None

    values = []
    indices = []
    independent = []
    first_value = 0
    for attribute, each in zip(given, objects, strict=True):
        if attribute is None:
            row_count = len(each.faces) if kind == "per-face" else len(each.points)
            attribute = _assumed_rows(name, row_count, like=values_of(present[0]))
        values.append(values_of(attribute))
        if kind == "face-varying":
            indices.append(first_value + corner_values_of(attribute, each.faces).indices)
            independent.append(first_value + each.independent.get(name, np.empty(0, np.int32)))
        first_value += len(values_of(attribute))
    if kind == "face-varying":
        whole.attributes[name] = attribute_of_kind(kind, np.concatenate(values), np.concatenate(indices), linear)
        whole.independent[name] = np.concatenate(independent)
    else:
        whole.attributes[name] = attribute_of_kind(kind, np.concatenate(values))


def _with_one_color_width(given: list[Attribute | None]) -> list[Attribute | None]:
    """RGB becomes opaque RGBA where other objects have that."""
    row_shapes = {values_of(color).shape[1:] for color in given if color is not None}
    if row_shapes != {(RGB,), (RGBA,)}:
        return given
    return [None if color is None else with_values(color, with_alpha(values_of(color))) for color in given]


def _facet_normals(contents: Contents) -> PerFace:
    return PerFace(face_normals(contents.points, contents.faces))


def _assumed_rows(name: str, count: int, like: NDArray[Any]) -> NDArray[Any]:
    """What a renderer would assume of an object that lacks an attribute."""
    shape = (count, *like.shape[1:])
    return np.full(shape, _ASSUMED_VALUES[name], like.dtype) if name in _ASSUMED_VALUES else np.zeros(shape, like.dtype)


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
