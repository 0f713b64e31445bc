"""Drawing a picture on matplotlib axes, as the browser would."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates, maximum_filter

from subdivlab.lab.geometry import unit
from subdivlab.lab.picture import colors, shading
from subdivlab.lab.picture.parts import DotStyle, LineStyle, Part, Picture, SurfaceStyle
from subdivlab.lab.picture.viewpoint import Eye, StageTransform
from subdivlab.lab.plots.raster import rasterize
from subdivlab.mesh.arrays import Indices, Mask, Reals, ranges

DPI = 100

_SUPERSAMPLING = 2  # the image has so many pixels for each of the figure's, each way
_POINTS_PER_PIXEL = 0.6  # for widths and sizes, which matplotlib takes in typographic points
_DOT_FILL = 0.9  # the share of its size that a dot's disc covers
_WIRE_STYLE = LineStyle(colors.WIRE + "60", width=0.7)  # "60" is its opacity, in hexadecimal
_DEPTH_SLACK = 0.003  # how far behind the surface a mark still shows, on the stage
_BACK_FACING = -0.2  # a normal whose cosine with the eye is below this belongs to the back of a sheet

# A line is tested against the depth buffer in short steps.
_PIXELS_PER_STEP = 3
_MOST_STEPS = 1000

# matplotlib draws artists in this order.
_LINE_ORDER = 2
_DOT_ORDER = 3
_TOP_LINE_ORDER = 4
_TOP_DOT_ORDER = 5


class Painter:
    """The surface becomes an image. Lines and dots stay vectors, cut to what its depth buffer leaves in sight."""

    def __init__(self, axes: Axes, stage: StageTransform, eye: Eye, width: int, height: int) -> None:
        self._axes = axes
        self._stage = stage
        self._eye = eye
        self._width = width * _SUPERSAMPLING
        self._height = height * _SUPERSAMPLING
        self._depth = np.full((self._height, self._width), np.inf)

    def draw(self, picture: Picture) -> None:
        """Draw the surface, and then the marks that it does not hide."""
        pieces = [part for part in picture.parts.values() if isinstance(part.style, SurfaceStyle)]
        if pieces:
            self._draw_surface(pieces)
        for style, arrays in picture.parts.values():
            if isinstance(style, LineStyle):
                self._draw_lines(arrays["position"], style)
            elif isinstance(style, DotStyle):
                self._draw_dots(arrays["position"], style)
            elif "wire" in arrays:
                self._draw_lines(arrays["position"][arrays["wire"].reshape(-1, 2)], _WIRE_STYLE)
        self._axes.set(xlim=(0, self._width), ylim=(0, self._height), aspect="equal")
        self._axes.set_axis_off()

    def _draw_surface(self, pieces: list[Part]) -> None:
        _, first_arrays = pieces[0]
        at_corners = {}  # each array as (triangles, 3, components)
        for name in first_arrays.keys() - {"index", "wire"}:
            at_corners[name] = np.concatenate([arrays[name][arrays["index"].reshape(-1, 3)] for _, arrays in pieces])
        fragments = rasterize(self._project(at_corners["position"]), self._width, self._height)
        at_pixels = {
            name: np.einsum("pc,pck->pk", fragments.weights, values[fragments.triangles])
            for name, values in at_corners.items()
        }

        image = np.zeros((self._height * self._width, 4), np.float32)
        styles = list(dict.fromkeys(style for style, _ in pieces))
        triangle_counts = [len(arrays["index"]) // 3 for _, arrays in pieces]
        style_of_pixel = np.repeat([styles.index(style) for style, _ in pieces], triangle_counts)[fragments.triangles]
        for number, style in enumerate(styles):
            assert isinstance(style, SurfaceStyle)
            own = style_of_pixel == number
            rgb = self._shade(style, {name: values[own] for name, values in at_pixels.items()})
            image[fragments.pixels[own], :3] = rgb.clip(0, 1)
        image[fragments.pixels, 3] = 1
        extent = (0, self._width, 0, self._height)
        self._axes.imshow(image.reshape(self._height, self._width, 4), origin="lower", extent=extent)

        self._depth.flat[fragments.pixels] = fragments.depth
        self._depth = maximum_filter(self._depth, size=3)  # so that the surface hides no line that lies on it

    def _shade(self, style: SurfaceStyle, at_pixels: dict[str, Reals]) -> Reals:
        """(pixels, 3) colours. The matcap is looked up as three.js does it, in axes that point toward the eye."""
        to_eye_axes = self._eye.axes.T
        toward_eye = unit((self._eye.position - self._stage.place(at_pixels["position"])) @ to_eye_axes)
        normals = unit(at_pixels["normal"] @ self._stage.turn @ to_eye_axes)
        normals[(normals * toward_eye).sum(axis=1) < _BACK_FACING] *= -1
        right = unit(np.cross([0, 1, 0], toward_eye))
        up = np.cross(toward_eye, right)
        on_ball = np.stack([(normals * right).sum(axis=1), (normals * up).sum(axis=1)], axis=1)
        rgb = _sample_image(shading.matcap(style.matcap), on_ball * (shading.BALL_RADIUS / 2) + 0.5)
        if "color" in at_pixels:
            rgb = rgb * at_pixels["color"] / 255
        if style.texture:
            uv = at_pixels["uv"] % 1 if shading.repeats(style.texture) else at_pixels["uv"]
            rgb *= _sample_image(shading.texture(style.texture), uv)
        return rgb

    def _draw_lines(self, segments: Reals, style: LineStyle) -> None:
        ends = self._project(segments)
        if not style.on_top:
            ends = self._visible_stretches(ends)
        pen_lifts = np.full((len(ends), 1, 3), np.nan)  # matplotlib breaks a line at NaN
        x, y, _ = np.concatenate([ends, pen_lifts], axis=1).reshape(-1, 3).T
        order = _TOP_LINE_ORDER if style.on_top else _LINE_ORDER
        width = style.width * _POINTS_PER_PIXEL
        self._axes.plot(x, y, color=style.color, linewidth=width, solid_capstyle="round", zorder=order)

    def _draw_dots(self, points: Reals, style: DotStyle) -> None:
        seen = self._project(points)
        opacity = np.where(self._is_visible(seen), 1, style.hidden_opacity)
        shown = opacity > 0
        if not shown.any():
            return
        x, y, _ = seen[shown].T
        area = (style.size * _POINTS_PER_PIXEL * _DOT_FILL) ** 2
        order = _TOP_DOT_ORDER if style.on_top else _DOT_ORDER
        look: dict[str, Any] = {"edgecolors": "#334155", "linewidths": 0.3, "alpha": opacity[shown]}
        self._axes.scatter(x, y, area, style.color, zorder=order, **look)

    def _visible_stretches(self, ends: Reals) -> Reals:
        """Those stretches of some projected (n, 2, 3) segments that are not behind the surface."""
        ends = _with_inverse_depth(ends)  # which is linear on the screen, as depth is not
        start = ends[:, 0]
        along = ends[:, 1] - ends[:, 0]
        lengths = np.hypot(along[:, 0], along[:, 1])
        step_counts = np.ceil(lengths / _PIXELS_PER_STEP).clip(1, _MOST_STEPS).astype(int)
        segment = np.arange(len(ends)).repeat(step_counts)
        step = ranges(np.zeros_like(step_counts), step_counts)

        def point_at(segments: Indices, steps: Reals | Indices) -> Reals:
            fractions = steps / step_counts[segments]
            return _with_inverse_depth(start[segments] + along[segments] * fractions[:, None])

        visible = self._is_visible(point_at(segment, step + 0.5))
        begins = visible & ((step == 0) | ~np.roll(visible, 1))
        finishes = visible & ((step == step_counts[segment] - 1) | ~np.roll(visible, -1))
        tails = point_at(segment[begins], step[begins])
        heads = point_at(segment[finishes], step[finishes] + 1)
        return np.stack([tails, heads], axis=1)

    def _is_visible(self, seen: Reals) -> Mask:
        column = seen[:, 0].clip(0, self._width - 1).astype(int)
        row = seen[:, 1].clip(0, self._height - 1).astype(int)
        return seen[:, 2] <= self._depth[row, column] + _DEPTH_SLACK

    def _project(self, points: Reals) -> Reals:
        """From the model's coordinates to (x, y, depth), with x and y in the image's pixels."""
        seen = self._eye.project(self._stage.place(points))
        seen[..., :2] = (seen[..., :2] * self._height + [self._width, self._height]) / 2
        return seen


def _with_inverse_depth(seen: Reals) -> Reals:
    """(x, y, 1 / depth) from (x, y, depth), and the other way round."""
    return np.concatenate([seen[..., :2], 1 / seen[..., 2:]], axis=-1)


def _sample_image(image: NDArray[np.uint8], uv: Reals) -> Reals:
    """(n, 3) colours from 0 to 1, interpolated bilinearly."""
    rows_and_columns = (uv[:, ::-1] * image.shape[:2] - 0.5).T
    channels = [image[..., channel] / 255 for channel in range(3)]
    return np.stack([map_coordinates(each, rows_and_columns, order=1, mode="nearest") for each in channels], axis=1)
