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
from subdivlab.mesh.edits.hierarchy import LocatedEdits
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.polygons import Polygons, polygons_taking_over
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.structure import Structure
from subdivlab.refine.faces import list_faces


@dataclass(frozen=True, eq=False)
class RefinedLayout:
    """The `Layout` of one channel of a cage after `level` steps. It lists only the faces that are not hidden.

    Counts come from formulas and faces from a kernel. Only `structure` spells out the refined topology on the host,
    which is slow, so the other members do without it.
    """

    chosen_device: Device | None  # None in a copy from a pickle, which uses the default
    cage: Structure
    level: int
    edits: LocatedEdits
    cage_listed: Indices | None = None  # the `listed` of the cage's own layout
    cage_faces: Indices | None = None  # for a tile, whose `cage` is a part: the whole cage's face for each of its faces

    def __getstate__(self) -> dict[str, Any]:
        return fields_only(self) | {"chosen_device": None}

    @property
    def device(self) -> Device:
        return choose_device(self.chosen_device)

    @property
    def rules(self) -> Rules:
        return self.cage.rules

    @property
    def refined(self) -> bool:
        return self.level > 0

    @cached_property
    def vertex_count(self) -> int:
        return refined_counts(self.cage.topology.counts, self.rules.triangles, self.level).vertices

    @cached_property
    def face_count(self) -> int:
        return int(self.children.sum())

    @property
    def corner_count(self) -> int:
        return self.face_count * self.rules.face_size if self.level else len(self.polygons.corners)

    @cached_property
    def children(self) -> Indices:
        """The number of listed faces that come from each face that the cage lists."""
        all_children = np.broadcast_to(self.cage.children_per_face(self.level), self.cage.holes.shape)
        if self._has_hole_edits:
            first_children = np.cumsum(all_children) - all_children
            counts = np.add.reduceat(~self._hidden, first_children, dtype=np.int64)
        else:
            counts = np.where(self.cage.holes, 0, all_children)
        return counts if self.cage_listed is None else counts[self.cage_listed]

    @cached_property
    def polygons(self) -> Polygons:
        if self.level:
            return polygons_taking_over(self.faces(on_device=False).ravel(), self.rules.face_size)
        faces = self.cage.topology.polygons
        return faces if self.listed is None else faces.take(self.listed)

    def faces(self, on_device: bool) -> AnyArray:
        """(faces, sides) at a level of 1 or more, made anew."""
        runtime = runtime_of(self.device)
        if self._has_hole_edits:  # the kernel can skip only whole faces of the cage
            faces = list_faces(runtime, self.cage, self.level).compress(~self._hidden, axis=0)
            return self.device.array(faces) if on_device else faces
        holes = self.cage.holes if self.cage.holes.any() else None
        return list_faces(runtime, self.cage, self.level, holes, on_device)

    @cached_property
    def listed(self) -> Indices | None:
        if self._has_hole_edits or self.cage.holes.any():
            return np.flatnonzero(~self._hidden)
        return None

    @property
    def holes(self) -> Indices:
        return np.empty(0, np.int32)

    @cached_property
    def parents(self) -> Indices:
        cage_faces = np.arange(len(self.children), dtype=np.int32) if self.cage_faces is None else self.cage_faces
        return cage_faces.repeat(self.children)

    @property
    def tagged(self) -> bool:
        stage = self.edits.stages(self.cage, self.level)[-1]
        sharpest = max(stage.structure.edge_tags.max(), stage.structure.vertex_tags.max())
        # Each step takes 1 off the largest finite sharpness at least, since Chaikin's rule only averages.
        steps = self.level - stage.level
        return bool(sharpest >= INFINITE or sharpest > steps)

    @property
    def inherits_faults(self) -> bool:
        surface = self.cage.surface
        if surface.non_manifold.any() or surface.non_manifold_edges.any():
            return True
        if not self.rules.triangles:
            return False
        # Around an inner vertex with two faces, Loop makes two edges between the same pair of points.
        is_inner = surface.count_at_vertices(surface.open_edges) == 0
        return bool((is_inner & (surface.face_valence == 2)).any())

    @property
    def sharp_along_whole_edges(self) -> bool:
        """Whether only the cage's edges are sharp, each as much at one end as at the other."""
        if self.edits.sharpenings:
            return False
        return self.rules.creasing == "uniform" or len(self.cage.semi_sharp_edges) == 0

    @cached_property
    def structure(self) -> Structure:
        return self.edits.structure_at(self.cage, self.level)

    @cached_property
    def _has_hole_edits(self) -> bool:
        return any(hiding.level <= self.level for hiding in self.edits.hidings)

    @cached_property
    def _hidden(self) -> Mask:
        return self.edits.hidden(self.cage, self.level)
