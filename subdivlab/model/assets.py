"""Merging the part names and the materials of cages that are joined."""

from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, integers
from subdivlab.mesh.asset import NO_MATERIAL, Asset
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh

_UNLISTED = NO_MATERIAL  # a face's number if its cage lists no material for it, or no name


def joined_assets(cages: Sequence[Mesh]) -> tuple[Asset, dict[str, PerFace]]:
    """The asset of all cages, and the attributes "part" and "material" that index its lists, where those are needed."""
    assets = [cage.asset for cage in cages]
    materials = _numbered(asset.materials for asset in assets)
    parts = _numbered(filter(None, asset.parts) for asset in assets)  # an empty name is none
    labels = {}
    if materials:
        labels["material"] = [_looked_up(cage, "material", cage.asset.materials, materials) for cage in cages]
    if parts:
        labels["part"] = [_part_numbers(cage, parts) for cage in cages]

    attributes = {}
    for name, numbers in labels.items():
        joined = np.concatenate(numbers, dtype=np.int32)
        if joined.any() or any(name in cage.attributes for cage in cages):  # one part or material needs no attribute
            attributes[name] = PerFace(joined)
    up = next((asset.up for asset in assets if asset.up), None)
    unit = next((asset.unit for asset in assets if asset.unit), None)
    finished = all(asset.finished for asset in assets)
    return Asset(up, unit, tuple(parts), tuple(materials), finished), attributes


def _part_numbers(cage: Mesh, parts: dict[str, int]) -> Indices:
    """The number of each face's part among `parts`, which gains a name for each part that has none."""
    numbers = _looked_up(cage, "part", cage.asset.parts, parts)
    unnamed = numbers == _UNLISTED
    _, groups = np.unique(_labels(cage, "part")[unnamed], return_inverse=True)
    numbers[unnamed] = len(parts) + groups
    free_names = (name for name in map("part_{}".format, count(len(parts))) if name not in parts)
    while len(parts) <= numbers.max(initial=0):
        parts[next(free_names)] = len(parts)
    return numbers


def _looked_up(cage: Mesh, name: str, own: Sequence[Any], merged: dict[Any, int]) -> Indices:
    """For each face, the number in `merged` of the item of `own` that its attribute `name` gives it, or _UNLISTED."""
    labels = _labels(cage, name)
    is_listed = (labels >= 0) & (labels < len(own))
    numbers = np.full(len(labels), _UNLISTED)
    numbers[is_listed] = np.array([merged.get(item, _UNLISTED) for item in own], int)[labels[is_listed]]
    return numbers


def _labels(cage: Mesh, name: str) -> Indices:
    """The attribute "part" or "material". A cage without it is all of its first one."""
    attribute = cage.attributes.get(name, PerFace(np.zeros(len(cage.polygons), int)))
    if not isinstance(attribute, PerFace) or attribute.values.ndim != 1:
        raise MeshError(f"To be joined with named ones, attribute {name!r} must be a PerFace with one number a face.")
    return integers(attribute.values, f"The values of attribute {name!r}")


def _numbered(lists: Iterable[Iterable[Any]]) -> dict[Any, int]:
    """A number for each distinct item of some lists, in order."""
    return {item: number for number, item in enumerate(dict.fromkeys(chain.from_iterable(lists)))}
