"""The time that Python takes over one step of a drag in the lab: the mouse's ray, refinement, and the widgets."""

from itertools import cycle

import numpy as np

import subdivlab as sl
from benchmarks.refinement import level_near
from benchmarks.report import best
from subdivlab.lab.picture.shading import unit
from subdivlab.lab.view.picking import Ray

VERTICES, LIMIT = 25_000, 0.010


def run(device, chosen):
    """`chosen` maps names to cages. Those too large to refine to about 25,000 vertices are left out."""
    print(f"\nOne step of a drag\n{'case':60}{'ours, ms':>10}  must")
    for name, cage in {"torus 96": sl.shapes.torus(12, 8), "rocket": sl.shapes.rocket(), **chosen}.items():
        lab = sl.explore(cage, level_near(cage, VERTICES), device=device)
        count = len(lab.refined.points)
        for edit_level in (0, 1) if count < 2 * VERTICES else ():
            lab.edit_level = edit_level
            seconds, must = best(dragger(lab), least=20), LIMIT * max(count / VERTICES, 1)
            case = f"{name}, level {lab.level}: {count:,}, edit level {lab.edit_level}"
            print(f"{case:60}{seconds * 1e3:10.3f}  {must * 1e3:.3g} ms{'' if seconds < must else '  MISSED'}")
        lab.close()


def dragger(lab):
    """Press on the nearest vertex, and return a function that moves the mouse a step."""
    origin, points = lab.camera.eye.position, lab.camera.stage.place(lab.handles.points)
    nearest = points[np.linalg.norm(points - origin, axis=1).argmin()]
    lab.view.mouse.handle("mousedown", Ray(origin, unit(nearest - origin)))
    assert lab.selection
    rays = cycle([Ray(origin, unit(nearest + step - origin)) for step in np.linspace(0.05, 0.1, 7)])
    return lambda: lab.view.mouse.handle("mousemove", next(rays))
