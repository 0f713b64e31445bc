"""Area, volume, the quadrature rule and the finite element matrices."""

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import sparse

import subdivlab as sl
from benchmarks import cages, peers
from benchmarks.report import best, heading, row

FACES = 25_000
CAGES = {
    "torus": lambda: sl.shapes.torus(200, 125),
    "smooth": lambda: cages.smooth(FACES),
    "quads": lambda: cages.quads(FACES),
    "creased": lambda: cages.creased(FACES),
    "loop": lambda: cages.triangles(FACES),
    "valence 1,000": lambda: sl.shapes.cone(1000),
}
MOSTLY_REGULAR = ["torus", "smooth"]
AREA_AND_VOLUME_SECONDS = 0.1


def run(device, chosen):
    """It has cages of its own, in place of `chosen`. They are in float64, and each run has new points."""
    surfaces = {}
    for name, make_cage in CAGES.items():
        cage = make_cage()
        surfaces[name] = sl.LimitSurface(cage.replace(points=cage.points.astype(np.float64)), device=device)

    def timed(call, surface):
        return best(lambda: call(surface.replace(points=surface.cage.points)), device, least=2)

    heading("Area and volume, in float64")
    for name, surface in surfaces.items():
        row(name, timed(area_and_volume, surface), within=AREA_AND_VOLUME_SECONDS if name in MOSTLY_REGULAR else None)
    heading("Quadrature rule, in float64")
    for name, surface in surfaces.items():
        row(name, timed(sl.LimitSurface.quadrature, surface))
    heading("Mass matrix, in float64")
    for name, surface in surfaces.items():
        ours = timed(sl.LimitSurface.mass_matrix, surface)
        if name in MOSTLY_REGULAR and peers.wanted:
            row(name, ours, timed(mass_from_stencils, surface), "stencils at 4 × 4 points a face")
        else:
            row(name, ours)
    heading("Stiffness matrix, in float64")
    for name, surface in surfaces.items():
        row(name, timed(sl.LimitSurface.stiffness_matrix, surface))


def area_and_volume(surface):
    return surface.area(), surface.volume()


def mass_from_stencils(surface):
    """With the fewest points that suit a regular quad. It is not exact at extraordinary vertices."""
    nodes, weights = leggauss(4)
    uv = np.stack(np.meshgrid(nodes + 1, nodes + 1), axis=2).reshape(-1, 2) / 2
    face = np.arange(surface.face_count)[:, None]
    at = surface.evaluate(face, uv)
    areas = np.linalg.norm(np.cross(at.du, at.dv), axis=2) * np.outer(weights, weights).ravel() / 4
    basis = surface.stencils(face, uv, derivatives=0).to_scipy()
    return basis.T @ (sparse.diags_array(areas.ravel()) @ basis)
