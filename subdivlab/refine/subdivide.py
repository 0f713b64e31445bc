"""Subdividing a whole mesh: points, attributes and edits."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from subdivlab.compute.device import runtime_of
from subdivlab.compute.selection import DeviceLike
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, Seams, face_varying, values_of, with_values
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.mesh import Mesh, assembled, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.numbering import translated
from subdivlab.refine.refiner import Refiner, refined_layout
from subdivlab.refine.sizes import check_fits


def subdivide(cage: Mesh, level: int, device: DeviceLike) -> Mesh:
    """See `Mesh.subdivide`."""
    return refined_mesh(Refiner(cage, level, device=device))


def refined_mesh(refiner: Refiner) -> Mesh:
    """A refiner's cage, subdivided."""
    cage = refiner.cage
    if cage.attributes:
        arrays = [cage.points, *map(values_of, cage.attributes.values())]
        row_sizes = [math.prod(array.shape[1:]) * refiner.device.real(array.dtype).itemsize for array in arrays]
        check_fits(runtime_of(refiner.device), layout_of(cage).structure, refiner.level, row_sizes)
    attributes = {name: _refined(refiner, name) for name in cage.attributes}
    fine = assembled(refiner(cage.points), Hierarchy(refined_layout(refiner, None), ()), attributes, ())
    deeper = any(edit.level > refiner.level for edit in cage.edits)
    return fine.replace(edits=_deeper_edits(cage, fine, refiner.level)) if deeper else fine


def _refined(refiner: Refiner, name: str) -> Attribute:
    attribute = refiner.cage.attributes[name]
    values = values_of(attribute)
    if isinstance(attribute, PerFace):
        return with_values(attribute, values.repeat(refined_layout(refiner, None).children, axis=0))
    fine = refiner(values.reshape(len(values), -1), attribute=name)
    fine = fine.reshape(len(fine), *values.shape[1:])
    if isinstance(attribute, FaceVarying):
        return face_varying(fine, Seams(attribute.linear, None, refined_layout(refiner, name)))
    return with_values(attribute, fine)


def _deeper_edits(cage: Mesh, fine: Mesh, level: int) -> Iterator[AnyEdit]:
    """The cage's edits below `level`, in the numbers of `fine`. Corners and faces are numbered alike in both."""

    def renumbered(vertices: list[int] | np.ndarray, depth: int, attribute: str | None = None) -> np.ndarray:
        old, new = channel_of(cage, attribute).structure, channel_of(fine, attribute).structure
        return translated(np.asarray(vertices, int), old.numbering(depth), new.numbering(depth - level))

    hidings, holes = iter(hierarchy_of(cage).hidings), Hierarchy(layout_of(fine), ())
    for edit in cage.edits:
        hiding = next(hidings) if isinstance(edit, HoleEdit) else None
        if edit.level <= level:
            continue
        below = edit.level - level
        if isinstance(edit, Edit):
            yield edit.replace(level=below, vertices=renumbered(edit.vertices, edit.level, edit.attribute))
        elif isinstance(edit, SharpnessEdit):
            pairs = renumbered(np.array(list(edit.creases), int).ravel(), edit.level).reshape(-1, 2).tolist()
            creases = dict(zip(map(tuple, pairs), edit.creases.values(), strict=True))
            vertices = renumbered(list(edit.corners), edit.level).tolist()
            yield SharpnessEdit(below, creases, dict(zip(vertices, edit.corners.values(), strict=True)), edit.op)
        elif hiding:
            yield holes.hole_edit(below, hiding.faces)
            holes.hidings.append(hiding._replace(level=below))
