"""Ptex coordinates: a quad, or a Loop triangle, is one Ptex face, and any other n-gon is n, one at each corner.

This is OpenSubdiv's convention (Far::PtexIndices). A *cell* is the part of a Ptex face that one refined face covers.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals, frozen, marked
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.numbering import ORIGINS


class Ptex:
    """The Ptex faces of a mesh's listed faces. Other faces and corners are numbered as in its structure."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._listed = layout.listed
        self.size = layout.rules.face_size  # the number of sides of a Ptex face
        polygons = layout.polygons if layout.listed is None else layout.structure.surface.polygons
        sizes = polygons.sizes
        self.counts = np.where(sizes == self.size, 1, sizes)  # how many Ptex faces each face has
        if layout.listed is not None:
            self.counts[~marked(layout.listed, len(sizes))] = 0
        self.first = np.cumsum(self.counts) - self.counts  # each face's first Ptex face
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
        if not self._layout.structure.gridded:
            return self._of_pinwheel_corners(level, corners)
        faces, within_face = np.divmod(corners, self.size * 4**level)
        uv = _corner_coordinates(self.size, level).take(within_face, axis=0)
        return self.first[faces].astype(np.int32), uv

    def _of_pinwheel_corners(self, level: int, corners: Indices) -> tuple[Indices, Reals]:
        """Each corner of the cage makes a grid: a quarter of a quad's Ptex face, or a whole one of another polygon."""
        polygons = self._layout.structure.surface.polygons
        corners_per_grid = 4**level
        halves, within_grid = np.divmod(corners, corners_per_grid)
        faces = polygons.face_of[halves]
        k = halves - polygons.starts[faces]  # the cage corner's number in its face
        in_quad = self.counts[faces] == 1
        ptex_faces = self.first[faces] + np.where(in_quad, 0, k)

        # One table holds five grids: a quad's four quarters, and then the whole Ptex face, which is a level less deep.
        quarters = _corner_coordinates(4, level)
        whole = _corner_coordinates(4, level - 1) if level else np.zeros((1, 2))
        grid_starts = np.where(in_quad, k * corners_per_grid, len(quarters))
        uv = np.vstack([quarters, whole]).take(grid_starts + within_grid, axis=0)
        return ptex_faces.astype(np.int32), uv


def _corner_coordinates(sides: int, level: int) -> Reals:
    """(u, v) at each corner that one Ptex face has at `level`."""
    origins, sizes = cells(sides, level)
    unit_corners = ORIGINS[sides][:sides]
    return (origins[:, None] + sizes[:, None, None] * unit_corners).reshape(-1, 2)


def cells(sides: int, level: int, faces: int = 1) -> tuple[Reals, Reals]:
    """The origin and the signed size of each cell that some Ptex faces have at `level`."""
    origins: Reals = np.zeros((faces, 2))
    sizes: Reals = np.ones(faces)
    for _ in range(level):
        origins, sizes = child_cells(origins, sizes, sides)
    return origins, sizes


def child_cells(origin: Reals, size: Reals, sides: int) -> tuple[Reals, Reals]:
    """The four children of cells that cover `origin + size * (s, t)`. A middle triangle's size changes sign."""
    half_size = size[:, None] / 2
    signs = np.array([1, 1, 1, -1] if sides == 3 else [1, 1, 1, 1])
    child_origins = origin[:, None] + half_size[..., None] * ORIGINS[sides]
    return child_origins.reshape(-1, 2), (half_size * signs).ravel()
