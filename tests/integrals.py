"""Cages with every kind of vertex, and a slow but sure way to integrate over them."""

import numpy as np
from numpy.polynomial.legendre import leggauss

import subdivlab as sl
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.ptex import child_cells


def fine_rule(surface, levels=2, rings=26, order=7):
    """A fixed rule that knows only where the patches are. Its cells shrink toward every corner of an irregular one."""
    patches = surface.patches
    sides = 3 if surface.cage.scheme == "loop" else 4
    patch, origin, size = np.arange(len(patches)), patches.origin, patches.size
    corners = origin[:, None] + size[:, None, None] * ORIGINS[sides][:sides]
    done = []
    for level in range(rings):
        own_corners = origin[:, None] + size[:, None, None] * ORIGINS[sides][:sides]
        at_corner = (own_corners == corners[patch]).all(axis=2).any(axis=1)
        kind = patches.kind[patch]
        split = (level < levels) | (kind == "irregular") & at_corner | (kind == "single-crease") & (level < 4)
        done.append((patch[~split], origin[~split], size[~split]))
        patch, (origin, size) = patch[split].repeat(4), child_cells(origin[split], size[split], sides)
    patch, origin, size = map(np.concatenate, zip(*done, strict=True))

    nodes, weights = leggauss(order)
    s, t = (grid.ravel() for grid in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    height = 1 - s if sides == 3 else 1
    uv = origin[:, None] + size[:, None, None] * np.stack([s, t * height], axis=1)
    weights = size[:, None] ** 2 * np.outer(weights, weights).ravel() * height / 4
    return patches.face[patch].repeat(len(s)), uv.reshape(-1, 2), weights.ravel()


def bumpy(cage):
    return cage.replace(points=cage.points + np.random.default_rng(0).uniform(-0.1, 0.1, cage.points.shape))


CUBE = sl.shapes.cube()
SPLIT_FACE = [*CUBE.faces[1:].tolist(), [*CUBE.faces[0, :3], 8], [*CUBE.faces[0, [2, 3, 0]], 8]]
SPECIAL = {
    "valence 2": sl.Mesh(np.r_[CUBE.points, [1.2 * CUBE.points[CUBE.faces[0]].mean(axis=0)]], SPLIT_FACE),
    "dart": sl.shapes.cube(creases={(0, 1): 10}),
    "semi-sharp": sl.shapes.cube(creases={(0, 1): 2.5, (1, 2): 0.4}, corners={6: 1.5}),
    "spike": sl.shapes.cone(5, corners={5: 10}),
    "high valence": sl.shapes.cone(40),
    "high-valence spike": sl.shapes.cone(35, corners={35: 10}),
    "loop": sl.shapes.octahedron(scheme="loop", creases={(0, 1): 10, (2, 1): 1.5}, corners={4: 10}),
    "hole": sl.shapes.cylinder(5, holes=[0]),
    "bilinear n-gons": sl.shapes.cylinder(5, scheme="bilinear"),
}
SPECIAL |= {name: bumpy(cage) for name, cage in SPECIAL.items() if "valence" not in name}
