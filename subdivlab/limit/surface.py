"""The LimitSurface, as users see it.

LimitSurface ── LimitTopology   the Ptex faces and patch tables, shared by `replace(points=)`
      │               │
      └──────── LimitGeometry   one set of points and their patches; or else `TensorPoints`
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from subdivlab.compute.call import AnyArray, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.limit import inspection, per_face, refined_coordinates
from subdivlab.limit.coordinates import Coordinates, checked_coordinates, checked_faces
from subdivlab.limit.evaluate import evaluate, evaluate_with_deferred, find_patches
from subdivlab.limit.even_sampling import even_samples
from subdivlab.limit.geometry import LimitGeometry, geometry_with
from subdivlab.limit.inspection import Patches
from subdivlab.limit.integrals import measures
from subdivlab.limit.integrals.quadrature import quadrature
from subdivlab.limit.launch import DERIVATIVES
from subdivlab.limit.results import POINT_RESULTS, Samples, asked_for, derivative_names, returned, wanted_results
from subdivlab.limit.stencil_layers import layers_at
from subdivlab.limit.stencils import LimitStencils
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Reals, checked_level
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh
from subdivlab.tensors import autograd, is_tensor, untraced_methods, without_tensors

if TYPE_CHECKING:
    from subdivlab.query.closest import Closest
    from subdivlab.tessellate.shape import Displacement


class TensorPoints(Protocol):
    """The points of a surface that follows a tensor. autograd/surface.py implements this."""

    tensor: Any
    latest: LimitSurface  # a plain surface with the same topology. The tensor may have changed since it was made

    def detach(self) -> LimitSurface: ...

    def surface_at(self, points: AnyArray) -> LimitSurface: ...


@untraced_methods
class LimitSurface(Immutable):
    """The surface that subdividing a cage converges to, evaluated exactly.

    A sample is a Ptex `face` and its `uv`. A quad, or a Loop triangle, is one Ptex face, with u along its first edge.
    Any other n-gon is n of them, with (0, 0) at each corner in turn.

    >>> import subdivlab as sl
    >>> sl.LimitSurface(sl.shapes.cube()).evaluate(1, [0, 0]).points.round(6)
    array([-0.5, -0.5,  0.5])
    """

    # The attributes that follow tensors. The topology's cage has other values in their places, of the same shapes.
    _attribute_tensors: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, cage: Mesh, *, device: DeviceLike = None) -> None:
        if not isinstance(cage, Mesh):
            raise TypeError(f"cage must be a Mesh, not {type(cage).__name__}.")
        self._topology = LimitTopology(cage, choose_device(device))
        geometry = LimitGeometry(self._topology, cage)
        geometry.make_patches()
        self._points: LimitGeometry | TensorPoints = geometry

    @property
    def device(self) -> Device:
        """Where it computes. A surface that came out of a pickle takes that process's default."""
        return self._topology.device

    @property
    def cage(self) -> Mesh:
        """The cage, with the points and attributes that `replace` was given."""
        return geometry_of(self.detach()).cage

    @property
    def face_count(self) -> int:
        """The number of Ptex faces."""
        return self._topology.ptex.count

    @property
    def patches(self) -> Patches:
        """The patch table: each patch's face, depth, parameter range and kind."""
        return self._topology.patches

    def replace(self, *, points: Any = None, attributes: Mapping[str, Any] | None = None) -> LimitSurface:
        """The surface of the same cage with other points, or other values of some attributes. The tables are shared.

        Args:
            points: (vertices, 3), or a stack of frames, (..., vertices, 3). The results of `evaluate`, `closest` and
                `control_points` then gain its leading axes. It is a NumPy or a device array, or a PyTorch tensor.
            attributes: values by name. An attribute keeps its kind and its seams, and a new one has a row for each
                vertex. Those that are not named stay. The values may be tensors too.

        What is computed from a tensor is a tensor, with gradients. The surface follows one that is changed in place.
        """
        surface = self._with_attributes(attributes) if attributes else self
        return surface if points is None else surface._with_points(points)

    def detach(self) -> LimitSurface:
        """The plain surface of the moment, if this one follows any tensors. Any other surface is plain already."""
        plain = self if isinstance(self._points, LimitGeometry) else self._points.detach()
        values = {name: without_tensors(tensor.detach(), name) for name, tensor in self._attribute_tensors.items()}
        return plain.replace(attributes=values)

    def cage_faces(self, face: Any) -> AnyArray:
        """The index in `cage.faces` of each Ptex face, as int32 of the same shape. A miss, which is -1, stays -1.

        A device array gives a device array. NumPy faces out of range are refused. On a device they give -1.

        >>> import subdivlab as sl
        >>> sl.LimitSurface(sl.shapes.cone(4)).cage_faces([0, 2, 3, 12, -1]).tolist()
        [0, 0, 1, 4, -1]
        """
        if is_tensor(face):
            return autograd.look_up(self, LimitSurface.cage_faces, face)
        return per_face.cage_faces(self._topology, checked_faces(self._topology.ptex, face))

    def evaluate(
        self,
        face: Any,
        uv: Any,
        derivatives: int = 1,
        *,
        attribute: str | None = None,
        only: Iterable[str] | None = None,
        out: Any = None,
    ) -> Samples:
        """The point and its derivatives, up to order 0, 1 or 2, at samples. Misses and samples in holes give NaN.

        Args:
            face: (...) Ptex faces, which broadcast against `uv`. A face of -1 is a miss, whatever its `uv`.
            uv: (..., 2). NumPy coordinates out of range are refused. On a device they give NaN.
            attribute: evaluate this attribute instead of the points. A `PerFace` keeps its type.
            only: the names of the results to compute, such as `["du", "normals"]`, instead of `derivatives`.
            out: arrays for the results, which may be strided: a dictionary by name, a sequence, or earlier `Samples`.

        Results have the type of the cage's points, and are device arrays if `face` or `uv` is. They are tensors if one
        of those or the data is. Gradients then reach the data and `uv`.
        """
        at_tensors = out is None and (is_tensor(face) or is_tensor(uv))
        if at_tensors or tensor_of(self, attribute) is not None:
            return autograd.evaluate(self, face, uv, derivatives, attribute, only, out)
        at = checked_coordinates(self._topology.ptex, face, uv)
        names = asked_for(derivatives, only)
        if attribute is not None:
            arrays = self._evaluate_attribute(attribute, at, names, out, by_name=only is not None)
            return returned(Samples(arrays), out)

        geometry = geometry_of(self)
        wanted = wanted_results(names, out, POINT_RESULTS)
        if only is None and derivatives > 0:
            return returned(evaluate_with_deferred(geometry.polynomials, at, wanted, geometry.frame_shape), out)
        return returned(Samples(evaluate(geometry.polynomials, at, wanted, frame_shape=geometry.frame_shape)), out)

    def find(self, face: Any, uv: Any) -> AnyArray:
        """The row of `patches` that each sample lies in, or -1 for a miss and in a hole."""
        if is_tensor(face) or is_tensor(uv):
            return autograd.look_up(self, LimitSurface.find, face, uv)
        at = checked_coordinates(self._topology.ptex, face, uv)
        return find_patches(geometry_of(latest_plain(self)).polynomials, at)

    def control_points(self, patch: Any) -> Reals:
        """(k, 3) points that decide one patch. An array of patches gives (..., k, 3), padded with NaN to the longest.

        A regular patch has 16, or 12 under Loop, row by row, with mirror images beyond sharp edges. A single-crease one
        has its 16 as they are, and a linear one its corners. An irregular one has its vertex, the points around that,
        and then those further out. At a very high valence it has only the points over its own face, one level down,
        and those alone do not decide it. Among an array of patches, -1 gives NaN, so the results of `find` go in.
        """
        geometry = geometry_of(self)
        return inspection.control_points(geometry.polynomials, patch, geometry.frame_shape)

    def stencils(self, face: Any, uv: Any, derivatives: int = 1, *, attribute: str | None = None) -> LimitStencils:
        """The weights of the cage's vertices in each sample's point and derivatives. Samples are taken flat.

        The rows of misses and of samples in holes are NaN.
        """
        at = checked_coordinates(self._topology.ptex, face, uv)
        return LimitStencils(layers_at(geometry_of(self), attribute, at, derivative_names(derivatives)))

    def closest(self, points: Any, *, signed: bool = False, max_distance: float = math.inf) -> Closest:
        """The globally nearest point of the surface to each of (..., 3) `points`, in the type of the cage's points.

        Args:
            signed: make the distance negative inside the surface, which must be closed.
            max_distance: look no further than this, which is faster for points far away.

        A point that is not finite has a distance of NaN. If the surface's points or these are a tensor, so are the
        results, and all but `face` have gradients.

        >>> import subdivlab as sl
        >>> box = sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))
        >>> box.closest([[3, 0, 0], [0.75, 0, 0]], signed=True).distance.round(9)
        array([ 2.  , -0.25])
        """
        from subdivlab.query.closest import closest

        if is_tensor(points) or follows_a_tensor(self):
            return autograd.find_closest(self, points, signed, max_distance)
        return closest(self, points, signed=signed, max_distance=max_distance)

    def coordinates(self, level: int) -> tuple[Indices, Reals]:
        """`face` and `uv` of each vertex of `cage.subdivide(level)`. The face is -1 where no visible face uses it."""
        return refined_coordinates.point_coordinates(self._topology, checked_level(level))

    def face_coordinates(self, level: int) -> tuple[Indices, Reals]:
        """(m,) `face` and (m, sides, 2) `uv` of the faces of `cage.subdivide(level)`."""
        return refined_coordinates.face_coordinates(self._topology, level)

    def tessellate(
        self,
        level: int | None = None,
        *,
        tolerance: Any = None,
        max_edge: Any = None,
        displacement: Displacement | None = None,
    ) -> Mesh:
        """A watertight mesh whose vertices and attributes lie on the limit. Give a level, or else one limit or both.

        Args:
            level: take the faces of `cage.subdivide(level)`. Without a displacement, this adds "du" and "dv".
            tolerance: take few triangles that are within this distance of the surface, and the surface of them.
            max_edge: make no edge longer than this. Each limit is one number, or one for each vertex of the cage.
            displacement: a `Texture`, or a function from (n, 3) points and normals to (n,) heights or (n, 3) vectors.

        The mesh has the scheme "bilinear". Its attribute "normal" is exact, and a `FaceVarying` if anything is sharp.
        With limits, its `parents` are the cage's faces, and "ptex_face" and "ptex_uv" say where each triangle lies.
        A surface whose points are a tensor gives a `TensorMesh`, and calls a displacement function with tensors.

        >>> import subdivlab as sl
        >>> sl.LimitSurface(sl.shapes.cube().creased()).tessellate(tolerance=1e-6).faces.shape
        (12, 3)
        """
        from subdivlab.tessellate.choice import tessellate

        if follows_a_tensor(self):
            return autograd.tessellate(self, level, tolerance, max_edge, displacement)
        return tessellate(self.detach(), level, tolerance, max_edge, displacement)

    def sample(self, count: int, seed: Any = 0) -> tuple[Indices, Reals]:
        """`face` and `uv` of random samples, spread evenly by area."""
        return even_samples(geometry_of(self), count, seed)

    def area(self) -> Any:
        """The area, without holes: a float, or an array for a stack of frames.

        If the points are a tensor, then so are the area, the volume and the centroid, and they have gradients.

        >>> import subdivlab as sl
        >>> round(sl.LimitSurface(sl.shapes.cube().creased()).area(), 9)
        24.0
        """
        return autograd.area(self) if follows_a_tensor(self) else measures.area(geometry_of(self))

    def volume(self) -> Any:
        """The volume within a closed surface: a float, or an array for a stack of frames.

        It is positive whichever way the faces turn. A part inside another that faces the opposite way is a cavity.
        """
        return autograd.volume(self) if follows_a_tensor(self) else measures.volume(geometry_of(self))

    def centroid(self) -> Any:
        """The (3,) centre of mass of the solid, or of the area if the surface encloses nothing."""
        return autograd.centroid(self) if follows_a_tensor(self) else measures.centroid(geometry_of(self))

    def quadrature(self) -> tuple[Indices, Reals, Reals]:
        """`face`, `uv` and `weights` of samples, such that `weights @ values` integrates a smooth function's values.

        The weights add up to the area.
        """
        return quadrature(geometry_of(self))

    def mass_matrix(self) -> Any:
        """The integral of each product of two vertices' basis functions, as a symmetric `scipy.sparse.csr_array`.

        For values `f` and `g` at the cage's vertices, `f @ matrix @ g` integrates the product of their limits.
        """
        from subdivlab.limit.integrals.elements import mass_matrix  # since SciPy is slow to import

        return mass_matrix(geometry_of(self))

    def stiffness_matrix(self) -> Any:
        """Like `mass_matrix`, for the dot product of their gradients along the surface. It is positive semi-definite.

        It is the weak form of the negated Laplace-Beltrami operator, with no flux across a boundary.
        """
        from subdivlab.limit.integrals.elements import stiffness_matrix

        return stiffness_matrix(geometry_of(self))

    def __repr__(self) -> str:
        table = self._topology.table(None)
        creased = f", {table.single_crease_count:,} single-crease" if table.single_crease_count else ""
        patches = f"{table.regular_count:,} regular{creased} and {table.extraordinary_count:,} irregular patches"
        points = tensor_of(self)
        frame_shape = geometry_of(self).frame_shape if points is None else points.shape[:-2]
        frames = f", in {' × '.join(map(str, frame_shape))} frames" if frame_shape else ""
        tensor = ", following a tensor" if points is not None or self._attribute_tensors else ""
        return f"<LimitSurface: {self.face_count:,} Ptex faces, {patches}{frames}{tensor}>"

    def __getstate__(self) -> tuple[LimitGeometry | TensorPoints, dict[str, Any]]:
        return self._points, dict(self._attribute_tensors)

    def __setstate__(self, state: tuple[LimitGeometry | TensorPoints, dict[str, Any]]) -> None:
        # This touches no device, so that a process can receive a surface and pass it on.
        points, self._attribute_tensors = state
        self._topology = points.topology if isinstance(points, LimitGeometry) else topology_of(points.latest)
        self._points = points

    def __deepcopy__(self, memo: dict[int, Any]) -> LimitSurface:
        # In the copy of a PyTorch model, the surface follows the copies of the tensors.
        if not (follows_a_tensor(self) or self._attribute_tensors):
            return self
        points = deepcopy(self._points, memo) if follows_a_tensor(self) else self._points
        return _surface_of(self._topology, points, deepcopy(dict(self._attribute_tensors), memo))

    def _with_points(self, points: Any) -> LimitSurface:
        points = points if is_tensor(points) else as_array(points, "points")
        shape = self._topology.cage.points.shape
        if points.shape[-2:] != shape:
            raise MeshError(f"points must have shape {shape}, or be a stack of such frames, not {tuple(points.shape)}.")
        if is_tensor(points):
            followed = autograd.FollowedTensor(points, latest_plain(self))
            return _surface_of(self._topology, followed, self._attribute_tensors)
        return _surface_of(self._topology, geometry_with(self._topology, points), self._attribute_tensors)

    def _with_attributes(self, given: Mapping[str, Any]) -> LimitSurface:
        if not isinstance(given, Mapping):
            raise MeshError(f"attributes must be a dictionary from names to arrays, not {type(given).__name__}.")
        cage = self._topology.cage
        tensors = {name: tensor for name, tensor in self._attribute_tensors.items() if name not in given}
        changes = {}
        for name, values in given.items():
            if not is_tensor(values):
                changes[name] = values
                continue
            tensors[name] = values
            if name not in cage.attributes or cage.values(name).shape != values.shape:
                changes[name] = np.zeros(values.shape)
        if not changes:
            return _surface_of(self._topology, self._points, tensors)

        topology = self._topology.with_attributes(changes)
        geometry = geometry_of(latest_plain(self)).on_topology(topology)
        return _surface_of(topology, geometry, tensors).replace(points=tensor_of(self))

    def _evaluate_attribute(
        self, attribute: str, at: Coordinates, names: Iterable[str], out: Any, *, by_name: bool
    ) -> dict[str, AnyArray]:
        """A result that the attribute lacks is an error if it was asked for `by_name`, and else is left out."""
        cage = self._topology.cage
        if isinstance(cage.attributes.get(attribute), PerFace):
            values = cage.values(attribute)
            possible = per_face.possible_results(values)
            if not by_name:
                names = [name for name in names if name in possible]
            wanted = wanted_results(names, out, possible)
            return per_face.evaluate_per_face(geometry_of(latest_plain(self)), values, at, wanted)

        polynomials = self._topology.attribute_polynomials(attribute)
        row_shape = cage.values(attribute).shape[1:]
        return evaluate(polynomials, at, wanted_results(names, out, DERIVATIVES), row_shape)


