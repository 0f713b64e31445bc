"""A cage's attributes, and the edits that take them to the mesh's.

An edit changes values. It cannot make a seam, or change a per-face attribute. So those are kept only where they
follow the cage's edges, and a warning tells of the others.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.compute.device import Device
from subdivlab.fit.unsubdivide.limit import on_limit_surface
from subdivlab.fit.unsubdivide.pairing import Pairing
from subdivlab.fit.unsubdivide.points import SolvedCage
from subdivlab.fit.unsubdivide.reversal import Reversal
from subdivlab.fit.unsubdivide.rounding import rounding_of
from subdivlab.fit.unsubdivide.solving import Problem, Solution
from subdivlab.fit.unsubdivide.tags import parent_faces
from subdivlab.formats.source import warn
from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, with_values
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.matching import components, distinct
from subdivlab.mesh.mesh import Mesh, channel_of, layout_of
from subdivlab.mesh.rules.seams import LINEAR_MODES
from subdivlab.mesh.topology import edge_of, opposite

_ADVICE = "To keep them, go back fewer levels."


def with_attributes(mesh: Mesh, solved: SolvedCage, cage: Mesh) -> Mesh:
    """The cage with the mesh's attributes."""
    attributes: dict[str, Attribute] = {}
    edits = list(cage.edits)
    plain = cage.replace(edits=None)
    for name, attribute in _carried(mesh).items():
        if isinstance(attribute, PerFace):
            attributes[name] = _per_face(mesh, solved.pairing, name)
        else:
            attributes[name], new_edits = _interpolated(mesh, solved, plain, name)
            edits += new_edits
    return cage.replace(attributes=attributes, edits=edits)


def on_borders(mesh: Mesh) -> Mask:
    """Which half-edges lie along a seam, or between faces that differ in a per-face attribute."""
    surface = layout_of(mesh).structure.surface
    found = np.zeros(len(surface.corners), bool)
    for name, attribute in _carried(mesh).items():
        if isinstance(attribute, PerFace):
            labels = _face_labels(mesh, name)[1].take(surface.polygons.face_of)
            across = surface.halves.take(opposite(surface.sides))
            found |= (across >= 0) & (labels != labels.take(across))
        elif isinstance(attribute, FaceVarying):
            cut = channel_of(mesh, name).structure.topology
            found |= cut.open_edges.take(edge_of(cut.sides))
    return found


def _carried(mesh: Mesh) -> dict[str, Attribute]:
    """All attributes but the normals and tangents of finished polygons, which would not follow the cage."""
    left_out = ("normal", "du", "dv") if mesh.scheme == "bilinear" else ()
    return {name: attribute for name, attribute in mesh.attributes.items() if name not in left_out}


# ---- Per-face attributes


def _per_face(mesh: Mesh, pairing: Pairing, name: str) -> PerFace:
    """Each face of the cage takes the commonest value among its children."""
    rows, labels = _face_labels(mesh, name)
    labels = labels[pairing.faces]
    is_listed = labels >= 0
    keys, counts = np.unique(parent_faces(pairing)[is_listed] * len(rows) + labels[is_listed], return_counts=True)
    faces, labels = np.divmod(keys[np.argsort(counts, kind="stable")], len(rows))
    chosen = np.zeros(len(pairing.cage.polygons), np.intp)
    chosen[faces] = labels  # of several writes to one face, the last stays
    if len(np.unique(faces)) < len(faces):
        warn(
            f"Attribute {name!r} has borders inside the cage's faces, which each take their commonest value. {_ADVICE}"
        )
    return PerFace(mesh.values(name)[rows[chosen]])


def _face_labels(mesh: Mesh, name: str) -> tuple[Indices, Indices]:
    """A row for each distinct value, and which of those each face has. A face that is not listed has -1."""
    layout = layout_of(mesh)
    rows, listed_labels = distinct(mesh.values(name))
    labels = np.full(layout.structure.surface.face_count, -1)
    labels[slice(None) if layout.listed is None else layout.listed] = listed_labels
    return rows, labels


# ---- Attributes that are subdivided


def _interpolated(mesh: Mesh, solved: SolvedCage, cage: Mesh, name: str) -> tuple[Attribute, list[Edit]]:
    pairing = solved.pairing
    device = solved.problem.device
    if isinstance(mesh.attributes[name], FaceVarying):
        mesh, cage, cage_rows, refined_rows, _ = _with_seams(mesh, pairing, cage, name, device)
    else:
        cage_rows, refined_rows = pairing.cage_vertices, pairing.vertices
        cage = cage.replace(attributes={name: with_values(mesh.attributes[name], mesh.values(name)[cage_rows])})
    given = _values_at_vertices(mesh, name)
    flat = _as_reals(given)
    if not np.isfinite(flat).all():  # no cage explains those, and no edit can hold them
        return cage.attributes[name], _set_where_finite(flat[refined_rows], name, pairing.level)

    samples = flat.astype(float, copy=False)
    rounding = rounding_of(flat, device.real(np.dtype(float)))
    problem = Problem(samples.take(refined_rows, axis=0), name, pairing.level, rounding, device)
    values = given[cage_rows]
    if flat.dtype == given.dtype:  # whole numbers are not from subdivision, and stay as they are
        reversal = Reversal(channel_of(mesh, name).structure, samples, channel_of(cage, name).structure.linear)
        usual = problem.solved(cage, [reversal.at_coarsest(pairing.levels)[cage_rows], samples[cage_rows]])
        solution = problem.likeliest(usual, _alternatives(problem, usual, solved.solution.on_limit))
        cage = solution.cage
        values = solution.values.astype(given.dtype).reshape(values.shape)
    edits = problem.edits(problem.tried(cage, values.reshape(len(values), -1).astype(float)))
    return with_values(cage.attributes[name], values), edits


