"""The traits of a lab that leave its cage alone: what is drawn, and what the mouse does."""

import math
from typing import Any

from traitlets import Any as AnyTrait, Bool, Enum, Float, HasTraits, Int, TraitError, Tuple, Unicode, validate

from subdivlab import Mesh
from subdivlab.lab.geometry import AXES
from subdivlab.lab.state.moving import LOCKS
from subdivlab.lab.state.selection import KINDS
from subdivlab.lab.state.tessellation import LEAST_TOLERANCE
from subdivlab.mesh.attributes import values_of
from subdivlab.tessellate.texture import Texture

QUANTITIES = ("|du|", "|dv|", "mean curvature", "gaussian curvature")
COLORINGS = ("plain", *QUANTITIES, "patch depth", "checker", "zebra")
TOOLS = ("select", "move", "turn", "scale", "probe")


class Overlays(HasTraits):
    """What is drawn."""

    show_cage = Bool(True, help="Whether the edges and vertices of `handles` are drawn, and can be picked.")
    show_wireframe = Bool(False, help="Whether the edges of `refined` are drawn.")
    show_creases = Bool(True, help="Whether creases and corners are marked.")
    show_irregular = Bool(False, help="Whether extraordinary vertices are marked.")
    coloring = Unicode("plain", help="One of `colorings`.")
    color_range = Tuple(
        Float(),
        Float(),
        default_value=None,
        allow_none=True,
        help="The two ends of the colour bar. With None they are chosen from the values.",
    )
    show_du = Bool(False, help="Whether arrows show the limit surface's derivative along u.")
    show_dv = Bool(False, help="Whether arrows show its derivative along v.")
    show_normals = Bool(False, help="Whether arrows show its normals.")
    density = Int(2, min=1, max=16, help="Arrows along each side of a face.")
    arrow_scale = Float(1, min=0, help="Multiplies the length of all arrows.")
    show_probe = Bool(False, help="Whether the limit surface is evaluated at (`face`, `u`, `v`).")
    show_patch = Bool(False, help="Whether the control points of the probed patch are drawn.")
    face = Int(min=0, help="A Ptex face.")
    u = Float(0.5, min=0, max=1, help="The first coordinate in `face`.")
    v = Float(0.5, min=0, max=1, help="The second coordinate in `face`.")
    show_stencil = Bool(False, help="Whether the weights of `fine_vertex` are drawn on the cage.")
    fine_vertex = Int(min=0, help="A vertex of `refined`.")
    tolerance = Float(
        None,
        min=LEAST_TOLERANCE,
        allow_none=True,
        help="Draws triangles within this share of the cage's longest side from the limit. None draws `refined`.",
    )
    displacement = AnyTrait(None, help="A Texture or a function that displaces the surface, as in `tessellate`.")

    @validate("color_range")
    def _check_color_range(self, proposal: Any) -> Any:
        ends = proposal.value
        if ends is not None and not -math.inf < ends[0] < ends[1] < math.inf:
            raise TraitError(f"color_range must be a low and a higher number, or None, not {ends}.")
        return ends

    @validate("displacement")
    def _check_displacement(self, proposal: Any) -> Any:
        value = proposal.value
        if value is not None and not callable(value) and not isinstance(value, Texture):
            raise TraitError(f"displacement must be a Texture, a function or None, not {type(value).__name__}.")
        return value


class Tools(HasTraits):
    """What the mouse and the operations do."""

    tool = Enum(TOOLS, "move", help='"select", "move", "turn", "scale" or "probe".')
    picks = Enum(KINDS, None, allow_none=True, help='Clicks select only "vertices", "edges" or "faces". None is any.')
    adding = Bool(False, help="Whether clicks and boxes add to the selection, as if Shift were held.")
    lock = Enum(LOCKS, None, allow_none=True, help='Drags keep to the axis "x", "y", "z" or "normal". None is free.')
    symmetry = Enum(AXES, None, allow_none=True, help="Changes are mirrored across the plane where this axis is 0.")
    amount = Float(0.5, min=0, max=1, help="How far operations go by default, as a share of the selection's size.")


def colorings_of(cage: Mesh) -> tuple[str, ...]:
    """The built-in colourings, "material" if a cage has materials, and the name of each attribute."""
    materials = ["material"] if cage.asset.materials else []
    names = [name for name, attribute in cage.attributes.items() if values_of(attribute).size > 0]
    return tuple(dict.fromkeys([*COLORINGS, *materials, *names]))


def own_coloring(cage: Mesh) -> str:
    """The colouring that a cage starts with: its textures, or else its colours, or else its materials' colours."""
    materials = cage.asset.materials
    if any(material.texture for material in materials):
        return "material"
    if "color" in colorings_of(cage):
        return "color"
    return "material" if any(material.color for material in materials) else "plain"
