"""The time that Python takes in the lab: to the first picture, over a step of a drag, and over other changes."""

import json
import os
import subprocess
import sys
from functools import partial
from itertools import cycle
from tempfile import TemporaryDirectory

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.refinement import level_near
from benchmarks.report import best, heading, row
from subdivlab.lab.geometry import unit
from subdivlab.lab.view.picking import Ray

VERTICES, LIMIT = 25_000, 0.010  # a step of a drag may take so many seconds for so many refined vertices

# Where PyOpenCL, PoCL and the drivers of NVIDIA, Intel, AMD and Mesa keep what they have compiled.
CACHES = ["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "NEO_CACHE_DIR", "cl_cache_dir"]
CACHES += ["AMD_COMGR_CACHE_DIR", "MESA_SHADER_CACHE_DIR"]
START = """
import json, sys, time
began = time.perf_counter()
import subdivlab as sl
imported = time.perf_counter()
lab = getattr(sl, sys.argv[1])(sl.shapes.cube(), device=sys.argv[2])
print(json.dumps([imported - began, time.perf_counter() - imported]))
"""


def run(device, chosen):
    """`chosen` maps names to cages. Those too large to refine to about 25,000 vertices are not dragged."""
    start_up(device)
    usual = {"cube": sl.shapes.cube(), "rocket": sl.shapes.rocket(), "cone of 500 sides": sl.shapes.cone(500)}
    usual |= {"UVs and 32 columns": cages.decorated(cages.quads(1_500))}
    small = {name: cage for name, cage in (usual | chosen).items() if len(cage.polygons.corners) < 2 * VERTICES}
    large = {"scan 100,000": cages.triangles(100_000), "torus 1,000,000": sl.shapes.torus(1000, 1000)}
    cases = [(name, cage, level_near(cage, VERTICES)) for name, cage in small.items()]
    cases += [(name, cage, int(len(cage.points) < 10**5)) for name, cage in large.items()]

    heading("One step of a drag")
    for name, cage, level in cases:
        lab = sl.explore(cage, level, device=device, show_cage=True, coloring="checker" if "UV" in name else "plain")
        count = len(lab.refined.points)
        for lab.edit_level in range(min(level, 1) + 1):
            case = f"{name} to {count:,} vertices, edit level {lab.edit_level}"
            row(case, best(dragger(lab), seconds=0.15), within=LIMIT * max(count / VERTICES, 1))
        lab.close()

    heading("Other changes, there and back")
    for name, cage, level in cases[1], *cases[-2:]:
        row(f"{name}: open at level {level}", best(partial(open_and_close, cage, level, device), seconds=0, least=1))
        lab = sl.explore(cage, level, device=device, selection=tuple(cage.edges[0]))
        changes = {"level": max(level - 1, 0), "sharpness": 2.5, "selection": 0, "show_wireframe": True}
        for trait, value in [*changes.items(), ("show_du", True), ("coloring", "mean curvature")]:
            if value != getattr(lab, trait):
                row(f"{name}: {trait}", best(partial(there_and_back, lab, trait, value), seconds=0, least=1))
        lab.close()


def start_up(device):
    """Each time is that of a new process. The first finds no compiled kernels, and leaves them for the others."""
    heading("From a new process to the first picture of a cube")
    with TemporaryDirectory() as folder:
        environment = os.environ | dict.fromkeys(CACHES, folder)

        def timed(function):
            command = [sys.executable, "-c", START, function, device.label]
            return json.loads(subprocess.check_output(command, env=environment))

        _, cold = timed("explore")
        warm = {function: np.min([timed(function) for _ in range(3)], axis=0) for function in ("explore", "show")}
    row("import subdivlab", warm["show"][0])
    row("then sl.explore, with a cold kernel cache", cold)
    for function, (_, seconds) in warm.items():
        row(f"then sl.{function}, with a warm kernel cache", seconds)


def open_and_close(cage, level, device):
    sl.explore(sl.Mesh(cage.points, cage.faces, scheme=cage.scheme, creases=cage.creases), level, device=device).close()


def there_and_back(lab, trait, value):
    for each in value, getattr(lab, trait):
        setattr(lab, trait, each)


def dragger(lab):
    """Press on the nearest vertex, and return a function that moves the mouse a step."""
    origin, points = lab.camera.eye.position, lab.camera.stage.place(lab.handles.points)
    nearest = points[np.linalg.norm(points - origin, axis=1).argmin()]
    lab.view.mouse.handle("mousedown", Ray(origin, unit(nearest - origin)))
    assert lab.selection
    rays = cycle([Ray(origin, unit(nearest + step - origin)) for step in np.linspace(0.05, 0.1, 7)])
    return lambda: lab.view.mouse.handle("mousemove", next(rays))
