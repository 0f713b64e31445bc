"""Light and textures, as small RGBA images with the bottom row first.

Light is a *matcap*: a picture of a lit ball, looked up by the normal as the eye sees it (x right, y up, z toward the
eye). So the light follows the camera, and a browser and a figure shade alike.

The directions, strengths and exponents of the lights were chosen by eye.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.lab.geometry import unit
from subdivlab.lab.picture.images import Image
from subdivlab.mesh.arrays import Reals

BALL_RADIUS = 0.99  # the share of a matcap's width that the ball covers

_CLAY = (0.64, 0.77, 0.93)
_MATCAP_PIXELS = 96
_ZEBRA_PIXELS = 384
_ZEBRA_STRIPES = 9
_TEXTURE_PIXELS = 256
_CHECKER_SQUARES = 16  # along each side
_DOT_PIXELS = 32


@cache
def matcap(name: str) -> NDArray[np.uint8]:
    """The ball for "clay", for "zebra", or for "white", which is to be multiplied by a colour."""
    if name == "zebra":
        normals = _ball_normals(_ZEBRA_PIXELS)
        return _image((0.16 + 0.84 * _stripes(normals)) * (0.55 + 0.45 * _diffuse(normals)))
    normals = _ball_normals(_MATCAP_PIXELS)
    if name == "clay":
        return _image(_diffuse(normals) * _CLAY + 1.5 * _gloss(normals))
    return _image(0.03 + 0.94 * _diffuse(normals) + _gloss(normals))


def texture(source: str | Image) -> NDArray[np.uint8]:
    """An image's pixels, or those for "checker", for "dot", or for a matplotlib colormap, which runs along u."""
    return source.pixels if isinstance(source, Image) else _named_texture(source)


def repeats(source: str | Image) -> bool:
    """Whether a texture starts again past 0 and 1."""
    return isinstance(source, Image) or source == "checker"


@cache
def _named_texture(name: str) -> NDArray[np.uint8]:
    pixel_centres = (np.arange(_TEXTURE_PIXELS) + 0.5) / _TEXTURE_PIXELS
    if name == "checker":
        return _checker(*np.meshgrid(pixel_centres, pixel_centres))
    if name == "dot":
        return _dot()
    from matplotlib import colormaps  # slow to import, and a first picture seldom needs it

    rgb = colormaps[name](pixel_centres)[:, :3]
    return _image(np.stack([rgb, rgb]))


def _ball_normals(pixels: int) -> Reals:
    """(pixels, pixels, 3). Pixels outside the ball get the normal of its outline."""
    steps = np.linspace(-1, 1, pixels) / BALL_RADIUS
    x, y = np.meshgrid(steps, steps)
    z = np.sqrt((1 - x * x - y * y).clip(min=0))
    return unit(np.stack([x, y, z], axis=-1))


def _facing(normals: Reals, direction: tuple[float, float, float]) -> Reals:
    """(..., 1): the cosine between each normal and a direction."""
    return (normals @ unit(np.array(direction)))[..., None]


def _diffuse(normals: Reals) -> Reals:
    """RGB from a warm key light at the upper left, a cool fill at the lower right, and the sky and the floor."""
    wrap = 0.25  # how far the key light reaches round the far side
    key = ((_facing(normals, (-0.5, 0.5, 0.75)) + wrap) / (1 + wrap)).clip(min=0) ** 1.3
    fill = _facing(normals, (0.8, -0.25, 0.5)).clip(min=0) ** 2
    ambient = 0.5 + 0.1 * normals[..., 1:2] ** 2
    return ambient + key * (0.49, 0.48, 0.46) + fill * (0.1, 0.12, 0.16)


def _gloss(normals: Reals) -> Reals:
    """A tight highlight inside a broad one, and a rim light at the upper right."""
    highlight = _facing(normals, (-0.22, 0.32, 1)).clip(min=0)
    rim = (1 - normals[..., 2:]) ** 3 * _facing(normals, (0.8, 0.5, 0)).clip(min=0)
    return 0.13 * highlight**70 + 0.05 * highlight**10 + 0.25 * rim


def _stripes(normals: Reals) -> Reals:
    """(..., 1), from 0 to 1: what a mirror shows inside a tube that lies along x and is striped along its length."""
    y, z = normals[..., 1], normals[..., 2]
    reflected_y = 2 * z * y
    reflected_z = 2 * z**2 - 1
    angle = np.arctan2(reflected_y, reflected_z + 1.2)  # seen from behind the ball, so that it never wraps round
    wave = np.sin(_ZEBRA_STRIPES * angle * 2)
    return (wave * 4 + 0.5).clip(0, 1)[..., None]  # steepened into bands with soft edges


def _checker(u: Reals, v: Reals) -> NDArray[np.uint8]:
    """White squares between coloured ones, whose hue tells where in the texture they are."""
    column = (u * _CHECKER_SQUARES).astype(int)
    row = (v * _CHECKER_SQUARES).astype(int)
    is_coloured = (column + row) % 2 == 1
    hues = np.stack([0.2 + 0.65 * u, 0.3 + 0.45 * v, 0.7 - 0.3 * u], axis=-1)
    return _image(np.where(is_coloured[..., None], hues, 0.97))


def _dot() -> NDArray[np.uint8]:
    """A white disc with a grey outline, which fades out at its edge."""
    steps = np.linspace(-1, 1, _DOT_PIXELS)
    radius = np.hypot(*np.meshgrid(steps, steps))
    brightness = np.interp(radius, [0.62, 0.8], [1, 0.55])
    image = _image(np.stack([brightness] * 3, axis=-1))
    image[..., 3] = np.interp(radius, [0.88, 1], [255, 0])
    return image


def _image(rgb: NDArray[Any]) -> NDArray[np.uint8]:
    """Opaque RGBA bytes, from (rows, columns, 3) colours from 0 to 1."""
    image = np.full((*rgb.shape[:2], 4), 255, np.uint8)
    image[..., :3] = (rgb.clip(0, 1) * 255).round()
    return image
