"""Images that displace a surface."""

from __future__ import annotations

import math
import os
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import finite, frozen, numbers

MOST_TEXELS = 2**28  # in a file, which is 16,384 squared
_USED_CHANNELS = {1: 1, 2: 1, 3: 3, 4: 3}  # by the number that an image has. The last of two or four is alpha


class Texture(Immutable):
    """An image of heights or of vectors, for `surface.tessellate(displacement=)`. It is bilinear, and repeats.

    Args:
        image: a file, such as PNG, TIFF or OpenEXR, or an array of (rows, columns) or (rows, columns, channels).
            Row 0 is the top, at v = 1. One channel is a height along the normal, and three are a vector in the
            model's own axes. Alpha is ignored. Integers of 8 or 16 bits are scaled to 0..1.
        scale: the displacement is `scale * (value - offset)`.
        offset: the value that leaves the surface where it is.
        attribute: the cage's attribute that has the texture coordinates.

    >>> Texture(np.uint8([[0, 255], [51, 102]]), scale=0.1)
    <Texture: 2 × 2 heights, scale 0.1, offset 0, at 'uv'>
    """

    def __init__(
        self, image: str | os.PathLike[str] | ArrayLike, scale: float = 1, offset: float = 0, attribute: str = "uv"
    ) -> None:
        if not isinstance(attribute, str):
            raise TypeError(f"attribute must be the name of an attribute, not {attribute!r}.")
        self._scale = _finite_number(scale, "scale")
        self._offset = _finite_number(offset, "offset")
        self._attribute = attribute
        self._values = _texels(_read_image(Path(image)) if isinstance(image, str | os.PathLike) else image)

    @property
    def values(self) -> NDArray[np.floating[Any]]:
        """(rows, columns, 1 or 3), read-only, before `scale` and `offset`."""
        return frozen(self._values)

    @property
    def scale(self) -> float:
        """The displacement for a value of 1 above `offset`."""
        return self._scale

    @property
    def offset(self) -> float:
        """The value that leaves the surface where it is."""
        return self._offset

    @property
    def attribute(self) -> str:
        """The name of the texture coordinates."""
        return self._attribute

    def __repr__(self) -> str:
        rows, columns, channels = self._values.shape
        kind = "heights" if channels == 1 else "vectors"
        return (
            f"<Texture: {columns} × {rows} {kind}, scale {self.scale:g}, offset {self.offset:g}, at {self.attribute!r}>"
        )


def _finite_number(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value!r}.")
    return float(value)


def _texels(image: Any) -> NDArray[np.floating[Any]]:
    """A checked copy of an image, as (rows, columns, 1 or 3) floats."""
    given = numbers(image, "A texture")
    texels = given[..., None] if given.ndim == 2 else given
    if texels.ndim != 3 or not texels.size or texels.shape[2] not in _USED_CHANNELS:
        raise MeshError(f"A texture must have shape (rows, columns) or (rows, columns, 1 to 4), not {given.shape}.")
    texels = texels[..., : _USED_CHANNELS[texels.shape[2]]]
    if texels.dtype.kind in "iu":
        if texels.dtype.itemsize > 2:
            raise MeshError(f"A texture must hold floats, or integers of 8 or 16 bits, not {texels.dtype}.")
        return texels / np.float32(np.iinfo(texels.dtype).max)
    return finite(texels.astype(np.promote_types(texels.dtype, np.float32)), "A texture", "row")


def _read_image(path: Path) -> NDArray[Any]:
    """A file's pixels as floats, with no change of colour space. OpenImageIO scales integers to 0..1."""
    import OpenImageIO

    path.stat()  # so that a missing file raises the usual error
    options = OpenImageIO.ImageSpec()
    options.attribute("oiio:UnassociatedAlpha", 1)  # or else the colours would be multiplied by alpha
    file = OpenImageIO.ImageInput.open(str(path), options)
    if file is None:
        raise MeshError(f"{path} cannot be read as an image: {OpenImageIO.geterror()}")
    try:
        header = file.spec()
        if header.image_pixels() > MOST_TEXELS:
            raise TooLargeError(f"{path} has {header.image_pixels():,} pixels; the limit is {MOST_TEXELS:,}.")
        pixels = file.read_image(0, 0, 0, min(header.nchannels, max(_USED_CHANNELS)), "float")
        if pixels is None:
            raise MeshError(f"{path} cannot be read as an image: {file.geterror()}")
        return pixels
    finally:
        file.close()
