"""The methods of a state that change its cage's faces. Each is one step to undo, and obeys `symmetry`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from subdivlab import Mesh, MeshError, model
from subdivlab.lab.geometry import AXES
from subdivlab.lab.state.refusals import Refusal, Remedies
from subdivlab.lab.state.selection import NOTHING, Selection, edges_of, selection_of
from subdivlab.lab.state.symmetry import both_sides, opposite_elements
from subdivlab.mesh.arrays import Indices, Reals, one_of
from subdivlab.mesh.mesh import layout_of

if TYPE_CHECKING:
    from subdivlab.lab.state.state import State

MAKE_CAGE = "Make this level the cage"


def extrude(state: State, distance: float | None = None) -> None:
    """Pull the selected faces out along their normals, by default `amount` times their edges' mean length."""
    with state.changing():
        faces = _selected_faces(state, "extrude")
        if distance is None:
            distance = state.amount * _edge_lengths(state).mean()
        _keep_faces_selected(state, _modelled(state, model.extrude, faces, distance))


def inset(state: State, distance: float | None = None) -> None:
    """Shrink the selected faces inside a new band, by default `amount` times half their shortest edge."""
    with state.changing():
        faces = _selected_faces(state, "inset")
        if distance is None:
            distance = state.amount * _edge_lengths(state).min() / 2
        _keep_faces_selected(state, _modelled(state, model.inset, faces, distance))


def cut_loop(state: State, at: float | None = None) -> None:
    """Add an edge loop across the selected edge, a share `at` of the way along it, by default `amount`."""
    with state.changing():
        selection = _selection_in_cage(state)
        if selection.kind != "edges" or len(selection) != 1:
            raise MeshError("Select one edge. The new loop will cross it.")
        at = state.amount if at is None else at
        (edge,) = selection.elements
        cage = _modelled(state, model.cut_loop, edge, at)
        if state.symmetry:
            for opposite in opposite_elements(state.cage, "edges", selection.elements, state.symmetry):
                if _has_edge(cage, opposite):  # or else the first loop has cut it too
                    cage = model.cut_loop(cage, opposite, at)
        new_edges = cage.edges[(cage.edges >= len(state.cage.points)).all(axis=1)]
        state.edit(cage, selection_of(cage, 0, "edges", new_edges))


def delete(state: State) -> None:
    """Remove the selected faces."""
    with state.changing():
        state.edit(_modelled(state, model.delete, _selected_faces(state, "delete")), NOTHING)


def fill(state: State) -> None:
    """Close the openings that the selection touches with a face each, or all of them if it touches none."""
    with state.changing():
        selection = both_sides(state.cage, _selection_in_cage(state), state.symmetry)
        loops = state.cage.boundary_loops()
        if not loops:
            raise MeshError("The cage has no opening to fill.")
        touched = np.intersect1d(selection.vertices, np.concatenate(loops))
        cage = model.fill(state.cage, touched if len(touched) else None)
        new_faces = np.arange(len(state.cage.polygons), len(cage.polygons))
        state.edit(cage, selection_of(cage, 0, "faces", new_faces))


def bridge(state: State) -> None:
    """Replace the two selected faces with a tube, which makes a handle or a tunnel."""
    with state.changing():
        selection = _selection_in_cage(state)
        if selection.kind != "faces" or len(selection) != 2:
            raise MeshError("Select two faces to bridge. Add the second with Shift, or with the + button.")
        pair = selection.elements
        cage = _modelled(state, model.bridge, *pair)
        if state.symmetry:
            opposite = np.setdiff1d(opposite_elements(state.cage, "faces", pair, state.symmetry), pair)
            if len(opposite) == 2:
                gone_before = np.searchsorted(pair, opposite)  # the first two faces have left the numbering
                cage = model.bridge(cage, *(opposite - gone_before))
        state.edit(cage, NOTHING)


