"""Subdividing a whole mesh: points, attributes and edits."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.compute.device import runtime_of
from subdivlab.compute.selection import DeviceLike
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Seams, face_varying, values_of, with_values
from subdivlab.mesh.edits.addresses import addresses_of
from subdivlab.mesh.edits.hiding import Hiding, HoleCounter
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.mesh import Mesh, assembled, channel_of, hierarchy_of, layout_of
from subdivlab.refine.refiner import Refiner, refined_layout, single_use_refiner
from subdivlab.refine.sizes import check_fits


def subdivide(cage: Mesh, level: int, device: DeviceLike) -> Mesh:
    """See `Mesh.subdivide`."""
    refiner = single_use_refiner(cage, level, device)
    attributes = refined_attributes(refiner, cage.attributes, partial(refined_values, refiner))
    fine = assembled(refiner(cage.points), Hierarchy(refined_layout(refiner, None), ()), attributes, (), cage.asset)
    if any(edit.level > refiner.level for edit in cage.edits):
        return fine.replace(edits=_deeper_edits(cage, fine, refiner.level))
    return fine


def refined_attributes(
    refiner: Refiner, names: Collection[str], values_for: Callable[[str], Reals]
) -> dict[str, Attribute]:
    """Some of the cage's attributes on the refined mesh. `values_for` is called with each name that is no PerFace."""
    if names:
        check_all_arrays_fit(refiner)
    return {name: _refined_attribute(refiner, name, values_for) for name in names}


def refined_values(refiner: Refiner, attribute: str | None) -> Reals:
    """The cage's points, or the values of an attribute, subdivided."""
    values = refiner.cage.values(attribute)
    flat_rows = refiner(values.reshape(len(values), -1), attribute=attribute)
    return flat_rows.reshape(len(flat_rows), *values.shape[1:])


def check_all_arrays_fit(refiner: Refiner) -> None:
    """Refuse a level that has no room for all the refined arrays at once. A refiner checks only one at a time."""
    cage = refiner.cage
    arrays = [cage.points, *map(values_of, cage.attributes.values())]
    row_bytes = [math.prod(array.shape[1:]) * refiner.device.real(array.dtype).itemsize for array in arrays]
    check_fits(runtime_of(refiner.device), layout_of(cage).structure, refiner.level, row_bytes)


def _refined_attribute(refiner: Refiner, name: str, values_for: Callable[[str], Reals]) -> Attribute:
    attribute = refiner.cage.attributes[name]
    if isinstance(attribute, PerFace):
        return with_values(attribute, attribute.values.repeat(refined_layout(refiner, None).children, axis=0))
    fine = values_for(name)
    if isinstance(attribute, FaceVarying):
        return face_varying(fine, Seams(attribute.linear, None, refined_layout(refiner, name)))
    return with_values(attribute, fine)


def _deeper_edits(cage: Mesh, fine: Mesh, level: int) -> Iterator[AnyEdit]:
    """The cage's edits below `level`, as edits of `fine`, which is the cage at that level."""

    def in_fine(vertices: ArrayLike, edited_level: int, attribute: str | None = None) -> Indices:
        addresses = addresses_of(channel_of(cage, attribute).structure, edited_level, vertices)
        return addresses.vertices_in(channel_of(fine, attribute).structure, level)

    # The hidings are in the order of the hole edits. Their faces have the same numbers from either cage.
    hidings = (hiding for hiding in hierarchy_of(cage).located.hidings if hiding.level > level)
    holes = HoleCounter(layout_of(fine))
    for edit in cage.edits:
        if edit.level <= level:
            continue
        new_level = edit.level - level
        if isinstance(edit, Edit):
            yield edit.replace(level=new_level, vertices=in_fine(edit.vertices, edit.level, edit.attribute))
        elif isinstance(edit, HoleEdit):
            yield holes.next_edit(Hiding(new_level, next(hidings).faces))
        else:
            ends = in_fine(np.ravel(list(edit.creases)), edit.level)
            pairs = [(a, b) for a, b in ends.reshape(-1, 2).tolist()]
            vertices = in_fine(list(edit.corners), edit.level).tolist()
            creases = dict(zip(pairs, edit.creases.values(), strict=True))
            corners = dict(zip(vertices, edit.corners.values(), strict=True))
            yield SharpnessEdit(new_level, creases, corners, edit.op)
