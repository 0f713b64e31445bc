"""Seeded cages with many extraordinary vertices."""

import numpy as np
from scipy.spatial import ConvexHull

import subdivlab as sl


def triangles(count, scheme="loop", seed=0):
    """About `count` triangles on a sphere, in no order, with valences from 3 to about 12."""
    points = np.random.default_rng(seed).normal(size=(count // 2 + 2, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return sl.Mesh(points.astype(np.float32), ConvexHull(points).simplices, scheme=scheme).oriented()


def quads(count, scheme="catmull-clark", seed=0):
    """About `count` quads, most with two extraordinary corners."""
    fine = triangles(count // 3, "bilinear", seed).subdivide(1)
    return sl.Mesh(fine.points, fine.faces, scheme=scheme)


def mixed(count, seed=0):
    """About `count` faces: quads, with one in twenty cut into two triangles."""
    cage = quads(count * 20 // 21, seed=seed)
    cut = np.random.default_rng(seed).random(len(cage.faces)) < 0.05
    halves = cage.faces[cut][:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return sl.Mesh(cage.points, cage.faces[~cut].tolist() + halves.tolist())


def creased(count, seed=0):
    """Like `quads`, with a tenth of the edges creased, from barely to infinitely sharp."""
    cage, random = quads(count, seed=seed), np.random.default_rng(seed)
    edges = cage.edges[random.random(len(cage.edges)) < 0.1].tolist()
    return cage.replace(creases={(a, b): float(random.choice([0.5, 1.5, 2, 3.25, 10])) for a, b in edges})


def smooth(count, seed=0):
    """About `count` quads, with extraordinary vertices as far apart as on a modelled cage."""
    fine = quads(count // 16, seed=seed).subdivide(2)
    return sl.Mesh(fine.points, fine.faces)


def decorated(cage):
    """With texture coordinates that have seams, and a wide attribute."""
    random, faces = np.random.default_rng(0), cage.faces
    _, islands = np.unique(2 * faces + (cage.points[faces[:, :1], 0] > 0), return_inverse=True)
    uv = sl.FaceVarying(random.random((islands.max() + 1, 2)), islands.ravel())
    return cage.replace(attributes={"uv": uv, "weights": random.random((len(cage.points), 32))})


KINDS = {
    "smooth": smooth,
    "quads": quads,
    "creased": creased,
    "mixed": mixed,
    "triangles": lambda count: triangles(count, "catmull-clark"),
    "loop": triangles,
    "bilinear": lambda count: quads(count, "bilinear"),
}


def loaded(path):
    """A cage from a file, in float32, without attributes."""
    cage = sl.load(path)
    return cage.replace(points=cage.points.astype(np.float32), attributes={})


def rebuilder(cage):
    """A function that makes `cage` again from plain arrays, so that nothing derived from it is shared."""
    faces = cage.faces if isinstance(cage.faces, np.ndarray) else cage.faces.tolist()
    names = "scheme", "boundary", "creases", "corners", "holes", "creasing", "smooth_triangles"
    options = {name: getattr(cage, name) for name in names}
    return lambda: sl.Mesh(cage.points, faces, **options)
