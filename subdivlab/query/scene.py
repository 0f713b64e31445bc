"""Scenes of instanced limit surfaces."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device, on_host
from subdivlab.errors import DeviceError
from subdivlab.immutable import Immutable
from subdivlab.limit.surface import LimitSurface, follows_a_tensor
from subdivlab.mesh.arrays import Reals, frozen
from subdivlab.mesh.mesh import Mesh
from subdivlab.query.bottom_level import BottomLevel, bottom_level_of
from subdivlab.query.instances import RECORD, InstanceArrays, checked_instances, record_field
from subdivlab.query.raycast import Hits, RayArrays, cast_rays, checked_rays
from subdivlab.query.top_level import TopLevel, build_top_level
from subdivlab.tensors import autograd, has_derivatives, is_tensor, untraced_methods
from subdivlab.text import counted

_ALL_BITS = 0xFFFFFFFF


@untraced_methods
@dataclass(frozen=True, eq=False)
class Instance(Immutable):
    """A surface, placed by a 4×4 `transform` that acts on column vectors.

    `id` is any 32-bit number for hits to report, by default the instance's place in the scene. A ray sees the
    instance if their masks share a bit. `Instance.RECORD` is the 64-byte dtype that `Scene.from_records` takes.
    """

    surface: LimitSurface
    transform: Any = None
    _: KW_ONLY
    id: int | None = None
    mask: int = _ALL_BITS

    RECORD: ClassVar[np.dtype[Any]] = RECORD

    def __post_init__(self) -> None:
        _check_surface(self.surface)
        transform = np.eye(4) if self.transform is None else self.transform
        if not (is_tensor(transform) and has_derivatives(transform)):
            transform = frozen(np.array(as_array(transform, "transform"), np.float64))
        if transform.shape != (4, 4):
            raise ValueError(f"transform must have shape (4, 4), not {tuple(transform.shape)}.")
        object.__setattr__(self, "transform", transform)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not is_tensor(self.transform):
            frozen(self.transform)  # arrays come out of a pickle writeable


@untraced_methods
class Scene(Immutable):
    """Instances of limit surfaces, with a BVH over the instances and one over each surface.

    It lives on its surfaces' device. A pickle holds its `surfaces` and instances, with what their device arrays hold
    by then. The BVHs are built again for the first rays.

    It follows the tensors of its surfaces, and transforms that are tensors with gradients. Each `raycast` then builds
    the BVHs for their present values.

    >>> import subdivlab as sl
    >>> box = sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))
    >>> hits = sl.Scene([sl.Instance(box)]).raycast([0, 0, 5], [[0, 0, -2], [0, 1, 0]])
    >>> hits.t.round(9), hits.instance.tolist()
    (array([ 2., inf]), [0, -1])
    """

    def __init__(self, instances: Iterable[Instance], *, device: DeviceLike = None) -> None:
        surfaces, arrays = _as_arrays(instances)
        self._build(surfaces, arrays, device)

    @classmethod
    def from_arrays(
        cls,
        surfaces: LimitSurface | Sequence[LimitSurface],
        transforms: Any,
        *,
        surface: Any = None,
        ids: Any = None,
        masks: Any = None,
        indices: Any = None,
        count: Any = None,
        device: DeviceLike = None,
    ) -> Scene:
        """A scene from NumPy or device arrays with a row for each instance. Nothing is read back from the device.

        Args:
            transforms: (n, 4, 4) or (n, 3, 4).
            surface: (n,) numbers in `surfaces`, needed if there are several.
            ids, masks: (n,), as for `Instance`.
            indices: (k,) rows to use. Hits still report the row.
            count: use only the first so many rows, or indices: an int, or a one-element device array.

        A singular transform or a number out of range is an error on the host. On the device its row is left out.
        """
        scene = cls.__new__(cls)
        scene._build(_listed(surfaces), InstanceArrays(transforms, surface, ids, masks, indices, count), device)
        return scene

    @classmethod
    def from_records(cls, surfaces: LimitSurface | Sequence[LimitSurface], records: Any, **options: Any) -> Scene:
        """Like `from_arrays`, for (n,) `Instance.RECORD` on the host or the device. It takes `indices` and `count`."""
        return cls.from_arrays(
            surfaces,
            record_field(records, "transform"),
            surface=record_field(records, "surface"),
            ids=record_field(records, "id"),
            masks=record_field(records, "mask"),
            **options,
        )

    def refit(self, surfaces: LimitSurface | Sequence[LimitSurface] | None = None, *, transforms: Any = None) -> Scene:
        """A new scene with moved `surfaces`, each from `replace(points=...)` on one of `self.surfaces`, or transforms.

        `transforms` is (n, 4, 4) or (n, 3, 4), with a row for each of the scene's. The surfaces' trees keep their
        shape, which saves sorting but slows rays if the points move very far. Device arrays that the scene was made
        from are read again.
        """
        scene = type(self).__new__(type(self))
        arrays = self._arrays if transforms is None else self._arrays._replace(transforms=transforms)
        if surfaces is None:
            scene._build(list(self.surfaces), arrays, self.device, None if _any_moves(self.surfaces) else self._bottom)
            return scene
        moved = _listed(surfaces)
        if len(moved) != len(self.surfaces):
            raise ValueError(f"The scene has {counted(len(self.surfaces), 'surface')}, not {len(moved)}.")
        can_refit = moved and not _any_moves([*moved, *self.surfaces])
        bottom = BottomLevel(moved, refit_of=self._bottom) if can_refit else None
        scene._build(moved, arrays, self.device, bottom)
        return scene

    def raycast(
        self, origins: Any, directions: Any, *, t_min: Any = 0, t_max: Any = math.inf, mask: Any = _ALL_BITS
    ) -> Hits:
        """The first hit of each ray `origin + t * direction` with t from `t_min` to `t_max`, on either side of a face.

        `origins` and `directions` are (..., 3) and the rest are (...). All broadcast, and any may be on the device,
        which keeps the results there. These have the type of the cages' points. A ray that is not finite, or has no
        direction, misses. One that starts on a surface needs a `t_min` above 0 to leave it.

        Rays in float64 keep their precision until they are beside a surface, even if that is in float32.

        If any argument is a tensor, or the scene follows one, the results are tensors. Those of real numbers then have
        gradients, to the surfaces' points, the transforms, the origins and the directions. A miss passes none.
        """
        rays = RayArrays(origins, directions, t_min, t_max, mask)
        if self._follows_tensors or any(map(is_tensor, rays)):
            return autograd.cast_rays(self, rays)
        return cast_rays(self._bottom, self._top, checked_rays(rays))

    @property
    def surfaces(self) -> tuple[LimitSurface, ...]:
        """The surfaces that its instances show."""
        return self._surfaces

    @property
    def device(self) -> Device:
        """The device of its surfaces."""
        return self._device

    def __repr__(self) -> str:
        at_most = "" if self._arrays.count is None else "at most "
        return f"<Scene: {at_most}{counted(self._arrays.most, 'instance')} of {counted(len(self.surfaces), 'surface')}>"

    def __getstate__(self) -> dict[str, Any]:
        arrays = InstanceArrays(*map(on_host, self._arrays))
        if isinstance(arrays.count, np.ndarray):  # a count on the device is clamped, but one on the host is checked
            arrays = arrays._replace(count=min(max(arrays.count.item(), 0), arrays.most))
        return {"_surfaces": self._surfaces, "_arrays": arrays}

    def __deepcopy__(self, memo: dict[int, Any]) -> Scene:
        # In the copy of a PyTorch model, the scene follows the copies of the tensors.
        if not self._follows_tensors:
            return self
        transforms = self._arrays.transforms
        copied = transforms if isinstance(transforms, np.ndarray | cla.Array) else deepcopy(transforms, memo)
        return self.refit(deepcopy(self.surfaces, memo), transforms=copied)

    @cached_property
    def _follows_tensors(self) -> bool:
        return _any_moves(self.surfaces) or not isinstance(self._arrays.transforms, np.ndarray | cla.Array)

    # These three are worked out on first use in a scene that came out of a pickle. `_build` may set them.

    @cached_property
    def _device(self) -> Device:
        return self.surfaces[0].device if self.surfaces else choose_device()

    @cached_property
    def _bottom(self) -> BottomLevel:
        return bottom_level_of(self.surfaces or [_surface_with_no_faces(self.device)])

    @cached_property
    def _top(self) -> TopLevel:
        return build_top_level(self._bottom, self._arrays)

    def _build(
        self, surfaces: list[LimitSurface], given: InstanceArrays, device: DeviceLike, bottom: BottomLevel | None = None
    ) -> None:
        if has_derivatives(given.transforms):  # their values are checked when rays are cast
            followed = given.transforms if is_tensor(given.transforms) else list(map(_matrix, given.transforms))
            checked = checked_instances(given._replace(transforms=_identities_like(followed)), len(surfaces))
            checked = checked._replace(transforms=followed)
        else:
            checked = checked_instances(given, len(surfaces))
        self._surfaces: tuple[LimitSurface, ...] = tuple(surfaces)
        if device is not None:
            self._device = choose_device(device)
        if surfaces and surfaces[0].device is not self.device:
            raise DeviceError(f"The surfaces are on {surfaces[0].device.label}. Pass the same device= to LimitSurface.")
        if bottom is not None:
            self._bottom = bottom
        # A refit or a pickle reads the arrays again, and the caller may have changed their own by then.
        copies = [array.copy() if isinstance(array, np.ndarray) else array for array in checked]
        self._arrays: InstanceArrays = InstanceArrays(*copies)
        if not self._follows_tensors:
            self._top = build_top_level(self._bottom, self._arrays)


def instances_of(scene: Scene) -> InstanceArrays:
    """Transforms that the scene follows are a tensor, or a list of tensors and arrays."""
    return scene._arrays


def levels_at(
    scene: Scene, surfaces: Sequence[LimitSurface], transforms: AnyArray | None
) -> tuple[BottomLevel, TopLevel]:
    """A scene's BVHs, given the plain surfaces of the moment, and the values of any transforms that it follows."""
    if not scene._follows_tensors:
        return scene._bottom, scene._top
    bottom = bottom_level_of(surfaces) if _any_moves(scene.surfaces) else scene._bottom
    arrays = scene._arrays
    if transforms is not None:
        arrays = checked_instances(arrays._replace(transforms=transforms), len(surfaces))
    return bottom, build_top_level(bottom, arrays)


