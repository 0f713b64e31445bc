"""Scenes of instanced limit surfaces, and rays cast at them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.device import Device
from subdivlab.compute.selection import DeviceLike, device as choose_device, on_host
from subdivlab.compute.structs import pack, struct
from subdivlab.errors import DeviceError
from subdivlab.immutable import Immutable
from subdivlab.limit.surface import LimitSurface, follows_a_tensor
from subdivlab.mesh.arrays import frozen
from subdivlab.mesh.mesh import Mesh
from subdivlab.query.batches import INT32, VIEW, bits, brought, collect, declare, fields_on_host, vectors
from subdivlab.query.forest import Forest, forest_of
from subdivlab.query.instances import RECORD, Columns, Placement, checked_columns, place, record_columns
from subdivlab.query.launches import Pass, run_queries
from subdivlab.query.order import Curve
from subdivlab.tensors import untraced_methods
from subdivlab.text import counted

_ALL = 0xFFFFFFFF
RAY_INPUTS = struct("RayInputs", origin=VIEW, direction=VIEW, start=VIEW, end=VIEW, mask=VIEW)
_OUTPUTS = {"t": 0, "instance": None, "id": None, "face": None, "uv": 2, "points": 3, "normals": 3}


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
    mask: int = _ALL

    RECORD: ClassVar[np.dtype[Any]] = RECORD

    def __post_init__(self) -> None:
        _check_surface(self.surface)
        transform = np.eye(4) if self.transform is None else np.array(as_array(self.transform, "transform"), np.float64)
        if transform.shape != (4, 4):
            raise ValueError(f"transform must have shape (4, 4), not {transform.shape}.")
        object.__setattr__(self, "transform", frozen(transform))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, transform=frozen(state["transform"]))


@dataclass(frozen=True, eq=False, repr=False)
class Hits:
    """Each ray's first hit. For a miss, `t` is infinite, `instance`, `id` and `face` are -1, and the rest are NaN.

    For rays of shape (..., 3), `t` and the int32 `instance`, `id` and `face` are (...), and `uv` is (..., 2).
    `points` and unit `normals` are (..., 3), in the scene's space. A normal points out of its surface, not toward the
    ray. From a pickle, all are NumPy arrays.
    """

    t: AnyArray
    instance: AnyArray
    id: AnyArray
    face: AnyArray
    uv: AnyArray
    points: AnyArray
    normals: AnyArray

    __getstate__ = fields_on_host

    def __repr__(self) -> str:
        return f"<Hits: {', '.join(_OUTPUTS)} for {counted(self.t.size, 'ray')}>"


@untraced_methods
class Scene(Immutable):
    """Instances of limit surfaces, with hierarchies over both. It lives on its surfaces' device.

    A pickle holds its `surfaces` and instances, with what their device arrays hold by then. The hierarchies are built
    again for the first rays.

    >>> import subdivlab as sl
    >>> box = sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))
    >>> hits = sl.Scene([sl.Instance(box)]).raycast([0, 0, 5], [[0, 0, -2], [0, 1, 0]])
    >>> hits.t.round(9), hits.instance.tolist()
    (array([ 2., inf]), [0, -1])
    """

    def __init__(self, instances: Iterable[Instance], *, device: DeviceLike = None) -> None:
        if not isinstance(instances, Iterable):
            raise TypeError(f"instances must be a list of Instance, not {type(instances).__name__}.")
        instances, numbers = list(instances), dict[LimitSurface, int]()
        for instance in instances:
            if not isinstance(instance, Instance):
                raise TypeError(f"instances must all be Instance, not {type(instance).__name__}.")
        columns = Columns(
            np.array([instance.transform for instance in instances]).reshape(-1, 4, 4),
            np.array([numbers.setdefault(instance.surface, len(numbers)) for instance in instances]),
            np.array([row if instance.id is None else instance.id for row, instance in enumerate(instances)]),
            np.array([instance.mask for instance in instances]),
            None,
            None,
        )
        self._build(list(numbers), columns, device)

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
        scene._build(_listed(surfaces), Columns(transforms, surface, ids, masks, indices, count), device)
        return scene

    @classmethod
    def from_records(cls, surfaces: LimitSurface | Sequence[LimitSurface], records: Any, **options: Any) -> Scene:
        """Like `from_arrays`, for (n,) `Instance.RECORD` on the host or the device. It takes `indices` and `count`."""
        transforms, surface, ids, masks = record_columns(records)
        return cls.from_arrays(surfaces, transforms, surface=surface, ids=ids, masks=masks, **options)

    def refit(self, surfaces: LimitSurface | Sequence[LimitSurface] | None = None, *, transforms: Any = None) -> Scene:
        """A new scene with moved `surfaces`, each from `replace(points=...)` on one of `self.surfaces`, or transforms.

        `transforms` is (n, 4, 4) or (n, 3, 4), with a row for each of the scene's. The surfaces' trees keep their
        shape, which saves sorting but slows rays if the points move very far. Device arrays that the scene was made
        from are read again.
        """
        scene = type(self).__new__(type(self))
        columns = self._columns if transforms is None else self._columns._replace(transforms=transforms)
        if surfaces is None:
            scene._build(list(self.surfaces), columns, self.device, self._forest)
        elif len(moved := _listed(surfaces)) != len(self.surfaces):
            raise ValueError(f"The scene has {counted(len(self.surfaces), 'surface')}, not {len(moved)}.")
        else:
            scene._build(moved, columns, self.device, Forest(moved, self._forest) if moved else None)
        return scene

    def raycast(
        self, origins: Any, directions: Any, *, t_min: Any = 0, t_max: Any = math.inf, mask: Any = _ALL
    ) -> Hits:
        """The first hit of each ray `origin + t * direction` with t from `t_min` to `t_max`, on either side of a face.

        `origins` and `directions` are (..., 3) and the rest are (...). All broadcast, and any may be on the device,
        which keeps the results there. These have the type of the cages' points. A ray that is not finite, or has no
        direction, misses. One that starts on a surface needs a `t_min` above 0 to leave it.

        Rays in float64 keep their precision until they are beside a surface, even if that is in float32.
        """
        arrays = [vectors(origins, "origins"), vectors(directions, "directions")]
        arrays += [as_array(t_min, "t_min"), as_array(t_max, "t_max"), bits(mask, "mask")]
        rows = (3,), (3,), (), (), ()
        try:
            shape = np.broadcast_shapes(*(a.shape[: a.ndim - len(row)] for a, row in zip(arrays, rows, strict=True)))
        except ValueError:
            shapes = ", ".join(str(array.shape) for array in arrays)
            raise ValueError(f"origins, directions, t_min, t_max and mask do not match: they are {shapes}.") from None
        count, forest, (nodes, placed, bounds) = math.prod(shape), self._forest, self._placement
        with Call(forest.runtime, *arrays) as call:
            targets = declare(call, shape, _OUTPUTS, forest.dtype)
            given = _ray_type(forest, *arrays[:2])
            types = given, given, given, given, INT32
            views = [brought(call, a, shape, row, kind) for a, row, kind in zip(arrays, rows, types, strict=True)]
            inputs = dict(zip(["origin", "direction", "start", "end", "mask"], views, strict=True))
            arguments = {
                **forest.arguments,
                "top": nodes,
                "placed": placed,
                "rays": pack(RAY_INPUTS, **{name: each.view for name, each in inputs.items()}),
                **{f"{name}s": each.buffer for name, each in inputs.items()},
                **dict(zip(["ts", "rows", "ids", "faces", "uvs", "hits", "normals"], targets, strict=True)),
            }
            cast = forest.kernel("query/scene.cl", "cast_rays", given)
            curve = Curve(forest, bounds, None, given, *views[:2])
            from_host = all(isinstance(array, np.ndarray) for array in arrays)
            run_queries(forest.runtime, count, [Pass(cast, arguments)], curve.order_of, wait=from_host)
            return Hits(**collect(call, shape, _OUTPUTS))

    @property
    def surfaces(self) -> tuple[LimitSurface, ...]:
        """The surfaces that its instances show."""
        return self._surfaces

    @property
    def device(self) -> Device:
        """The device of its surfaces."""
        return self._device

    def __repr__(self) -> str:
        most = "" if self._columns.count is None else "at most "
        return f"<Scene: {most}{counted(self._columns.most, 'instance')} of {counted(len(self.surfaces), 'surface')}>"

    def __getstate__(self) -> dict[str, Any]:
        columns = Columns(*map(on_host, self._columns))
        if isinstance(columns.count, np.ndarray):
            columns = columns._replace(count=min(max(columns.count.item(), 0), columns.most))
        return {"_surfaces": self._surfaces, "_columns": columns}

    @cached_property
    def _device(self) -> Device:
        return self.surfaces[0].device if self.surfaces else choose_device()

    @cached_property
    def _forest(self) -> Forest:
        return forest_of(self.surfaces or [LimitSurface(Mesh(np.eye(3), [[0, 1, 2]], holes=[0]), device=self.device)])

    @cached_property
    def _placement(self) -> Placement:
        return place(self._forest, self._columns)

    def _build(
        self, surfaces: list[LimitSurface], columns: Columns, device: DeviceLike, forest: Forest | None = None
    ) -> None:
        columns = checked_columns(len(surfaces), columns)
        self._surfaces: tuple[LimitSurface, ...] = tuple(surfaces)
        if device is not None:
            self._device = choose_device(device)
        if surfaces and surfaces[0].device is not self.device:
            raise DeviceError(f"The surfaces are on {surfaces[0].device.label}. Pass the same device= to LimitSurface.")
        if forest:
            self._forest = forest
        self._columns: Columns = Columns(*(a.copy() if isinstance(a, np.ndarray) else a for a in columns))
        self._placement = place(self._forest, self._columns)


def _ray_type(forest: Forest, origins: AnyArray, directions: AnyArray) -> np.dtype[Any]:
    """The widest type, unless the surfaces and the rays are float32. A shared row such as [0, 0, -1] passes as that."""
    others = [array for array in (origins, directions) if array.dtype != np.float32]
    single = not others or (len(others) == 1 and _is_one_float32_row(others[0]))
    return forest.dtype if single else forest.wide


def _is_one_float32_row(array: AnyArray) -> bool:
    with np.errstate(over="ignore"):
        return isinstance(array, np.ndarray) and array.size == 3 and np.array_equal(array.astype(np.float32), array)


def _check_surface(surface: Any) -> None:
    if not isinstance(surface, LimitSurface):
        hint = " Make one with LimitSurface(cage)." * isinstance(surface, Mesh)
        raise TypeError(f"A surface must be a LimitSurface, not {type(surface).__name__}.{hint}")
    if follows_a_tensor(surface):
        raise TypeError("A scene cannot follow a surface's tensor. Call .detach() on the surface.")


def _listed(surfaces: Any) -> list[LimitSurface]:
    listed = list(surfaces) if isinstance(surfaces, Iterable) else [surfaces]
    for surface in listed:
        _check_surface(surface)
    return listed
