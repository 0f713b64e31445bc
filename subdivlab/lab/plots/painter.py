"""Drawing a picture on matplotlib axes, as the browser would."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates, maximum_filter

from subdivlab.lab.picture import parts, shading
from subdivlab.lab.picture.parts import Dots, Lines, Part, Picture, Skin
from subdivlab.lab.picture.viewpoint import Eye, Stage
from subdivlab.lab.plots.raster import rasterize
from subdivlab.mesh.arrays import Mask, Reals, ranges

_SAMPLES = 2  # for each pixel, each way
_POINTS_PER_PIXEL = 0.6


class Painter:
    """The surface becomes an image. Lines and dots stay vectors, cut to what its depth buffer leaves in sight."""

    def __init__(self, axes: Axes, stage: Stage, eye: Eye, width: int, height: int) -> None:
        self._axes, self._stage, self._eye = axes, stage, eye
        self._size = np.array([width, height]) * _SAMPLES
        self._depth = np.full(self._size[::-1], np.inf)

    def draw(self, picture: Picture) -> None:
        skins = [part for part in picture.parts.values() if isinstance(part.style, Skin)]
        if skins:
            self._surface(skins)
        for style, arrays in picture.parts.values():
            if isinstance(style, Lines):
                self._lines(arrays["position"], style)
            elif isinstance(style, Dots):
                self._dots(arrays["position"], style)
            elif "wire" in arrays:
                self._lines(arrays["position"][arrays["wire"].reshape(-1, 2)], Lines(parts.WIRE + "60", 0.7))
        self._axes.set(xlim=(0, self._size[0]), ylim=(0, self._size[1]), aspect="equal")
        self._axes.set_axis_off()

    def _surface(self, skins: list[Part]) -> None:
        names, skin = skins[0].arrays.keys() - {"index", "wire"}, skins[0].style
        assert isinstance(skin, Skin)
        corners = {n: np.concatenate([a[n][a["index"].reshape(-1, 3)] for _, a in skins]) for n in names}
        pixels, triangles, weights, depth = rasterize(self._project(corners["position"]), *self._size)
        at = {name: np.einsum("pc,pck->pk", weights, values[triangles]) for name, values in corners.items()}

        toward = shading.unit((self._eye.position - self._stage.place(at["position"])) @ self._eye.axes.T)
        normals = shading.unit(at["normal"] @ self._stage.turn @ self._eye.axes.T)
        normals[(normals * toward).sum(axis=1) < -0.2] *= -1  # the back of a sheet
        right = shading.unit(np.cross([0, 1, 0], toward))
        lookup = np.stack([(normals * axis).sum(axis=1) for axis in (right, np.cross(toward, right))], axis=1)
        colors = _sampled(shading.light(skin.light), lookup * 0.495 + 0.5) * at.get("color", 255) / 255
        if skin.texture:
            colors *= _sampled(shading.texture(skin.texture), at["uv"] % 1 if skin.texture == "checker" else at["uv"])

        image = np.zeros((self._depth.size, 4), np.float32)
        image[pixels, :3], image[pixels, 3], self._depth.flat[pixels] = colors.clip(0, 1), 1, depth
        extent = 0, self._size[0], 0, self._size[1]
        self._axes.imshow(image.reshape(*self._depth.shape, 4), origin="lower", extent=extent)
        self._depth = maximum_filter(self._depth, 3)  # so that the surface hides no line that lies on it

    def _lines(self, segments: Reals, style: Lines) -> None:
        ends = self._project(segments)
        if not style.on_top:
            ends = self._in_sight(ends)
        x, y, _ = np.pad(ends, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 3).T  # NaN lifts the pen
        width, order = style.width * _POINTS_PER_PIXEL, 4 if style.on_top else 2
        self._axes.plot(x, y, color=style.color, linewidth=width, solid_capstyle="round", zorder=order)

    def _dots(self, points: Reals, style: Dots) -> None:
        seen = self._project(points)
        opacity = np.where(self._visible(seen), 1, style.hidden_opacity)
        if opacity.any():
            x, y, _ = seen[opacity > 0].T
            area, order = (style.size * _POINTS_PER_PIXEL * 0.9) ** 2, 5 if style.hidden_opacity == 1 else 3
            look: dict[str, Any] = {"edgecolors": "#334155", "linewidths": 0.3, "alpha": opacity[opacity > 0]}
            self._axes.scatter(x, y, area, style.color, zorder=order, **look)

    def _in_sight(self, ends: Reals) -> Reals:
        """The runs of some segments that are not behind the surface."""
        ends = np.concatenate([ends[..., :2], 1 / ends[..., 2:]], axis=-1)  # 1 / depth is linear on the screen
        start, along = ends[:, 0], ends[:, 1] - ends[:, 0]
        counts = np.ceil(np.hypot(*along[:, :2].T) / 3).clip(1, 1000).astype(int)
        line, step = np.arange(len(ends)).repeat(counts), ranges(np.zeros_like(counts), counts)

        def at(samples: Any, offset: float) -> Reals:
            lines = line[samples]
            points = start[lines] + along[lines] * ((step[samples] + offset) / counts[lines])[:, None]
            return np.column_stack([points[:, :2], 1 / points[:, 2]])

        shown = self._visible(at(slice(None), 0.5))
        first = shown & ((step == 0) | ~np.roll(shown, 1))
        last = shown & ((step == counts[line] - 1) | ~np.roll(shown, -1))
        return np.stack([at(first, 0), at(last, 1)], axis=1)

    def _visible(self, seen: Reals) -> Mask:
        column, row = seen[:, :2].clip(0, self._size - 1).astype(int).T
        return seen[:, 2] <= self._depth[row, column] + 0.003

    def _project(self, points: Reals) -> Reals:
        seen = self._eye.project(self._stage.place(points))
        seen[..., :2] = (seen[..., :2] * self._size[1] + self._size) / 2
        return seen


def _sampled(image: NDArray[np.uint8], uv: Reals) -> Reals:
    where = (uv[:, ::-1] * image.shape[:2] - 0.5).T
    return np.stack([map_coordinates(image[..., c] / 255, where, order=1, mode="nearest") for c in range(3)], axis=1)
