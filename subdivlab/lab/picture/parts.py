"""What a picture is made of."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Reals

# Middle tones, which show on both white and black.
CAGE, HANDLE, SELECTED, HOVERED = "#c9822b", "#fbab1f", "#22c55e", "#86efac"
CREASE, INFINITE_CREASE, IRREGULAR, FAULT = "#f0569f", "#d61f69", "#a855f7", "#ff2a1a"
DU, DV, NORMAL, PATCH, WIRE = "#ef4444", "#16a34a", "#3b82f6", "#06b6d4", "#1e293b"
DEPTH_COLORMAP = "YlGnBu"


@dataclass(frozen=True)
class Skin:
    """Triangles: "position", "normal" and "index"; then "color" or "uv" if painted, and "wire" for edges."""

    light: str  # see `shading.light`
    texture: str | None = None  # see `shading.texture`


@dataclass(frozen=True)
class Lines:
    """Segments: a "position" of shape (n, 2, 3). The width is in pixels."""

    color: str
    width: float
    on_top: bool = False


@dataclass(frozen=True)
class Dots:
    """Discs: a "position" of shape (n, 3). The size is in pixels. Those behind the surface show as `hidden_opacity`."""

    color: str
    size: float
    hidden_opacity: float = 0.0


class Part(NamedTuple):
    style: Skin | Lines | Dots
    arrays: dict[str, NDArray[Any]]


class Scale(NamedTuple):
    """What a colour bar says. A range of whole numbers has ints at its ends."""

    title: str
    colormap: str
    low: float
    high: float


@dataclass
class Picture:
    """Named parts, in the model's own coordinates."""

    parts: dict[str, Part] = field(default_factory=dict)
    scale: Scale | None = None

    def add(self, name: str, style: Lines | Dots, position: Reals) -> None:
        """Add lines or dots, less any that are not finite, as in a hole."""
        finite = np.isfinite(position).all(axis=tuple(range(1, position.ndim)))
        if finite.any():
            self.parts[name] = Part(style, {"position": position[finite]})
