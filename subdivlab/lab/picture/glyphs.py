"""Arrows for the limit surface's derivatives, a patch's control points, and a stencil's weights."""

import numpy as np

from subdivlab.lab.picture import parts
from subdivlab.lab.picture.parts import Dots, Lines, Picture
from subdivlab.lab.picture.shading import unit
from subdivlab.lab.state.probing import probe, stencil
from subdivlab.lab.state.samples import grid_samples
from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Reals

SECOND_DERIVATIVES = {"duu": "#fb923c", "duv": "#eab308", "dvv": "#84cc16"}


def add_fields(picture: Picture, state: State) -> None:
    """Arrows on a grid in each face. At a scale of 1, du and dv reach most of the way across their cell."""
    face, uv = grid_samples(state.face_count, state.density, state.scheme == "loop")
    at = state.surface.evaluate(face, uv, derivatives=1)
    size = np.sqrt(np.linalg.norm(np.cross(at.du, at.dv), axis=1, keepdims=True))
    # The mesh on show is not yet the limit, and would bury arrows that lay exactly on that.
    tails = at.points + at.normals * size * (0.01 + 0.4 / 4**state.level)
    scale = 0.6 * state.arrow_scale / state.density
    for name, shown, color, vectors, beside in (
        ("du", state.show_du, parts.DU, at.du, at.normals),
        ("dv", state.show_dv, parts.DV, at.dv, at.normals),
        ("normals", state.show_normals, parts.NORMAL, at.normals * size, at.du),
    ):
        if shown:
            picture.add(f"{name} field", Lines(color, 1.7), arrows(tails, scale * vectors, beside))


def add_probe(picture: Picture, state: State) -> None:
    """The point, with its derivatives in their true proportions, and its normal."""
    at, patch = probe(state)
    if patch < 0:
        return
    if state.show_patch:
        controls = state.surface.control_points(patch)
        picture.add("patch", Dots(parts.PATCH, 10, 0.6), controls)
        if len(controls) == 16 and state.surface.patches.kind[patch] != "irregular":
            rows = np.concatenate([controls.reshape(4, 4, 3), controls.reshape(4, 4, 3).swapaxes(0, 1)])
            net = np.stack([rows[:, :-1], rows[:, 1:]], axis=2).reshape(-1, 2, 3)
            picture.add("patch net", Lines(parts.PATCH, 2), net)
    length = np.linalg.norm([at.du, at.dv], axis=-1).max()
    reach = 0.2 * state.arrow_scale * state.size
    scale = reach / length if length > 0 else 0
    for name, color in SECOND_DERIVATIVES.items():
        vector = scale * getattr(at, name) / 2  # its term in the Taylor series
        vector = unit(vector) * np.minimum(np.linalg.norm(vector), 2 * reach)
        picture.add(f"probe {name}", Lines(color, 2, on_top=True), arrows(at.points, vector, at.du + at.dv, 4))
    for name, color, vector, beside in (
        ("du", parts.DU, scale * at.du, at.normals),
        ("dv", parts.DV, scale * at.dv, at.normals),
        ("normal", parts.NORMAL, reach * at.normals, at.du),
    ):
        picture.add(f"probe {name}", Lines(color, 3.2, on_top=True), arrows(at.points, vector, beside, 4))
    picture.add("probe", Dots("#ffffff", 11, 1), at.points)


def add_stencil(picture: Picture, state: State) -> None:
    """A line to each cage vertex that counts, and there a dot whose area grows with its weight."""
    vertices, weights = stencil(state)
    sources, target = state.cage.points[vertices], state.refined.points[[state.fine_vertex]]
    spokes = np.stack([sources, np.broadcast_to(target, sources.shape)], axis=1)
    picture.add("stencil", Lines(parts.PATCH, 1.2, on_top=True), spokes)
    sizes = 2 * np.round(3.5 + 16 * np.sqrt(weights))
    for size in np.unique(sizes).tolist():
        picture.add(f"weights {size:g}", Dots(parts.PATCH, size, 0.75), sources[sizes == size])
    picture.add("fine vertex", Dots("#ffffff", 11, 1), target)


def arrows(tails: Reals, vectors: Reals, beside: Reals, barbs: int = 2) -> Reals:
    """Segments: a shaft and 2 or 4 barbs for each vector. The first two barbs are at right angles to `beside`."""
    tips, length = tails + vectors, np.linalg.norm(vectors, axis=1, keepdims=True)
    across = unit(np.cross(unit(vectors), unit(beside)))
    third = np.cross(unit(vectors), across)
    head, spread = (0.28, 0.12) if barbs == 2 else (0.16, 0.055)
    starts = [tails, *(tips - head * vectors + spread * length * side for side in (across, -across, third, -third))]
    return np.concatenate([np.stack([start, tips], axis=1) for start in starts[: barbs + 1]])