def _values_at_vertices(mesh: Mesh, name: str) -> NDArray[Any]:
    """An attribute's rows, with one for each vertex of its channel."""
    picks = channel_of(mesh, name).picks
    return mesh.values(name) if picks is None else mesh.values(name)[picks]


def _as_reals(values: NDArray[Any]) -> Reals:
    """(rows, width), in float64 unless they are float32."""
    return values.reshape(len(values), -1).astype(np.float32 if values.dtype == np.float32 else float, copy=False)


def _set_where_finite(target: Reals, name: str, level: int) -> list[Edit]:
    rows = np.flatnonzero(np.isfinite(target).all(axis=1))
    return [Edit(level, rows, target[rows], op="set", attribute=name)] if len(rows) else []


def _alternatives(problem: Problem, usual: Solution, points_on_limit: bool) -> Iterator[Solution]:
    assert problem.attribute is not None
    cages = _in_each_mode(usual.cage, problem.attribute)
    if points_on_limit:
        for cage in cages:
            yield from on_limit_surface(problem, cage, usual.values)
    for cage in cages[1:]:
        yield problem.solved(cage, [usual.values])


def _in_each_mode(cage: Mesh, name: str) -> list[Mesh]:
    """The cage, and those that differ from it in which values are linear. Programs differ there, and few files say."""
    attribute = cage.attributes[name]
    cages = {_mode_key(cage, name): cage}
    for mode in LINEAR_MODES if isinstance(attribute, FaceVarying) else ():
        other = cage.replace(attributes={name: FaceVarying(attribute.values, attribute.indices, mode)})
        cages.setdefault(_mode_key(other, name), other)
    return list(cages.values())


def _mode_key(cage: Mesh, name: str) -> tuple[bool, bytes]:
    """What tells two modes apart on a cage. Most pin the same values."""
    structure = channel_of(cage, name).structure
    return structure.linear, structure.topology.pinned.tobytes() + structure.followers.tobytes()


# ---- Seams


class _SeamedCage(NamedTuple):
    """A face-varying attribute's indices, on the mesh and on the cage."""

    mesh: Mesh
    cage: Mesh
    cage_rows: Indices  # the mesh's row for each of the cage's values
    refined_rows: Indices  # and for each of the subdivided cage's
    are_all_kept: bool


def _with_seams(mesh: Mesh, pairing: Pairing, cage: Mesh, name: str, device: Device) -> _SeamedCage:
    seams = _seams_at_corners(mesh, pairing, cage, name)
    if not seams.are_all_kept:  # some files give each corner a value of its own, so only values that differ make a seam
        seams = _seams_at_corners(_with_equal_values_merged(mesh, name, device), pairing, cage, name)
    if not seams.are_all_kept:
        warn(f"Attribute {name!r} has seams that are not whole edges of the cage, and those are closed. {_ADVICE}")
    return seams


def _seams_at_corners(mesh: Mesh, pairing: Pairing, cage: Mesh, name: str) -> _SeamedCage:
    """The cage takes the mesh's indices at its own corners."""
    values = _values_at_vertices(mesh, name)
    row_at = channel_of(mesh, name).structure.topology.corners
    cage_rows, indices = compacted(row_at[pairing.cage_corners], len(values))
    cage = cage.replace(attributes={name: FaceVarying(values[cage_rows], indices, mesh.attributes[name].linear)})

    numbering = channel_of(cage, name).structure.numbering(pairing.level)
    refined_at = numbering.all_corners()
    wanted_at = row_at.take(pairing.corners)
    refined_rows = np.zeros(numbering.vertex_count, np.int32)
    refined_rows[refined_at] = wanted_at
    holes = layout_of(mesh).structure.holes
    if holes.any():  # hidden faces have no say, where a face shows
        shows = ~holes[pairing.corners // pairing.fine.surface.polygons.size]
        refined_at = refined_at[shows]
        wanted_at = wanted_at[shows]
        refined_rows[refined_at] = wanted_at
    return _SeamedCage(mesh, cage, cage_rows, refined_rows, np.array_equal(refined_rows.take(refined_at), wanted_at))


def _with_equal_values_merged(mesh: Mesh, name: str, device: Device) -> Mesh:
    """The mesh with one value for neighbouring corners at a vertex whose values differ only by rounding."""
    values = _values_at_vertices(mesh, name)
    flat = _as_reals(values)
    surface = layout_of(mesh).structure.surface
    row_at = channel_of(mesh, name).structure.topology.corners
    corners = np.flatnonzero((surface.around >= 0) & (row_at != row_at.take(surface.around)))
    rows, neighbours = row_at[corners], row_at[surface.around[corners]]
    tolerance = rounding_of(np.nan_to_num(flat, posinf=0, neginf=0), device.real(np.dtype(float))).stored
    are_equal = np.isclose(flat[rows], flat[neighbours], rtol=0, atol=tolerance, equal_nan=True).all(axis=1)
    kept, labels = distinct(components(rows[are_equal], neighbours[are_equal], len(values)))

    listed = layout_of(mesh).listed
    indices = labels.take(row_at if listed is None else row_at[surface.polygons.corners_of(listed)])
    return mesh.replace(attributes={name: FaceVarying(values[kept], indices, mesh.attributes[name].linear)}, edits=None)
