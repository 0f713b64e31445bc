"""A tessellation as a `Mesh`: finished polygons, which nothing smooths again."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subdivlab.mesh.arguments import checked_layout
from subdivlab.mesh.arrays import Indices, Reals, fields_only
from subdivlab.mesh.asset import Asset
from subdivlab.mesh.attributes import Attribute, PerFace
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.mesh import Mesh, assembled
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.structure import Structure

_RULES = Rules(scheme="bilinear")


@dataclass(frozen=True, eq=False)
class FinishedLayout:
    """The `Layout` of the listed faces of `source`, with the bilinear scheme and no tags or hidden faces.

    Nothing is asked of `source` until it is needed, so a refined layout's faces are still listed on first use.
    """

    source: Layout
    # For an adaptive tessellation, in place of the parents of `source`: each face's Ptex face, and their cage faces.
    ptex_faces: PerFace | None = None
    cage_faces: Indices | None = None

    __getstate__ = fields_only

    rules = _RULES
    listed = None
    tagged = False
    inherits_faults = False
    refined = True

    @property
    def vertex_count(self) -> int:
        return self.source.vertex_count

    @property
    def face_count(self) -> int:
        return self.source.face_count

    @property
    def corner_count(self) -> int:
        return self.source.corner_count

    @property
    def polygons(self) -> Polygons:
        return self.source.polygons

    @property
    def holes(self) -> Indices:
        return np.empty(0, np.int32)

    @cached_property
    def parents(self) -> Indices:
        if self.ptex_faces is None or self.cage_faces is None:
            return self.source.parents
        return self.cage_faces.take(self.ptex_faces.values)

    @cached_property
    def structure(self) -> Structure:
        return plain_layout(self.polygons, self.vertex_count).structure


def plain_layout(polygons: Polygons, vertex_count: int) -> Layout:
    """The layout of faces that are known to be valid. It finds their topology only if that is asked for."""
    return checked_layout(_RULES, vertex_count, polygons, creases=None, corners=None, holes=None)


def finished_mesh(points: Reals, layout: FinishedLayout, attributes: dict[str, Attribute], asset: Asset) -> Mesh:
    """A mesh that takes over its parts, unchecked. The limit includes the cage's edits, so it has none."""
    return assembled(points, Hierarchy(layout, ()), attributes, (), asset)
