"""The whole picture of a state."""

from subdivlab.lab.picture.cage import add_cage
from subdivlab.lab.picture.glyphs import add_fields, add_probe, add_stencil
from subdivlab.lab.picture.paint import needs_limit
from subdivlab.lab.picture.parts import Picture
from subdivlab.lab.picture.selection import add_lock, add_selection, add_symmetry_plane
from subdivlab.lab.picture.surface import add_surface
from subdivlab.lab.state.refinement import Refinement
from subdivlab.lab.state.refusals import FAILURES
from subdivlab.lab.state.state import State, refinement_of
from subdivlab.lab.state.tessellation import drawn_tessellation


def compose(state: State, editable: bool = False) -> tuple[Picture, Exception | None]:
    """All that can be drawn, and the error that kept anything out. If `editable`, aids to editing show too."""
    picture = Picture()
    failure = None
    try:
        add_surface(picture, _surface_to_draw(state), state.coloring, state.show_wireframe, state.color_range)
    except FAILURES as error:
        add_surface(picture, refinement_of(state), "plain", state.show_wireframe)
        failure = error
    add_cage(picture, state, editable)

    overlays = []
    if state.selected:
        overlays.append(add_selection)
    if editable and state.selected and state.lock:
        overlays.append(add_lock)
    if editable and state.symmetry:
        overlays.append(add_symmetry_plane)
    if state.show_du or state.show_dv or state.show_normals:
        overlays.append(add_fields)
    if state.show_probe:
        overlays.append(add_probe)
    if state.show_stencil:
        overlays.append(add_stencil)
    for add_overlay in overlays:
        try:
            add_overlay(picture, state)
        except FAILURES as error:
            failure = error
    return picture, failure


def _surface_to_draw(state: State) -> Refinement:
    refinement = refinement_of(state)
    if needs_limit(state.refined, state.coloring):
        return refinement
    return drawn_tessellation(state, refinement) or refinement
