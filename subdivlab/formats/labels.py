"""Parts and materials as files hold them: a name for each face.

In a mesh, the `PerFace` attributes "part" and "material" are *labels*: indices into the lists of its `Asset`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.asset import NO_MATERIAL
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh

MOST_UNNAMED_PARTS = 2**14  # more than this are labels of faces, and no objects that another program should list

_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")  # control characters and lone surrogates


class NamedLabels(NamedTuple):
    """The parts, or the materials, of a mesh that is being saved."""

    of_faces: Indices
    names: dict[int, str]  # by label. All differ, and the format can hold them


def labels_in(attributes: Mapping[str, Any], name: str) -> Indices | None:
    """The values of an attribute, if it has one integer for each face."""
    attribute = attributes.get(name)
    if isinstance(attribute, PerFace) and attribute.values.ndim == 1 and attribute.values.dtype.kind in "iu":
        return attribute.values
    return None


def part_name(names: tuple[str, ...], label: int) -> str:
    """The name of a part, or one made of its label if it has none."""
    return names[label] if label in range(len(names)) and names[label] else f"part{label}"


def printable(name: str) -> str:
    """A name with nothing in it that ends a line or a string."""
    return _NOT_TEXT.sub("_", name)


def parts_of(mesh: Mesh, legible: Callable[[str], str] = printable) -> NamedLabels | None:
    """The mesh's parts, if it has any. `legible` makes a name fit for the format."""
    names = mesh.asset.parts
    of_faces = _labels_of_faces(mesh, "part", len(names))
    if of_faces is None:
        return None
    labels = np.unique(of_faces[run_starts(of_faces)]).tolist()
    if len(labels) > max(MOST_UNNAMED_PARTS, len(names)):
        return None
    file_names = all_different(legible(part_name(names, label)) for label in labels)
    return NamedLabels(of_faces, dict(zip(labels, file_names, strict=True)))


def materials_of(mesh: Mesh, legible: Callable[[str], str] = printable) -> NamedLabels | None:
    """The mesh's materials, if it has any. Faces that have none have the label `NO_MATERIAL`, which has no name."""
    materials = mesh.asset.materials
    of_faces = _labels_of_faces(mesh, "material", len(materials))
    if of_faces is None or not materials:
        return None
    is_unknown = (of_faces < NO_MATERIAL) | (of_faces >= len(materials))
    if is_unknown.any():
        face = int(is_unknown.argmax())
        raise MeshError(f"Face {face} has material {of_faces[face]}, but the mesh's asset has {len(materials)}.")
    file_names = all_different(legible(material.name or "material") for material in materials)
    return NamedLabels(of_faces, dict(enumerate(file_names)))


def all_different(names: Iterable[str], separator: str = "_") -> list[str]:
    """The names, with a number after each that repeats an earlier one."""
    names = list(names)
    taken = set(names)
    last_numbers: dict[str, int] = {}
    result = []
    for name in names:
        if name not in last_numbers:
            last_numbers[name] = 1
            result.append(name)
            continue
        numbered = name
        while numbered in taken:
            last_numbers[name] += 1
            numbered = f"{name}{separator}{last_numbers[name]}"
        taken.add(numbered)
        result.append(numbered)
    return result


def run_starts(labels: Indices) -> Indices:
    """The first face of each run of faces with one label."""
    return np.flatnonzero(np.r_[True, labels[1:] != labels[:-1]])


def in_order_of_use(labels: Indices) -> tuple[list[int], Indices]:
    """The labels that faces use, in the order of their first faces, and each face's place in that list.

    `NO_MATERIAL` is not listed, and stays what it is.
    """
    starts = run_starts(labels)
    run_labels = labels[starts]
    labelled = np.flatnonzero(run_labels != NO_MATERIAL)
    places = np.full(len(starts), NO_MATERIAL, np.int32)
    if not len(labelled):
        return [], places.repeat(len(labels))
    first_runs, places[labelled] = distinct(run_labels[labelled])
    return run_labels[labelled[first_runs]].tolist(), places.repeat(np.diff(starts, append=len(labels)))


def _labels_of_faces(mesh: Mesh, attribute: str, listed_count: int) -> Indices | None:
    """A mesh whose asset lists only one part, or one material, needs no attribute to say which faces have it."""
    if attribute not in mesh.attributes and listed_count == 1:
        return np.zeros(len(mesh.polygons), np.int32)
    return labels_in(mesh.attributes, attribute)