def mirror(state: State, axis: str | None = None) -> None:
    """Add the cage's mirror image across the plane where `axis` is 0, and switch that `symmetry` on.

    By default the axis is `symmetry`, or else "x".
    """
    with state.changing():
        _selection_in_cage(state)
        axis = axis or state.symmetry or "x"
        one_of(axis, AXES, "axis")
        try:
            _mirror(state, axis, shift=0)
        except MeshError as error:
            lowest = state.cage.points[:, AXES.index(axis)].min()
            beside = partial(_mirror, state, axis, shift=-lowest)
            raise Refusal(str(error), {f"Move it up to {axis} = 0 first": beside} if lowest < 0 else {}) from error


def triangulate(state: State) -> None:
    """Cut all faces into triangles, as Loop's scheme needs."""
    with state.changing():
        state.edit(_modelled(state, Mesh.triangulated))


def with_rule(state: State, name: str, value: str) -> Mesh:
    """The cage with another "scheme" or "boundary". If that cannot be, the refusal offers a way."""
    cage = state.cage
    to_loop = value == "loop"
    renumbers = name == "scheme" and to_loop != (cage.scheme == "loop")
    if renumbers and any(edit.level > 0 for edit in cage.edits):
        raise _edits_in_the_way(state, "The hierarchical edits name refined vertices that this scheme does not have.")
    if to_loop and cage.polygons.size != 3:
        raise Refusal("Loop's scheme needs triangles.", {"Triangulate": partial(_triangulate_for_loop, state)})
    return cage.replace(**{name: value})


def _modelled(state: State, operation: Callable[..., Mesh], *arguments: Any) -> Mesh:
    """The result of an operation on the cage. If only hierarchical edits are in its way, the refusal offers a way."""
    try:
        return operation(state.cage, *arguments)
    except MeshError as error:
        if not state.cage.edits:
            raise
        operation(state.cage.replace(edits=()), *arguments)  # which raises any other reason
        raise _edits_in_the_way(state, "The faces that would change have hierarchical edits.") from error


def _edits_in_the_way(state: State, reason: str) -> Refusal:
    deepest = max(1, *(edit.level for edit in state.cage.edits))
    remedies: Remedies = {
        f"Make level {deepest} the cage": partial(state.make_cage, deepest),
        "Drop the edits": lambda: state.edit(state.cage.replace(edits=())),
    }
    return Refusal(reason, remedies)


def _triangulate_for_loop(state: State) -> None:
    state.edit(_modelled(state, Mesh.triangulated).replace(scheme="loop"))


def _mirror(state: State, axis: str, shift: float) -> None:
    points = state.cage.points.copy()
    points[:, AXES.index(axis)] += shift
    state.edit(model.mirror(state.cage.replace(points=points), axis), NOTHING)
    state.symmetry = axis


def _selection_in_cage(state: State) -> Selection:
    if state.edit_level > 0:
        remedies: Remedies = {MAKE_CAGE: state.make_cage, "Back to level 0": partial(setattr, state, "edit_level", 0)}
        raise Refusal(f"Only the cage's faces can be changed, and the edit level is {state.edit_level}.", remedies)
    return state.selected


def _selected_faces(state: State, verb: str) -> Indices:
    """With their mirror images."""
    selection = _selection_in_cage(state)
    if selection.kind != "faces":
        raise MeshError(f"Select some faces to {verb}.")
    return both_sides(state.cage, selection, state.symmetry).elements


def _keep_faces_selected(state: State, cage: Mesh) -> None:
    """Make an edit in which the selected faces keep their numbers, and get new vertices."""
    state.edit(cage, selection_of(cage, 0, "faces", state.selected.elements))


def _edge_lengths(state: State) -> Reals:
    tails, heads = edges_of(state.cage, state.selected).T
    return np.linalg.norm(state.cage.points[heads] - state.cage.points[tails], axis=1)


def _has_edge(cage: Mesh, ends: Indices) -> bool:
    return layout_of(cage).structure.surface.find_edges(ends[None])[0] >= 0
