"""Tessellations whose points have gradients.

Which faces there are is decided on the plain surface, and no derivative passes through that. Each vertex then stays at
its own `face` and `uv`, and moves with the surface there.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch

from subdivlab.autograd.constants import home_of, tensor_copy
from subdivlab.autograd.conversion import as_constant, as_real
from subdivlab.autograd.differentials import with_derivatives_of
from subdivlab.autograd.surface import data_of
from subdivlab.autograd.vectors import dot
from subdivlab.caching import memoized
from subdivlab.limit.coordinates import MISS
from subdivlab.limit.refined_coordinates import point_coordinates
from subdivlab.limit.surface import LimitSurface, tensor_of, topology_of
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Reals, checked_level
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner
from subdivlab.tensors import untraced_methods
from subdivlab.tessellate.texture import Texture


@untraced_methods
class TensorMesh:
    """The tessellation of a surface that follows a tensor. Any other member is that of the plain mesh, `detach()`."""

    def __init__(
        self, points: torch.Tensor, faces: Any, face: torch.Tensor, uv: torch.Tensor, make_mesh: Callable[[], Mesh]
    ) -> None:
        self.points = points
        """(..., vertices, 3), with gradients."""
        self.faces = faces
        """(faces, sides) int64, as a tensor. Faces that differ in size, as a cage's may, are as in a `Mesh`."""
        self.face = face
        """The Ptex face of each vertex. `surface.evaluate(mesh.face, mesh.uv)` gives normals and attributes there."""
        self.uv = uv
        """(vertices, 2) coordinates in those faces."""
        self._make_mesh = make_mesh

    def detach(self) -> Mesh:
        """The plain mesh, as it was when this one was made."""
        return self._mesh

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(Mesh, name):
            raise AttributeError(f"A TensorMesh has no attribute {name!r}.")
        return getattr(self.detach(), name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mesh": self._mesh, "_make_mesh": None}

    def __repr__(self) -> str:
        return f"<TensorMesh: {len(self.face):,} vertices, {len(self.faces):,} faces>"

    @cached_property
    def _mesh(self) -> Mesh:
        return self._make_mesh()


def tessellate(
    surface: LimitSurface, level: int | None, tolerance: Any, max_edge: Any, displacement: Any
) -> TensorMesh:
    """`LimitSurface.tessellate`, for a surface whose points are a tensor."""
    home = home_of([tensor_of(surface)])
    data = data_of(surface, home)
    assert data is not None
    present = surface.replace(points=data, attributes=_copies_of_attributes(surface))
    for_arrays = _for_arrays(displacement, data) if callable(displacement) else displacement

    def make_mesh() -> Mesh:
        return present.detach().tessellate(level, tolerance=tolerance, max_edge=max_edge, displacement=for_arrays)

    if level is not None and tolerance is None and max_edge is None:
        faces, face, uv = (_own(each) for each in _uniform_layout(topology_of(surface), checked_level(level), home))
        points = _uniform_points(present, level, face, uv)
        mesh = TensorMesh(points, faces, face, uv, make_mesh)
    else:
        plain = make_mesh()
        triangles = plain.polygons.corners.reshape(-1, 3).astype(np.int64)
        arrays = triangles, *_adaptive_coordinates(present, plain, displacement is not None)
        faces, face, uv = (tensor_copy(array, home, surface.device) for array in arrays)
        mesh = TensorMesh(present.evaluate(face, uv, 0).points, faces, face, uv, lambda: plain)

    if displacement is not None:
        displaced = tensor_copy(mesh.detach().points, home, surface.device)
        offsets = _offsets(present, mesh, displacement, displaced - mesh.points.detach())
        mesh.points = with_derivatives_of(mesh.points + offsets, displaced)
    return mesh


def _copies_of_attributes(surface: LimitSurface) -> dict[str, torch.Tensor]:
    """The attributes that are tensors, as they are now."""
    tensors = {name: tensor_of(surface, name) for name in topology_of(surface).cage.attributes}
    return {name: tensor.clone() for name, tensor in tensors.items() if tensor is not None}


def _own(kept: Any) -> Any:
    """A copy of a tensor, which its caller may change."""
    return kept.clone() if isinstance(kept, torch.Tensor) else kept


# ---- Where the vertices are


@memoized
def _uniform_layout(topology: LimitTopology, level: int, home: torch.device) -> tuple[Any, torch.Tensor, torch.Tensor]:
    """The faces, and each vertex's `face` and `uv`. They are kept, so that an optimiser's steps upload nothing."""
    faces = _refiner(topology, level).faces
    face, uv = (tensor_copy(array, home, topology.device) for array in point_coordinates(topology, level))
    if isinstance(faces, np.ndarray):
        return tensor_copy(faces, home, topology.device).long(), face, uv
    return faces, face, uv


@memoized
def _refiner(topology: LimitTopology, level: int) -> Refiner:
    return Refiner(topology.cage, level, device=topology.device)


@memoized
def _has_unused_vertices(topology: LimitTopology, level: int) -> bool:
    face, _ = point_coordinates(topology, level)
    return bool((face == MISS).any())


def _uniform_points(surface: LimitSurface, level: int, face: torch.Tensor, uv: torch.Tensor) -> torch.Tensor:
    """A vertex of no visible face has no limit, and keeps its refined place."""
    topology = topology_of(surface)
    points = surface.evaluate(face, uv, 0).points
    if not _has_unused_vertices(topology, level):
        return points
    return torch.where(face[:, None] == MISS, _refiner(topology, level)(tensor_of(surface)), points)


def _adaptive_coordinates(surface: LimitSurface, mesh: Mesh, is_displaced: bool) -> tuple[Indices, Reals]:
    """Each vertex's `face` and `uv`, which are those of one of the corners at it."""
    face = mesh.attributes["ptex_face"].values.repeat(3)
    ptex_uv = mesh.attributes["ptex_uv"]
    vertices = mesh.polygons.corners
    corners = np.arange(len(vertices))
    if is_displaced:  # at a crease, the vertex moved along the normal of one side. Put that side's corners last
        at = surface.detach().evaluate(face, ptex_uv.values[ptex_uv.indices], only=["points", "normals"])
        corners = np.abs(((mesh.points[vertices] - at.points) * at.normals).sum(axis=1)).argsort()
    corner_at_vertex = np.zeros(len(mesh.points), int)
    corner_at_vertex[vertices[corners]] = corners
    return face[corner_at_vertex], ptex_uv.values[ptex_uv.indices[corner_at_vertex]]


# ---- Displacement


def _for_arrays(function: Callable[..., Any], like: torch.Tensor) -> Callable[[Reals, Reals], Any]:
    """A displacement of tensors as one of arrays, for choosing the faces."""

    def of_arrays(points: Reals, normals: Reals) -> Any:
        with torch.no_grad():
            amounts = function(
                *(torch.tensor(each, dtype=like.dtype, device=like.device) for each in (points, normals))
            )
        return as_constant(amounts.detach() if isinstance(amounts, torch.Tensor) else amounts, "The displacement")

    return of_arrays


def _offsets(surface: LimitSurface, mesh: TensorMesh, displacement: Any, values: torch.Tensor) -> torch.Tensor:
    """How far the vertices are displaced, with gradients. A texture's heights and vectors stay as they are."""
    is_used = mesh.face[:, None] != MISS
    normals = surface.evaluate(mesh.face, mesh.uv, only=["normals"]).normals.where(is_used, 0)
    if isinstance(displacement, Texture):
        has_heights = displacement.values.shape[-1] == 1
        return dot(values, normals.detach()) * normals if has_heights else values
    amounts = as_real(torch.as_tensor(displacement(mesh.points, normals), device=normals.device)).to(normals.dtype)
    is_vectors = amounts.shape[1:] == (3,)
    return amounts.where(is_used, 0) if is_vectors else amounts.reshape(-1, 1) * normals
