"""Light and textures, as small images.

Light is a *matcap*: a picture of a lit ball, looked up by the normal as the eye sees it. So the light follows the
camera, and a browser and a figure shade alike.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Reals

CLAY = (0.64, 0.77, 0.93)
_STRIPES = 9


@cache
def light(name: str) -> NDArray[np.uint8]:
    """An RGBA image, bottom row first: "clay", "white" to be multiplied by a colour, or "zebra"."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 384 if name == "zebra" else 96) / 0.99] * 2)
    normals = unit(np.stack([x, y, np.sqrt((1 - x * x - y * y).clip(0))], axis=-1))
    if name == "zebra":  # a mirror inside a tube that is striped along its length
        across, toward = 2 * normals[..., 2] * normals[..., 1], 2 * normals[..., 2] ** 2 - 1
        stripe = (np.sin(_STRIPES * np.arctan2(across, toward + 1.2) * 2) * 4 + 0.5).clip(0, 1)
        return _image((0.16 + 0.84 * stripe[..., None]) * (0.55 + 0.45 * _diffuse(normals)))
    shine = (normals @ unit(np.array([-0.22, 0.32, 1]))).clip(0)[..., None]
    rim = (1 - normals[..., 2:]) ** 3 * (normals @ unit(np.array([0.8, 0.5, 0]))).clip(0)[..., None]
    gloss = 0.13 * shine**70 + 0.05 * shine**10 + 0.25 * rim
    return _image(_diffuse(normals) * CLAY + 1.5 * gloss if name == "clay" else 0.03 + 0.94 * _diffuse(normals) + gloss)


@cache
def texture(name: str) -> NDArray[np.uint8]:
    """An RGBA image: "checker", which repeats; "dot"; or a matplotlib colormap along u."""
    steps = (np.arange(256) + 0.5) / 256
    if name == "checker":
        u, v = np.meshgrid(steps, steps)
        dark = ((u * 16).astype(int) + (v * 16).astype(int)) % 2 > 0
        return _image(np.where(dark[..., None], np.stack([0.2 + 0.65 * u, 0.3 + 0.45 * v, 0.7 - 0.3 * u], -1), 0.97))
    if name == "dot":
        radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, 32)] * 2))
        image = _image(np.interp(radius, [0.62, 0.8], [1, 0.55])[..., None].repeat(3, axis=-1))
        image[..., 3] = np.interp(radius, [0.88, 1], [255, 0])
        return image
    from matplotlib import colormaps  # slow to import, and a first picture seldom needs it

    return _image(colormaps[name](steps)[None, :, :3].repeat(2, axis=0))


def unit(vectors: Reals) -> Reals:
    """Vectors of length 1, or 0 if they were."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(length > 0, length, 1)


def _diffuse(normals: Reals) -> Reals:
    """A warm key light from the upper left, which wraps round a little, a cool fill, and the sky and the floor."""
    key = ((normals @ unit(np.array([-0.5, 0.5, 0.75])) + 0.25) / 1.25).clip(0)[..., None] ** 1.3
    fill = (normals @ unit(np.array([0.8, -0.25, 0.5]))).clip(0)[..., None] ** 2
    return 0.5 + 0.1 * normals[..., 1:2] ** 2 + key * (0.49, 0.48, 0.46) + fill * (0.1, 0.12, 0.16)


def _image(colors: NDArray[Any]) -> NDArray[np.uint8]:
    return np.pad((colors.clip(0, 1) * 255).round().astype(np.uint8), ((0, 0), (0, 0), (0, 1)), constant_values=255)
