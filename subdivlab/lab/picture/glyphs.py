"""Arrows for the limit surface's derivatives, a patch's control points, and a stencil's weights."""

from typing import NamedTuple

import numpy as np

from subdivlab.lab.geometry import unit
from subdivlab.lab.picture import colors
from subdivlab.lab.picture.parts import DotStyle, LineStyle, Picture
from subdivlab.lab.picture.samples import grid_samples
from subdivlab.lab.state.readouts import probe, stencil
from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Reals

FIELD_ARROW_LENGTH = 0.6  # of a grid cell, for du and dv
_PROBE_ARROW_LENGTH = 0.2  # of the model's size, for the longer of du and dv

# A refined mesh is not yet the limit, and would bury arrows that lay exactly on that. So they are lifted by these
# shares of a face's size: a little always, and the cage's distance from the limit, which each level divides by 4.
_LEAST_LIFT = 0.01
_LIFT_AT_LEVEL_0 = 0.4

# The radius of a stencil's dot, in pixels, is the least plus the growth times the root of its weight.
_LEAST_RADIUS = 3.5
_RADIUS_GROWTH = 16

_PROBED_POINT = DotStyle(colors.PROBED, size=11, hidden_opacity=1)


class _Arrowhead(NamedTuple):
    """Its length and its spread to each side are shares of the arrow's length."""

    barbs: int  # 2 or 4
    length: float
    spread: float


_FIELD_HEAD = _Arrowhead(barbs=2, length=0.28, spread=0.12)
_PROBE_HEAD = _Arrowhead(barbs=4, length=0.16, spread=0.055)


def add_fields(picture: Picture, state: State) -> None:
    """Arrows on a grid in each face. At a scale of 1, du and dv reach most of the way across their cell."""
    face, uv = grid_samples(state.face_count, state.density, triangles=state.scheme == "loop")
    at = state.surface.evaluate(face, uv, derivatives=1)
    face_size = np.sqrt(np.linalg.norm(np.cross(at.du, at.dv), axis=1, keepdims=True))
    tails = at.points + at.normals * face_size * (_LEAST_LIFT + _LIFT_AT_LEVEL_0 / 4**state.level)
    scale = FIELD_ARROW_LENGTH * state.arrow_scale / state.density

    def add(name: str, color: str, vectors: Reals, facing: Reals) -> None:
        picture.add(name, LineStyle(color, width=1.7), _arrows(tails, scale * vectors, facing, _FIELD_HEAD))

    if state.show_du:
        add("du field", colors.DU, at.du, facing=at.normals)
    if state.show_dv:
        add("dv field", colors.DV, at.dv, facing=at.normals)
    if state.show_normals:
        add("normals field", colors.NORMAL, at.normals * face_size, facing=at.du)


def add_probe(picture: Picture, state: State) -> None:
    """The probed point, with its derivatives in their true proportions, and its normal."""
    at, patch, _ = probe(state)
    if patch < 0:
        return
    if state.show_patch:
        _add_patch(picture, state, patch)
    longest = np.linalg.norm([at.du, at.dv], axis=-1).max()
    length = _PROBE_ARROW_LENGTH * state.arrow_scale * state.size
    scale = length / longest if longest > 0 else 0

    def add(name: str, color: str, width: float, vector: Reals, facing: Reals) -> None:
        segments = _arrows(at.points, vector, facing, _PROBE_HEAD)
        picture.add(f"probe {name}", LineStyle(color, width, on_top=True), segments)

    for name, color in colors.SECOND_DERIVATIVES.items():
        vector = scale * getattr(at, name) / 2  # its term in the Taylor series
        capped = unit(vector) * np.minimum(np.linalg.norm(vector), 2 * length)  # it may have no bound
        add(name, color, width=2, vector=capped, facing=at.du + at.dv)
    add("du", colors.DU, width=3.2, vector=scale * at.du, facing=at.normals)
    add("dv", colors.DV, width=3.2, vector=scale * at.dv, facing=at.normals)
    add("normal", colors.NORMAL, width=3.2, vector=length * at.normals, facing=at.du)
    picture.add("probe", _PROBED_POINT, at.points)


def add_stencil(picture: Picture, state: State) -> None:
    """A line from the refined vertex to each cage vertex that counts, and there a dot that grows with its weight."""
    vertices, weights = stencil(state)
    sources = state.cage.points[vertices]
    target = state.refined.points[[state.fine_vertex]]
    spokes = np.stack([sources, np.broadcast_to(target, sources.shape)], axis=1)
    picture.add("stencil", LineStyle(colors.CONTROL_POINTS, width=1.2, on_top=True), spokes)
    sizes = 2 * np.round(_LEAST_RADIUS + _RADIUS_GROWTH * np.sqrt(weights))
    for size in np.unique(sizes).tolist():  # a part has one size of dot
        style = DotStyle(colors.CONTROL_POINTS, size, hidden_opacity=0.75)
        picture.add(f"weights {size:g}", style, sources[sizes == size])
    picture.add("fine vertex", _PROBED_POINT, target)


def _add_patch(picture: Picture, state: State, patch: int) -> None:
    """A patch's control points, joined into a net if they are the 4 × 4 of a bicubic patch."""
    controls = state.surface.control_points(patch)
    picture.add("patch", DotStyle(colors.CONTROL_POINTS, size=10, hidden_opacity=0.6), controls)
    if len(controls) == 4 * 4 and state.surface.patches.kind[patch] != "irregular":
        grid = controls.reshape(4, 4, 3)
        rows_and_columns = np.concatenate([grid, grid.swapaxes(0, 1)])
        segments = np.stack([rows_and_columns[:, :-1], rows_and_columns[:, 1:]], axis=2).reshape(-1, 2, 3)
        picture.add("patch net", LineStyle(colors.CONTROL_POINTS, width=2), segments)


def _arrows(tails: Reals, vectors: Reals, facing: Reals, head: _Arrowhead) -> Reals:
    """(n, 2, 3) segments: all shafts, and then the barbs. The first two barbs are seen best from along `facing`."""
    tips = tails + vectors
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    sideways = unit(np.cross(unit(vectors), unit(facing)))
    upward = np.cross(unit(vectors), sideways)
    starts = [tails]
    for direction in [sideways, -sideways, upward, -upward][: head.barbs]:
        starts.append(tips - head.length * vectors + head.spread * lengths * direction)
    return np.concatenate([np.stack([start, tips], axis=1) for start in starts])
