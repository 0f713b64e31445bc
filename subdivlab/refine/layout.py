"""The layout of a refined mesh. Each part is made when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.selection import device as choose_device
from subdivlab.mesh.arrays import Indices, Mask, fields_only
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.polygons import Polygons, polygons_taking_over
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.structure import Structure
from subdivlab.refine.faces import list_faces


@dataclass(frozen=True, eq=False)
class RefinedLayout:
    """`cage`, which is one of `hierarchy`'s channels, after `level` steps."""

    chosen_device: Device | None  # None in a copy from a pickle, which uses the default
    hierarchy: Hierarchy
    cage: Structure
    level: int

    def __getstate__(self) -> dict[str, Any]:
        return fields_only(self) | {"chosen_device": None}

    @property
    def device(self) -> Device:
        return choose_device(self.chosen_device)

    @property
    def rules(self) -> Rules:
        return self.cage.rules

    @cached_property
    def vertex_count(self) -> int:
        return refined_counts(self.cage.topology.counts, self.rules.triangles, self.level)[0]

    @cached_property
    def face_count(self) -> int:
        return int(self.children.sum())

    @property
    def corner_count(self) -> int:
        return self.face_count * self.rules.face_size if self.level else len(self.polygons.corners)

    @cached_property
    def children(self) -> Indices:
        """The number of listed faces that come from each face that the cage lists."""
        counts = self.cage.children_per_face(self.level) * ~self.cage.holes
        if self._edited_holes is not None:
            sizes = np.broadcast_to(self.cage.children_per_face(self.level), counts.shape)
            counts = np.add.reduceat(~self._edited_holes, np.cumsum(sizes) - sizes, dtype=np.int64)
        listed = self.hierarchy.layout.listed
        return counts if listed is None else counts[listed]

    @cached_property
    def polygons(self) -> Polygons:
        if self.level:
            return polygons_taking_over(self.faces(on_device=False).ravel(), self.rules.face_size)
        faces = self.cage.topology.polygons
        return faces if self.listed is None else faces.take(self.listed)

    def faces(self, on_device: bool) -> AnyArray:
        """(faces, sides) at a level of 1 or more, made anew."""
        if self._edited_holes is None:
            holes = self.cage.holes if self.cage.holes.any() else None
            return list_faces(runtime_of(self.device), self.cage, self.level, holes, on_device)
        faces = list_faces(runtime_of(self.device), self.cage, self.level).compress(~self._edited_holes, axis=0)
        return self.device.array(faces) if on_device else faces

    @cached_property
    def listed(self) -> Indices | None:
        if self._edited_holes is None and not self.cage.holes.any():
            return None
        return np.flatnonzero(~self.hierarchy.hidden(self.level))

    @property
    def holes(self) -> Indices:
        return np.empty(0, np.int32)

    @cached_property
    def parents(self) -> Indices:
        return np.arange(len(self.children), dtype=np.int32).repeat(self.children)

    @property
    def tagged(self) -> bool:
        start, last = self.hierarchy.stages(self.cage, self.level)[-1]
        sharpest = max(last.edge_tags.max(), last.vertex_tags.max())  # Chaikin's rule makes nothing sharper than that
        return bool(sharpest >= INFINITE or sharpest > self.level - start)

    @property
    def inherits_faults(self) -> bool:
        surface = self.cage.surface
        if surface.non_manifold.any() or surface.non_manifold_edges.any():
            return True
        if not self.rules.triangles:
            return False
        inner = surface.count_at_vertices(surface.open_edges) == 0
        return bool((inner & (surface.face_valence == 2)).any())  # Loop makes two edges between the same points there

    @property
    def sharp_along_whole_edges(self) -> bool:
        """Whether only the cage's edges are sharp, each as much at one end as at the other."""
        return not self.hierarchy.sharpenings and (
            self.rules.creasing == "uniform" or not len(self.cage.semi_sharp_edges)
        )

    @cached_property
    def structure(self) -> Structure:
        return self.hierarchy.structure_at(self.cage, self.level)

    @cached_property
    def _edited_holes(self) -> Mask | None:
        """All hidden faces, if hole edits hide any."""
        edited = any(hiding.level <= self.level for hiding in self.hierarchy.hidings)
        return self.hierarchy.hidden(self.level) if edited else None
