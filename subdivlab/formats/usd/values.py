"""Getting and setting the values of USD's attributes: arrays, and tokens.

USD keeps points and sharpness in float32, and programs expect primvars in it. Where that loses bits, a *twin* in the
namespace `subdivlab` has the float64 values. A twin counts only as long as it rounds to its original, so that another
program's changes win.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Sdf, Usd

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Reals, one_of

_DEFAULT_TIME = Usd.TimeCode.Default()


class TokenOption(NamedTuple):
    """A prim's attribute whose value is one of some tokens, and what each means in subdivlab."""

    name: str
    meanings: dict[str, Any]

    def get(self, prim: Any, time: Any) -> Any:
        token = prim.GetAttribute(self.name).Get(time)
        one_of(token, tuple(self.meanings), self.name)
        return self.meanings[token]

    def set(self, prim: Any, value: Any) -> None:
        token = next(token for token, meaning in self.meanings.items() if meaning == value)
        prim.GetAttribute(self.name).Set(token)


def get_integers(prim: Any, name: str, time: Any) -> Indices:
    """A prim's int[]."""
    values = _get_array(prim.GetAttribute(name), time)
    if values.size and (values.ndim != 1 or values.dtype.kind not in "iu"):
        raise MeshError(f"{name} must be an int[].")
    return values.astype(np.int64)


def get_reals(prim: Any, name: str, time: Any, row_shape: tuple[int, ...] = ()) -> Reals:
    """A prim's float[], or with a `row_shape` of (3,) its point3f[]."""
    values = get_exact(prim.GetAttribute(name), time)
    if values.size and (values.shape[1:] != row_shape or values.dtype.kind not in "iuf"):
        raise MeshError(f"{name} must be a {'point3f' if row_shape else 'float'}[].")
    return values.astype(np.float64).reshape(-1, *row_shape)


def get_exact(attribute: Any, time: Any) -> NDArray[Any]:
    """An attribute's array. Reals are float64, and come from the twin if that counts."""
    values = _get_array(attribute, time)
    if values.dtype.kind != "f":
        return values
    twin = attribute.GetPrim().GetAttribute(_twin_name(attribute))
    if twin:
        exact = _get_array(twin, time)
        if _rounds_to(exact, values):
            return exact.reshape(values.shape)
    return values.astype(np.float64)


def set_array(attribute: Any, values: NDArray[Any], time: Any = _DEFAULT_TIME) -> None:
    """Set an attribute, with the values converted to its type."""
    array_class = attribute.GetTypeName().type.pythonClass  # such as Vt.Vec3fArray
    dtype = np.array(array_class(1)).dtype  # an array of one item shows NumPy's name for its type
    with np.errstate(over="ignore"):
        attribute.Set(array_class.FromNumpy(np.ascontiguousarray(values, dtype)), time)


def set_exact(attribute: Any, values: Reals) -> None:
    """Set an attribute, and give it a twin if that rounds the values."""
    set_array(attribute, values)
    if not np.array_equal(_get_array(attribute, _DEFAULT_TIME), values, equal_nan=True):
        twin = attribute.GetPrim().CreateAttribute(_twin_name(attribute), Sdf.ValueTypeNames.DoubleArray)
        set_array(twin, values.ravel())


def set_exact_frames(attribute: Any, frames: Reals) -> None:
    """Give an attribute of float32 a sample at each of the times 0, 1, 2 and so on, and a twin if it needs one."""
    prim = attribute.GetPrim()
    needs_twin = prim.HasAttribute(_twin_name(attribute)) or not np.array_equal(frames.astype(np.float32), frames)
    twin = prim.CreateAttribute(_twin_name(attribute), Sdf.ValueTypeNames.DoubleArray) if needs_twin else None
    for time, values in enumerate(frames):
        set_array(attribute, values, time)
        if twin is not None:
            set_array(twin, values.ravel(), time)


def _get_array(attribute: Any, time: Any) -> NDArray[Any]:
    """An attribute's value as an array, which is empty if it has none."""
    value = attribute.Get(time)
    return np.array(() if value is None else value, ndmin=1)


def _twin_name(attribute: Any) -> str:
    return f"subdivlab:{attribute.GetName()}"


def _rounds_to(exact: NDArray[Any], values: Reals) -> bool:
    if exact.dtype != np.float64 or exact.size != values.size:
        return False
    with np.errstate(over="ignore"):
        return np.array_equal(exact.astype(values.dtype), values.ravel(), equal_nan=True)
