"""The images that a mesh's materials are drawn with."""

from __future__ import annotations

import io
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.asset import Material

_MOST_PIXELS = 1024  # along a side. Larger textures are scaled down for the browser
_IMAGES_KEPT = 32
_NO_COLOR = (0.6, 0.6, 0.6)  # linear RGB
_OPAQUE = 255


@dataclass(frozen=True, eq=False)
class Image:
    """RGBA bytes with the bottom row first, which repeat. WebGL needs each side to be a power of two for that."""

    pixels: NDArray[np.uint8]


def texture_of(material: Material) -> Image | None:
    """A material's texture, or None if it has none that can be read."""
    if material.texture is None:
        return None
    try:
        changed_at = 0 if material.image else material.texture.stat().st_mtime_ns
    except OSError:
        return None
    return _read(material, changed_at)


@lru_cache(_IMAGES_KEPT)
def palette_of(materials: tuple[Material, ...]) -> tuple[Image, Reals]:
    """One pixel for each material's colour, and a last one for faces with no material. Also each one's (u, v)."""
    colors = [(material.color or _NO_COLOR)[:3] for material in materials] + [_NO_COLOR]
    side = _power_of_two(np.sqrt(len(colors)))
    row, column = np.divmod(np.arange(len(colors)), side)
    pixels = np.full((side, side, 4), _OPAQUE, np.uint8)
    pixels[row, column, :3] = (255 * _as_srgb(np.array(colors).clip(0, 1))).round()
    return Image(pixels), (np.stack([column, row], axis=1) + 0.5) / side


@lru_cache(_IMAGES_KEPT)
def _read(material: Material, changed_at: int) -> Image | None:
    """`changed_at` is only for the cache."""
    from PIL import Image as Pillow  # slow to import, and a first picture seldom needs it

    assert material.texture
    try:
        with Pillow.open(io.BytesIO(material.image) if material.image else material.texture) as file:
            width, height = (min(_power_of_two(side), _MOST_PIXELS) for side in file.size)
            top_row_first = file.convert("RGB").resize((width, height)).convert("RGBA")
    except (OSError, Pillow.DecompressionBombError):
        return None
    return Image(np.array(top_row_first)[::-1].copy())


def _power_of_two(least: float) -> int:
    return 2 ** int(np.ceil(np.log2(least)))


def _as_srgb(linear: Reals) -> Reals:
    """The transfer function of IEC 61966-2-1."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
