"""Seeded cages with many extraordinary vertices, and what the suites need to know of a cage."""

from functools import partial

import numpy as np
from scipy.spatial import ConvexHull

import subdivlab as sl

QUAD_AS_TRIANGLES = [[0, 1, 2], [0, 2, 3]]
SHARPNESSES = [0.5, 1.5, 2, 3.25, 10]  # 10 is infinitely sharp.
LARGE_FACES = 20_000  # Some targets differ for a cage of so many faces or more.


def triangles(count, scheme="loop", seed=0):
    """About `count` triangles on a sphere, in no order, with valences from 3 to about 12."""
    vertex_count = count // 2 + 2  # By Euler's formula.
    points = np.random.default_rng(seed).normal(size=(vertex_count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return sl.Mesh(points.astype(np.float32), ConvexHull(points).simplices, scheme=scheme).oriented()


def quads(count, scheme="catmull-clark", seed=0):
    """About `count` quads, three from each triangle, and so most with two extraordinary corners."""
    fine = triangles(count // 3, "bilinear", seed).subdivide(1)
    return sl.Mesh(fine.points, fine.faces, scheme=scheme)


def mixed(count, seed=0):
    """About `count` faces: quads, with one in twenty cut into two triangles."""
    cage = quads(count * 20 // 21, seed=seed)  # Twenty quads become 21 faces.
    is_cut = np.random.default_rng(seed).random(len(cage.faces)) < 1 / 20
    whole = cage.faces[~is_cut]
    halves = cage.faces[is_cut][:, QUAD_AS_TRIANGLES].reshape(-1, 3)
    return sl.Mesh(cage.points, whole.tolist() + halves.tolist())


def creased(count, seed=0):
    """Like `quads`, with a tenth of the edges creased, from barely to infinitely sharp."""
    cage = quads(count, seed=seed)
    random = np.random.default_rng(seed)
    is_creased = random.random(len(cage.edges)) < 1 / 10
    creases = {tuple(edge): float(random.choice(SHARPNESSES)) for edge in cage.edges[is_creased].tolist()}
    return cage.replace(creases=creases)


def smooth(count, seed=0):
    """About `count` quads, with extraordinary vertices as far apart as on a modelled cage."""
    levels = 2
    fine = quads(count // 4**levels, seed=seed).subdivide(levels)
    return sl.Mesh(fine.points, fine.faces)


def decorated(cage):
    """With texture coordinates that have seams, and a wide attribute."""
    random = np.random.default_rng(0)

    # The faces form two islands, left and right. A vertex has a UV of its own in each island that it touches.
    first_points = cage.points[cage.faces[:, 0]]
    island = np.where(first_points[:, 0] > 0, 1, 0)
    vertex_and_island = 2 * cage.faces + island[:, None]
    distinct, uv_indices = np.unique(vertex_and_island, return_inverse=True)
    uv = sl.FaceVarying(random.random((len(distinct), 2)), uv_indices.ravel())

    weights = random.random((len(cage.points), 32))
    return cage.replace(attributes={"uv": uv, "weights": weights})


KINDS = {
    "smooth": smooth,
    "quads": quads,
    "creased": creased,
    "mixed": mixed,
    "triangles": partial(triangles, scheme="catmull-clark"),
    "loop": triangles,
    "bilinear": partial(quads, scheme="bilinear"),
}


def loaded(path):
    """A cage from a file, in float32, without attributes."""
    cage = sl.load(path)
    return cage.replace(points=cage.points.astype(np.float32), attributes={})


def is_large(cage):
    return len(cage.faces) >= LARGE_FACES


def rebuilder(cage):
    """A function that makes `cage` again from plain arrays, so that nothing derived from it is shared."""
    faces = cage.faces if isinstance(cage.faces, np.ndarray) else cage.faces.tolist()
    names = ["scheme", "boundary", "creases", "corners", "holes", "creasing", "smooth_triangles"]
    options = {name: getattr(cage, name) for name in names}
    return lambda: sl.Mesh(cage.points, faces, **options)


def level_near(cage, vertices):
    """The level, from 1 up, that comes within a factor of two of so many vertices."""
    # At level 1, each corner of the cage gives a quad, and there is about one vertex for each quad. Under Loop, three
    # corners give four triangles, and so about two vertices.
    vertices_per_corner = 2 / 3 if cage.scheme == "loop" else 1
    count = len(cage.polygons.corners) * vertices_per_corner
    level = 1
    while count < vertices / 2:
        level += 1
        count *= 4
    return level
