"""What a picture is made of: named parts, each with a style and some arrays. Widths and sizes are in pixels."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.lab.picture.images import Image
from subdivlab.mesh.arrays import Reals


@dataclass(frozen=True)
class SurfaceStyle:
    """Triangles. The arrays are "position", "normal" and "index"; "color" or "uv" if painted; and "wire" for edges."""

    matcap: str  # see `shading.matcap`
    texture: str | Image | None = None  # see `shading.texture`


@dataclass(frozen=True)
class LineStyle:
    """Segments. The array "position" has shape (n, 2, 3)."""

    color: str
    width: float
    on_top: bool = False  # whether they show through the surface


@dataclass(frozen=True)
class DotStyle:
    """Discs. The array "position" has shape (n, 3)."""

    color: str
    size: float
    hidden_opacity: float = 0.0  # of those behind the surface

    @property
    def on_top(self) -> bool:
        """Whether they show through the surface at full strength."""
        return self.hidden_opacity == 1


@dataclass(frozen=True)
class FillStyle:
    """A tint over triangles, which figures leave out. The array "position" has three rows for each."""

    color: str


Style = SurfaceStyle | LineStyle | DotStyle | FillStyle


class Part(NamedTuple):
    """Triangles, segments or discs that are all drawn alike."""

    style: Style
    arrays: dict[str, NDArray[Any]]


class ColorBar(NamedTuple):
    """Which values a matplotlib colormap stands for."""

    title: str
    colormap: str
    low: float
    high: float

    @property
    def whole_numbers(self) -> bool:
        """Whether the values are counts. Such a bar is made with ints at its ends."""
        return isinstance(self.high, int)


@dataclass
class Picture:
    """Named parts, in the model's own coordinates."""

    parts: dict[str, Part] = field(default_factory=dict)
    color_bar: ColorBar | None = None

    def add(self, name: str, style: LineStyle | DotStyle, position: Reals) -> None:
        """Add lines or dots, less any that are not finite, as in a hole."""
        all_but_first = tuple(range(1, position.ndim))
        finite = np.isfinite(position).all(axis=all_but_first)
        if finite.any():
            self.parts[name] = Part(style, {"position": position[finite]})
