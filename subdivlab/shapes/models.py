"""Small all-quad models. They stand on y, as models in files usually do."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.attributes import PerFace
from subdivlab.mesh.mesh import Mesh
from subdivlab.shapes.clay import Clay

_SIDES = 8
_X, _Y, _Z = np.eye(3)


def mug(**options: Any) -> Mesh:
    """A mug with a handle: a surface of genus 1, with semi-sharp creases at its foot and inside."""
    profile = [(0.62, -0.9), (0.68, -1), (0.92, -1), (1.05, -0.62), (1.08, -0.32), (1.08, 0.4), (1.08, 0.7)]
    profile += [(1.14, 1.05), (0.98, 1.05), (0.92, 0.6), (0.86, -0.72)]
    clay = Clay()
    loops = clay.add(_turned(profile))
    clay.loft(loops)
    clay.cap(loops[0, ::-1], (0, -0.9, 0))
    clay.cap(loops[-1], (0, -0.75, 0))
    outer = [(1.25, -0.58), (1.75, -0.35), (2.05, 0.2), (1.85, 0.78), (1.25, 0.7)]
    inner = [(1.22, -0.38), (1.6, -0.16), (1.8, 0.22), (1.7, 0.55), (1.25, 0.48)]
    handle = clay.add(_sections(outer @ np.array([_X, _Y]), inner @ np.array([_X, _Y]), -0.2 * _Z))
    clay.loft([clay.cut(loops, 3, 2), *handle, clay.cut(loops, 5, 2)[::-1]])
    for row, sharpness in (1, 2.0), (2, 2.0), (10, 1.0):
        clay.crease(loops[row], sharpness)
    return clay.mesh(**options)


def rocket(**options: Any) -> Mesh:
    """A toy rocket, with creases from soft to infinitely sharp, a sharp nose, and a "color" for each face."""
    hull, trim, metal, glass = range(4)
    colors = np.array([(0.97, 0.96, 0.93), (0.18, 0.66, 0.74), (0.45, 0.48, 0.55), (0.2, 0.3, 0.5)])
    profile = [(0.46, -1.6), (0.3, -1.25), (0.56, -1.25), (0.72, -0.95), (0.9, -0.25), (0.95, 0.3), (0.86, 0.95)]
    profile += [(0.68, 1.4), (0.4, 1.85)]
    clay = Clay()
    loops = clay.add(_turned(profile))
    clay.cap(loops[0, ::-1], (0, -1.3, 0), metal)
    clay.loft(loops[:3], metal)
    clay.loft(loops[2:8], hull)
    clay.loft(loops[7:], trim)
    clay.cap(loops[-1], (0, 2.25, 0), trim)
    nose = len(clay.points) - 1
    for row, sharpness in (0, 10.0), (1, 10.0), (2, 2.0):
        clay.crease(loops[row], sharpness)

    for side in range(0, _SIDES, 2):
        out, across = _outward(side), _outward(side + 2)
        under, over = [(0.82, -0.92), (1.12, -1.15), (1.25, -1.95)], [(0.96, -0.3), (1.62, -0.7), (1.5, -1.95)]
        plane = np.array([out, _Y])
        sections = _sections(under @ plane, over @ plane, np.outer([0.1, 0.1, 0.06], across))
        fin = clay.limb(clay.cut(loops, 3, side), sections, trim)
        clay.crease(fin[0], 1.0)
        clay.crease(fin[-1], 2.0)

    rim = clay.cut(loops, 5, 1)
    middle = clay.points[rim].mean(axis=0)
    spokes, out = clay.points[rim] - middle, _outward(1) + 0.13 * _Y
    frame = clay.add([middle + size * spokes + lift * out for size, lift in ((1, 0.07), (0.75, 0.07))])
    clay.loft([rim, *frame], metal)
    clay.limb(frame[-1], [middle + 0.7 * spokes + 0.05 * out], glass)
    clay.crease(rim, 2.0)
    return clay.mesh(**{"corners": {nose: 2.0}, "attributes": {"color": PerFace(colors[clay.parts])}} | options)


def whale(**options: Any) -> Mesh:
    """A smooth whale with no creases at all, and a "color" at each vertex."""
    spine = np.array([(-2.3, 1.0), (-1.9, 0.7), (-1.45, 0.15), (-0.6, -0.05), (0.2, 0.05), (0.95, 0.1), (1.8, 0.05)])
    girth = np.array([0.12, 0.2, 0.42, 0.8, 1.02, 1.05, 0.8])
    along = np.gradient(spine, axis=0) @ np.array([_X, _Y])
    up = np.cross(_Z, along / np.linalg.norm(along, axis=1, keepdims=True))
    ring = _turned([(1, 0)])[0]
    clay = Clay()
    offsets = ring[:, :1] * _Z + 0.95 * ring[:, 2:] * up[:, None]
    loops = clay.add((spine @ np.array([_X, _Y]))[:, None] + girth[:, None, None] * offsets)
    clay.loft(loops)
    clay.cap(loops[0, ::-1], (-2.35, 1.05, 0))
    clay.cap(loops[-1], (2.05, -0.05, 0))
    for flank, belly, mirror in (2, 3, np.array([1, 1, 1])), (6, 5, np.array([1, 1, -1])):
        back, front = [(-2.7, 1.3, 0.4), (-2.85, 1.42, 1.1)], [(-1.95, 0.85, 0.6), (-2.65, 1.32, 1.15)]
        thickness = np.outer([0.07, 0.02], -mirror[2] * up[0])
        clay.limb(clay.cut(loops, 0, flank), _sections(mirror * back, mirror * front, thickness))
        back, front = [(0.1, -0.65, 1.05), (-0.3, -0.85, 1.7)], [(0.8, -0.6, 1.15), (0.1, -0.85, 1.8)]
        thickness = np.outer([0.1, 0.03], -mirror[2] * _Y)
        clay.limb(clay.cut(loops, 4, belly), _sections(mirror * back, mirror * front, thickness))

    body = len(clay.points)
    for centre in (1.2, 0.08, 0.83), (1.2, 0.08, -0.83):
        eye = clay.add(centre + 0.11 * (1.4 * _outward([1, 3, 5, 7]) + np.array([[-_Y], [_Y]])))
        clay.cap(eye[0, ::-1])
        clay.loft(eye)
        clay.cap(eye[1])

    pale = np.zeros(len(clay.points))
    pale[loops[:, 4:6]], pale[loops[4:, [3, 6]]] = 1, 0.7
    colors = (1 - pale[:, None]) * (0.45, 0.7, 0.95) + pale[:, None] * (0.98, 0.99, 1.0)
    colors[body:] = 0.1, 0.12, 0.2
    return clay.mesh(**{"attributes": {"color": colors}} | options)


def _outward(side: ArrayLike) -> Reals:
    """The direction from the y axis to the middle of a side. Side 0 faces z."""
    angle = np.asarray(side) * (2 * np.pi / _SIDES)
    return np.stack([np.sin(angle), np.zeros_like(angle), np.cos(angle)], axis=-1)


def _turned(profile: ArrayLike) -> Reals:
    """Rings about the y axis, from (radius, height) pairs."""
    radius, height = np.asarray(profile, float).T[:, :, None, None]
    return radius * _outward(np.arange(_SIDES) - 0.5) + height * _Y


def _sections(low: Reals, high: Reals, across: Reals) -> Reals:
    """Quads that reach from `low` to `high`, and `across` to either side."""
    return np.stack([low - across, low + across, high + across, high - across], axis=1)
