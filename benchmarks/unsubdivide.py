"""Recovering cages from meshes of about a million faces, whose vertices and faces are in no order."""

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.report import best, heading, row

FACES = 1_000_000


def run(device, chosen):
    """It has meshes of its own, in place of `chosen`."""
    heading("Unsubdividing a million faces")
    for name, mesh in meshes(device):
        points, faces = shuffled(mesh)

        def recover(points=points, faces=faces):
            return sl.unsubdivide(sl.Mesh(points, faces), device=device)

        row(name, best(recover, device, seconds=0, least=1))


def meshes(device):
    smooth = cages.triangles(FACES // 192, "catmull-clark").subdivide(4, device=device)
    yield "Catmull-Clark, level 4", smooth
    yield "The same, sculpted", smooth.replace(points=smooth.points + np.sin(90 * smooth.points) / 100)
    yield "Catmull-Clark, level 1", cages.mixed(FACES // 4).subdivide(1, device=device)
    yield "Loop, level 3", cages.triangles(FACES // 64).subdivide(3, device=device)
    torus = sl.shapes.torus(125, 125)
    yield "A torus, level 3", torus.replace(points=torus.points.astype(np.float32)).subdivide(3, device=device)


def shuffled(mesh):
    """The mesh's points and faces, in a random order."""
    random = np.random.default_rng(0)
    vertices = random.permutation(len(mesh.points))
    return mesh.points[vertices], random.permutation(np.argsort(vertices)[mesh.faces])
