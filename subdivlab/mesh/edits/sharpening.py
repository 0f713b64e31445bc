"""Sharpness edits: finding their edges and vertices, and changing those tags."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.edits.addresses import NOWHERE
from subdivlab.mesh.edits.kinds import SharpnessEdit
from subdivlab.mesh.layout import as_tags
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.rules.seams import cut_open
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import edge_of


class Sharpening(NamedTuple):
    """A sharpness edit that is addressed by corners (see addresses.py). Half-edge h is the one that leaves corner h."""

    level: int
    halves: Indices  # one along each edge
    edge_sharpness: Reals
    corners: Indices  # one at each vertex
    vertex_sharpness: Reals
    op: str


def sharpening_of(edit: SharpnessEdit, cage: Structure) -> Sharpening:
    """An edit of `cage`, checked and addressed by corners."""
    surface = cage.refined(edit.level).surface
    tags = as_tags(edit.creases, edit.corners, surface.vertex_count, signed=True)
    edges = tags.edges_in(surface, f"A sharpness edit at level {edit.level}")
    corners = surface.corner_at[tags.vertices]
    on_faces = corners != NOWHERE  # the sharpness of any other vertex changes nothing
    return Sharpening(
        level=edit.level,
        halves=surface.half_at[edges],
        edge_sharpness=tags.pair_sharpness,
        corners=corners[on_faces],
        vertex_sharpness=tags.vertex_sharpness[on_faces],
        op=edit.op,
    )


def sharpened(structure: Structure, edits: Sequence[Sharpening]) -> Structure:
    """`structure` with edits, which are addressed by its own corners, applied in order."""
    surface = structure.surface
    edge_tags = structure.edge_tags.copy()
    vertex_tags = structure.vertex_tags.copy()
    for edit in edits:
        edges = edge_of(surface.sides[edit.halves])
        vertices = surface.corners[edit.corners]
        edge_tags[edges] = _changed(edge_tags[edges], edit.op, edit.edge_sharpness)
        vertex_tags[vertices] = _changed(vertex_tags[vertices], edit.op, edit.vertex_sharpness)
    edited = replace(structure, edge_tags=edge_tags, vertex_tags=vertex_tags)
    if structure.seam_mode is None:
        return edited

    # Which face-varying values are pinned depends on sharpness, so that is decided again.
    topology = structure.topology
    return cut_open(edited, topology.corners, topology.vertex_count, structure.seam_mode).structure


def _changed(sharpness: Reals, op: str, amounts: Reals) -> Reals:
    if op == "set":
        return amounts
    # Every tag from INFINITE up means the same, so taking something off any of them gives the same too.
    return (sharpness.clip(max=INFINITE) + amounts).clip(min=0)
