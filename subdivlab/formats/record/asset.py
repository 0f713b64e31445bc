"""The part of the record that describes a mesh's `Asset`.

A format that names parts and materials itself may have had to change the names, and it does not keep their numbers.
The record's *labels* lead from its names back to both. Where another program has changed the format's own, those win.
"""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from subdivlab.formats.colors import with_alpha
from subdivlab.formats.companions import Companions, found_path
from subdivlab.formats.contents import Contents
from subdivlab.formats.labels import NamedLabels, labels_in
from subdivlab.formats.record.packing import checked_dtype, saved_dtype
from subdivlab.formats.record.text import FoundRecord, reporting_damage
from subdivlab.mesh.asset import NO_MATERIAL, Asset, Material
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh


def describe_asset(
    mesh: Mesh, companions: Companions, named: Mapping[str, NamedLabels | None] | None = None
) -> dict[str, Any]:
    """The record's keys for a mesh's asset. `named` has the "part" and "material" that the format holds by name."""
    asset = mesh.asset
    keys: dict[str, Any] = {}
    if asset != Asset():
        keys["asset"] = {
            "up": asset.up,
            "unit": asset.unit,
            "finished": asset.finished,
            "parts": asset.parts,
            "materials": [_material_entry(material, companions) for material in asset.materials],
        }
    for attribute, labels in (named or {}).items():
        if labels is not None:
            dtype = saved_dtype(labels.of_faces).str if attribute in mesh.attributes else None
            label_of_name = {name: label for label, name in labels.names.items()}
            keys.setdefault("labels", {})[attribute] = {"names": label_of_name, "dtype": dtype}
    return keys


def restore_asset(
    contents: Contents, record: FoundRecord, folder: Path | None, defined: Sequence[Material] = ()
) -> None:
    """Add what a record says to the parts and materials that were read from the format's own places.

    `defined` may list the materials that the format has, whether or not a face uses them.
    """
    with reporting_damage(record.place):
        entry = dict(record.data.get("asset", {}))
        entry["materials"] = [_material(each, folder) for each in entry.get("materials", [])]
        saved = Asset(**entry)
        parts = _restored_parts(contents, saved, record.data)
        materials = _restored_materials(contents, saved, record.data, defined)
        contents.asset = saved.replace(parts=parts, materials=materials)


def _restored_parts(contents: Contents, saved: Asset, data: dict[str, Any]) -> tuple[str, ...]:
    found = contents.asset.parts
    entry = data.get("labels", {}).get("part")
    if entry is None:  # the format's names were not written from the asset's
        return saved.parts if saved.parts or "part" in data.get("attributes", {}) else found
    if not found or not set(found) <= entry["names"].keys():
        return found
    _relabel(contents, "part", [entry["names"][name] for name in found], entry["dtype"])
    return saved.parts


def _restored_materials(
    contents: Contents, saved: Asset, data: dict[str, Any], defined: Sequence[Material]
) -> Sequence[Material]:
    found = contents.asset.materials
    entry = data.get("labels", {}).get("material")
    if entry is None:
        return saved.materials or found
    if not {material.name for material in found} <= entry["names"].keys():
        return found
    labels = [entry["names"][material.name] for material in found]
    _relabel(contents, "material", labels, entry["dtype"])
    materials = list(saved.materials)
    in_format = {material.name: material for material in (*defined, *found)}
    for name, label in entry["names"].items():
        if name in in_format:
            materials[label] = _updated(materials[label], in_format[name])
    return materials


def _material_entry(material: Material, companions: Companions) -> dict[str, Any]:
    entry = {"name": material.name, "color": material.color, "texture": companions.texture(material)}
    if material.image is not None and companions.path is None:  # then there is no folder to put it in
        entry["image"] = base64.b64encode(material.image).decode()
    return entry


def _material(entry: dict[str, Any], folder: Path | None) -> Material:
    if "image" in entry:
        return Material(entry["name"], entry["color"], entry["texture"], base64.b64decode(entry["image"]))
    texture = None if entry["texture"] is None else found_path(entry["texture"], folder)
    return Material(entry["name"], entry["color"], texture)


def _relabel(contents: Contents, attribute: str, saved_labels: list[int], dtype: str | None) -> None:
    """Give the faces the labels that they were saved with, in place of those in the order of the file."""
    found = labels_in(contents.attributes, attribute)
    if found is None:  # the faces all have the one part, or no material
        found = np.full(len(contents.faces), 0 if saved_labels else NO_MATERIAL)
    contents.attributes.pop(attribute, None)
    if dtype is not None:
        has_none = [NO_MATERIAL] if found.min() == NO_MATERIAL else []  # which indexes the end of the list
        contents.attributes[attribute] = PerFace(np.array(saved_labels + has_none, checked_dtype(dtype, "iu"))[found])


def _updated(saved: Material, found: Material) -> Material:
    """A material with what the format says of it, if it says anything. The record has the exact name and colour."""
    if found.color is None and found.texture is None:
        return saved
    if saved.image is None:
        saved = saved.replace(texture=found.texture, image=found.image)
    if found.color is None or (saved.color and np.allclose(with_alpha(found.color), with_alpha(saved.color))):
        return saved
    return saved.replace(color=found.color)
