"""What a mesh remembers of the asset that it is: its up axis, its unit, its parts' names and its materials."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import finite, one_of

UP_AXES = ("y", "z")
NO_MATERIAL = -1  # in the attribute "material"


@dataclass(frozen=True)
class Material:
    """How some faces look. They are those whose `PerFace` attribute "material" is its index in `Asset.materials`.

    Args:
        name: any text.
        color: the base colour, as linear RGB or RGBA from 0 to 1.
        texture: the path of an image that multiplies the colour, at the attribute "uv". It is made absolute.
        image: the bytes of that file, if it was embedded in another. `texture` is then only its name.

    >>> Material("brick", color=[0.5, 0.1, 0])
    Material(name='brick', color=(0.5, 0.1, 0.0), texture=None)
    """

    name: str
    color: tuple[float, ...] | None = None
    texture: Path | None = None
    image: bytes | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise MeshError(f"A material's name must be a string, not {self.name!r}.")
        if self.color is not None:
            color = finite(self.color, f"The colour of material {self.name!r}", "component")
            if color.shape not in ((3,), (4,)):
                raise MeshError(f"The colour of material {self.name!r} must be RGB or RGBA, not {self.color!r}.")
            object.__setattr__(self, "color", tuple(color.tolist()))
        if self.image is not None and (not isinstance(self.image, bytes) or self.texture is None):
            raise MeshError(f"The image of material {self.name!r} must be bytes, with their file's name as texture=.")
        if self.texture is not None:
            if not isinstance(self.texture, str | os.PathLike):
                raise MeshError(f"The texture of material {self.name!r} must be a path, not {self.texture!r}.")
            texture = Path(self.texture)
            object.__setattr__(self, "texture", texture.absolute() if self.image is None else texture)

    def replace(self, **changes: Any) -> Material:
        """A material with some of the constructor's arguments changed. A new texture drops the embedded image."""
        if "texture" in changes:
            changes.setdefault("image", None)
        return replace(self, **changes)


@dataclass(frozen=True)
class Asset:
    """What files say of a mesh besides its shape. It stays the same through every operation, and is saved again.

    Args:
        up: the axis that points up, "y" or "z". None if it is not known.
        unit: the length of 1 in metres, such as 0.01 for centimetres. None if it is not known.
        parts: a name for each value of the `PerFace` attribute "part". A mesh of one part needs no such attribute.
        materials: a `Material` for each value of the `PerFace` attribute "material", in which -1 means none.
            A mesh of one material needs no such attribute.
        finished: whether a bilinear mesh is finished polygons, and not a cage. USD calls that the scheme `none`.

    >>> Asset(up="z", unit=0.001, parts=["Lid", "Jar"])
    Asset(up='z', unit=0.001, parts=('Lid', 'Jar'), materials=(), finished=False)
    """

    up: str | None = None
    unit: float | None = None
    parts: tuple[str, ...] = ()
    materials: tuple[Material, ...] = ()
    finished: bool = False

    def __post_init__(self) -> None:
        if self.up is not None:
            one_of(self.up, UP_AXES, "up")
        if self.unit is not None:
            if not isinstance(self.unit, Real) or not 0 < self.unit < math.inf:
                raise MeshError(f"unit must be a positive number of metres, not {self.unit!r}.")
            object.__setattr__(self, "unit", float(self.unit))
        object.__setattr__(self, "parts", _tuple_of(self.parts, str, "parts"))
        object.__setattr__(self, "materials", _tuple_of(self.materials, Material, "materials"))
        object.__setattr__(self, "finished", bool(self.finished))

    def replace(self, **changes: Any) -> Asset:
        """An asset with some of the constructor's arguments changed."""
        return replace(self, **changes)


def checked_asset(asset: Any) -> Asset:
    """The argument of `Mesh`, for which None means that nothing is known."""
    if asset is None:
        return Asset()
    if not isinstance(asset, Asset):
        raise MeshError(f"asset must be an Asset, not {type(asset).__name__}.")
    return asset


def _tuple_of(given: Any, kind: type, what: str) -> tuple[Any, ...]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        items = tuple(given)
        if all(isinstance(item, kind) for item in items):
            return items
    raise MeshError(f"{what} must be a list of {kind.__name__} objects.")
