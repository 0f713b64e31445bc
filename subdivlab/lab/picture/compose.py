"""The whole picture of a state."""

from subdivlab.lab.picture.cage import add_cage
from subdivlab.lab.picture.glyphs import add_fields, add_probe, add_stencil
from subdivlab.lab.picture.parts import Picture
from subdivlab.lab.picture.surface import add_surface
from subdivlab.lab.state.state import State
from subdivlab.lab.state.watched import FAILURES


def compose(state: State, editable: bool = False) -> tuple[Picture, Exception | None]:
    """All that can be drawn, and the error that kept anything out. If `editable`, hidden vertices show faintly."""
    picture, failure = Picture(), None
    try:
        add_surface(picture, state.refinement, state.coloring, state.show_wireframe)
    except FAILURES as error:
        add_surface(picture, state.refinement, "plain", state.show_wireframe)
        failure = error
    add_cage(picture, state, editable)
    for add, wanted in (
        (add_fields, state.show_du or state.show_dv or state.show_normals),
        (add_probe, state.show_probe),
        (add_stencil, state.show_stencil),
    ):
        try:
            if wanted:
                add(picture, state)
        except FAILURES as error:
            failure = error
    return picture, failure