def _any_moves(surfaces: Iterable[LimitSurface]) -> bool:
    return any(map(follows_a_tensor, surfaces))


def _matrix(transform: Any) -> Any:
    return transform if is_tensor(transform) else np.array(as_array(transform, "transforms"))


def _identities_like(transforms: Any) -> Reals:
    """Valid transforms of the same shape, or else something of that shape to be refused."""
    shapes = (
        [tuple(transforms.shape)] if is_tensor(transforms) else {(len(transforms), *each.shape) for each in transforms}
    )
    if len(shapes) > 1:
        raise ValueError("transforms must all have one shape, (4, 4) or (3, 4).")
    (shape,) = shapes
    return np.broadcast_to(np.eye(*shape[1:]) if len(shape) == 3 else 0.0, shape)


def _as_arrays(instances: Iterable[Instance]) -> tuple[list[LimitSurface], InstanceArrays]:
    """The distinct surfaces of some instances, and the instances as arrays."""
    if not isinstance(instances, Iterable):
        raise TypeError(f"instances must be a list of Instance, not {type(instances).__name__}.")
    instances = list(instances)
    for instance in instances:
        if not isinstance(instance, Instance):
            raise TypeError(f"instances must all be Instance, not {type(instance).__name__}.")
    surfaces = list(dict.fromkeys(instance.surface for instance in instances))
    number_of_surface = {surface: number for number, surface in enumerate(surfaces)}
    transforms = [instance.transform for instance in instances]
    arrays = InstanceArrays(
        transforms=transforms if any(map(is_tensor, transforms)) else np.array(transforms).reshape(-1, 4, 4),
        surface=np.array([number_of_surface[instance.surface] for instance in instances]),
        ids=np.array([row if instance.id is None else instance.id for row, instance in enumerate(instances)]),
        masks=np.array([instance.mask for instance in instances]),
    )
    return surfaces, arrays


def _surface_with_no_faces(device: Device) -> LimitSurface:
    """It stands in for the surfaces of an empty scene, since a bottom level needs one."""
    return LimitSurface(Mesh(np.eye(3), [[0, 1, 2]], holes=[0]), device=device)


def _check_surface(surface: Any) -> None:
    if not isinstance(surface, LimitSurface):
        hint = " Make one with LimitSurface(cage)." if isinstance(surface, Mesh) else ""
        raise TypeError(f"A surface must be a LimitSurface, not {type(surface).__name__}.{hint}")


def _listed(surfaces: Any) -> list[LimitSurface]:
    listed = list(surfaces) if isinstance(surfaces, Iterable) else [surfaces]
    for surface in listed:
        _check_surface(surface)
    return listed
