"""Small all-quad models. They stand on y, as models in files usually do."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.asset import Asset
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh
from subdivlab.model import join
from subdivlab.shapes.clay import Clay
from subdivlab.shapes.primitives import cube

_SIDES = 8
_ON_Y = {"asset": Asset(up="y")}
_X, _Y, _Z = np.eye(3)
_XY = np.array([_X, _Y])  # `points @ _XY` puts (x, y) pairs in space

_HULL, _TRIM, _METAL, _GLASS = range(4)  # the rocket's parts
_ROCKET_COLORS = np.array([(0.97, 0.96, 0.93), (0.18, 0.66, 0.74), (0.45, 0.48, 0.55), (0.2, 0.3, 0.5)])

_WHALE_BACK = (0.45, 0.7, 0.95)
_WHALE_BELLY = (0.98, 0.99, 1.0)
_WHALE_EYE = (0.1, 0.12, 0.2)


def mug(**options: Any) -> Mesh:
    """A mug with a handle: a surface of genus 1, with semi-sharp creases at its foot and inside."""
    foot = [(0.62, -0.9), (0.68, -1), (0.92, -1)]
    wall = [(1.05, -0.62), (1.08, -0.32), (1.08, 0.4), (1.08, 0.7), (1.14, 1.05)]
    inside = [(0.98, 1.05), (0.92, 0.6), (0.86, -0.72)]
    clay = Clay()
    loops = clay.add(_revolved(foot + wall + inside))
    clay.loft(loops)
    clay.cap(loops[0, ::-1], centre=(0, -0.9, 0))
    clay.cap(loops[-1], centre=(0, -0.75, 0))

    outer = [(1.25, -0.58), (1.75, -0.35), (2.05, 0.2), (1.85, 0.78), (1.25, 0.7)]
    inner = [(1.22, -0.38), (1.6, -0.16), (1.8, 0.22), (1.7, 0.55), (1.25, 0.48)]
    handle = clay.add(_sections(outer @ _XY, inner @ _XY, -0.2 * _Z))
    lower_rim = clay.cut(loops, row=3, side=2)
    upper_rim = clay.cut(loops, row=5, side=2)
    clay.loft([lower_rim, *handle, upper_rim[::-1]])  # reversed, since the handle arrives there

    clay.crease(loops[1], 2.0)
    clay.crease(loops[2], 2.0)
    clay.crease(loops[-1], 1.0)
    return clay.mesh(**(_ON_Y | options))


def rocket(**options: Any) -> Mesh:
    """A toy rocket, with creases from soft to infinitely sharp, a sharp nose, and a "color" for each face."""
    nozzle = [(0.46, -1.6), (0.3, -1.25), (0.56, -1.25)]
    body = [(0.72, -0.95), (0.9, -0.25), (0.95, 0.3), (0.86, 0.95), (0.68, 1.4), (0.4, 1.85)]
    clay = Clay()
    loops = clay.add(_revolved(nozzle + body))
    clay.cap(loops[0, ::-1], (0, -1.3, 0), _METAL)
    clay.loft(loops[:3], _METAL)
    clay.loft(loops[2:8], _HULL)
    clay.loft(loops[7:], _TRIM)
    clay.cap(loops[-1], (0, 2.25, 0), _TRIM)
    nose = len(clay.points) - 1
    clay.crease(loops[0], 10.0)
    clay.crease(loops[1], 10.0)
    clay.crease(loops[2], 2.0)

    for side in range(0, _SIDES, 2):
        _add_fin(clay, loops, side)
    _add_porthole(clay, loops, side=1)
    defaults = {"corners": {nose: 2.0}, "attributes": {"color": PerFace(_ROCKET_COLORS[clay.parts])}}
    return clay.mesh(**(_ON_Y | defaults | options))


def _add_fin(clay: Clay, loops: Indices, side: int) -> None:
    plane = np.array([_outward(side), _Y])
    across = _outward(side + _SIDES // 4)
    lower_edge = [(0.82, -0.92), (1.12, -1.15), (1.25, -1.95)]
    upper_edge = [(0.96, -0.3), (1.62, -0.7), (1.5, -1.95)]
    sections = _sections(lower_edge @ plane, upper_edge @ plane, np.outer([0.1, 0.1, 0.06], across))
    fin = clay.limb(clay.cut(loops, row=3, side=side), sections, _TRIM)
    clay.crease(fin[0], 1.0)
    clay.crease(fin[-1], 2.0)


def _add_porthole(clay: Clay, loops: Indices, side: int) -> None:
    rim = clay.cut(loops, row=5, side=side)
    middle = clay.points[rim].mean(axis=0)
    spokes = clay.points[rim] - middle
    normal = _outward(side) + 0.13 * _Y

    def ring(size: float, lift: float) -> Reals:
        return middle + size * spokes + lift * normal

    frame = clay.add([ring(1, 0.07), ring(0.75, 0.07)])
    clay.loft([rim, *frame], _METAL)
    clay.limb(frame[-1], [ring(0.7, 0.05)], _GLASS)
    clay.crease(rim, 2.0)


def whale(**options: Any) -> Mesh:
    """A smooth whale with no creases at all, and a "color" at each vertex."""
    # The body is a tube about a spine, from the tail to the head.
    spine = np.array([(-2.3, 1.0), (-1.9, 0.7), (-1.45, 0.15), (-0.6, -0.05), (0.2, 0.05), (0.95, 0.1), (1.8, 0.05)])
    girth = np.array([0.12, 0.2, 0.42, 0.8, 1.02, 1.05, 0.8])
    along = np.gradient(spine, axis=0) @ _XY
    up = np.cross(_Z, along / np.linalg.norm(along, axis=1, keepdims=True))
    circle = _revolved([(1, 0)])[0]
    offsets = circle[:, :1] * _Z + 0.95 * circle[:, 2:] * up[:, None]
    clay = Clay()
    loops = clay.add((spine @ _XY)[:, None] + girth[:, None, None] * offsets)
    clay.loft(loops)
    clay.cap(loops[0, ::-1], centre=(-2.35, 1.05, 0))
    clay.cap(loops[-1], centre=(2.05, -0.05, 0))

    _add_fluke(clay, clay.cut(loops, row=0, side=2), up[0], z_sign=1)
    _add_flipper(clay, clay.cut(loops, row=4, side=3), z_sign=1)
    _add_fluke(clay, clay.cut(loops, row=0, side=6), up[0], z_sign=-1)
    _add_flipper(clay, clay.cut(loops, row=4, side=5), z_sign=-1)

    paleness = np.zeros((len(clay.points), 1))
    paleness[loops[:, 4:6]] = 1  # the underside
    paleness[loops[4:, [3, 6]]] = 0.7  # the cheeks
    colors = (1 - paleness) * _WHALE_BACK + paleness * _WHALE_BELLY
    body = clay.mesh(attributes={"color": colors})
    return join([body, _eye((1.2, 0.08, 0.83)), _eye((1.2, 0.08, -0.83))]).replace(**(_ON_Y | options))


def _add_fluke(clay: Clay, rim: Indices, up: Reals, z_sign: int) -> None:
    mirror = np.array([1, 1, z_sign])
    back = mirror * [(-2.7, 1.3, 0.4), (-2.85, 1.42, 1.1)]
    front = mirror * [(-1.95, 0.85, 0.6), (-2.65, 1.32, 1.15)]
    clay.limb(rim, _sections(back, front, np.outer([0.07, 0.02], -z_sign * up)))


def _add_flipper(clay: Clay, rim: Indices, z_sign: int) -> None:
    mirror = np.array([1, 1, z_sign])
    back = mirror * [(0.1, -0.65, 1.05), (-0.3, -0.85, 1.7)]
    front = mirror * [(0.8, -0.6, 1.15), (0.1, -0.85, 1.8)]
    clay.limb(rim, _sections(back, front, np.outer([0.1, 0.03], -z_sign * _Y)))


def _eye(centre: tuple[float, float, float]) -> Mesh:
    """A small cube of its own, which subdivides to a ball."""
    square = 1.4 * _outward([1, 3, 5, 7])
    points = centre + 0.11 * np.vstack([square - _Y, square + _Y])
    return cube(attributes={"color": np.tile(_WHALE_EYE, (len(points), 1))}).replace(points=points)


def _outward(side: ArrayLike) -> Reals:
    """The direction from the y axis to the middle of a side. Side 0 faces z."""
    angle = np.asarray(side) * (2 * np.pi / _SIDES)
    return np.stack([np.sin(angle), np.zeros_like(angle), np.cos(angle)], axis=-1)


def _revolved(profile: ArrayLike) -> Reals:
    """Rings about the y axis, from (radius, height) pairs."""
    radius, height = np.asarray(profile, float).T[:, :, None, None]
    return radius * _outward(np.arange(_SIDES) - 0.5) + height * _Y


def _sections(low: Reals, high: Reals, across: Reals) -> Reals:
    """Quads that reach from `low` to `high`, and `across` to either side. Corner i joins a rim's corner i."""
    return np.stack([low - across, low + across, high + across, high - across], axis=1)