def topology_of(surface: LimitSurface) -> LimitTopology:
    """All of a surface that it shares with those that `replace(points=)` makes of it."""
    return surface._topology


def geometry_of(surface: LimitSurface) -> LimitGeometry:
    """A surface's points and their patches. If it follows a tensor, they are those of this moment."""
    points = surface._points
    return points if isinstance(points, LimitGeometry) else geometry_of(points.detach())


def frames_of(surface: LimitSurface) -> Iterator[LimitSurface]:
    """The surface of each frame of a stack, in the order of `np.ndindex`."""
    return (_surface_of(surface._topology, frame) for frame in geometry_of(surface).frames)


def follows_a_tensor(surface: LimitSurface) -> bool:
    """Whether a surface's points are a tensor, and so may change."""
    return not isinstance(surface._points, LimitGeometry)


def tensor_of(surface: LimitSurface, attribute: str | None = None) -> Any:
    """The tensor that a surface's points or one of its attributes follow, or None."""
    if attribute is not None:
        return surface._attribute_tensors.get(attribute)
    return None if isinstance(surface._points, LimitGeometry) else surface._points.tensor


def latest_plain(surface: LimitSurface) -> LimitSurface:
    """Like `detach`, for a caller to whom the values of the tensors do not matter. It reads none."""
    points = surface._points
    if not isinstance(points, LimitGeometry):
        return points.latest
    return _surface_of(surface._topology, points) if surface._attribute_tensors else surface


def plain_surface_at(surface: LimitSurface, values: AnyArray | None) -> LimitSurface:
    """The surface whose points are these `values` of the tensor that they follow. They are None if there is none."""
    return (
        surface if values is None or isinstance(surface._points, LimitGeometry) else surface._points.surface_at(values)
    )


def _surface_of(
    topology: LimitTopology, points: LimitGeometry | TensorPoints, attribute_tensors: Mapping[str, Any] | None = None
) -> LimitSurface:
    surface = object.__new__(LimitSurface)  # the constructor would build a new topology
    surface._topology = topology
    surface._points = points
    if attribute_tensors:
        surface._attribute_tensors = attribute_tensors
    return surface
