"""Ptex coordinates: a quad, or a Loop triangle, is one Ptex face, and any other n-gon is n, one at each corner."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.numbering import ORIGINS


class Ptex:
    """The Ptex faces of a mesh's listed faces. Other faces and corners are numbered as in its structure."""

    def __init__(self, layout: Layout) -> None:
        self._structure, self.size = layout.structure, layout.rules.face_size
        self._listed = layout.listed
        sizes = layout.structure.surface.polygons.sizes
        self.counts = np.where(sizes == self.size, 1, sizes)
        if layout.listed is not None:
            self.counts *= np.bincount(layout.listed, minlength=len(sizes))
        self.first = np.cumsum(self.counts) - self.counts
        self.count = int(self.counts.sum())

    def owners(self) -> Indices:
        """The face that each Ptex face is part of."""
        return np.arange(len(self.counts), dtype=np.int32).repeat(self.counts)

    @cached_property
    def cage_faces(self) -> Indices:
        """As `owners`, but counting only the listed faces, as `Mesh.faces` does."""
        counts = self.counts if self._listed is None else self.counts[self._listed]
        return frozen(np.arange(len(counts), dtype=np.int32).repeat(counts))

    def of_corners(self, level: int, corners: Indices) -> tuple[Indices, Reals]:
        """The Ptex face and the coordinates of corners of a refined level."""
        polygons, per_face = self._structure.surface.polygons, self.size * 4**level
        if self._structure.gridded:
            face, within = np.divmod(corners, per_face)
            return self.first[face].astype(np.int32), _corner_coordinates(self.size, level).take(within, axis=0)
        # Each corner of the cage has a quarter of a quad, or else a whole Ptex face, which is a level less deep.
        half, within = np.divmod(corners, per_face // 4)
        face = polygons.face_of[half]
        k, whole = half - polygons.starts[face], self.counts[face] == 1
        less_deep = _corner_coordinates(4, level - 1) if level else np.zeros((1, 2))
        table = np.vstack([_corner_coordinates(4, level), less_deep])
        uv = table.take(within + np.where(whole, k, 4) * (per_face // 4), axis=0)
        return (self.first[face] + k * ~whole).astype(np.int32), uv


def _corner_coordinates(size: int, level: int) -> Reals:
    origin, scale = cells(size, level)
    return (origin[:, None] + scale[:, None, None] * ORIGINS[size][:size]).reshape(-1, 2)


def cells(sides: int, level: int, faces: int = 1) -> tuple[Reals, Reals]:
    """The origin and the signed size of each part that some Ptex faces have at `level`."""
    whole = np.zeros((faces, 2)), np.ones(faces)
    return child_cells(*cells(sides, level - 1, faces), sides) if level else whole


def child_cells(origin: Reals, size: Reals, sides: int) -> tuple[Reals, Reals]:
    """The four children of cells that cover `origin + size * (s, t)`. A middle triangle's size changes sign."""
    half = size[:, None] / 2
    signs = np.array([1, 1, 1, -1 if sides == 3 else 1])
    return (origin[:, None] + half[..., None] * ORIGINS[sides]).reshape(-1, 2), (half * signs).ravel()
