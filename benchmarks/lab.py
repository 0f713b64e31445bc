"""The time that Python takes in the lab: to the first picture, over a step of a drag, and over other changes."""

import json
import os
import subprocess
import sys
from functools import partial
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.processes import CACHE_VARIABLES
from benchmarks.report import best, heading, row

# A step of a drag may take so many seconds for so many refined vertices, and longer in proportion for more.
DRAG_SECONDS = 0.010
DRAG_VERTICES = 25_000
WARM_STARTS = 3

# Its arguments are the name of the function that draws, and the device's.
START_UP_SCRIPT = """
import json, sys, time
began = time.perf_counter()
import subdivlab as sl
imported = time.perf_counter()
lab = getattr(sl, sys.argv[1])(sl.shapes.cube(), device=sys.argv[2])
print(json.dumps({"import": imported - began, "picture": time.perf_counter() - imported}))
"""


class LabCase(NamedTuple):
    name: str
    cage: sl.Mesh
    level: int


def run(device, chosen):
    """`chosen` maps names to cages. Those too large to refine to about `DRAG_VERTICES` vertices are not dragged."""
    time_start_up(device)

    own_cages = {
        "cube": sl.shapes.cube(),
        "rocket": sl.shapes.rocket(),
        "cone of 500 sides": sl.shapes.cone(500),
        "UVs and 32 columns": cages.decorated(cages.quads(1_500)),
    }
    small_cases = {}
    for name, cage in (own_cages | chosen).items():
        if len(cage.polygons.corners) < 2 * DRAG_VERTICES:
            small_cases[name] = LabCase(name, cage, cages.level_near(cage, DRAG_VERTICES))
    large_cases = [
        LabCase("scan 100,000", cages.triangles(100_000), level=1),
        LabCase("torus 1,000,000", sl.shapes.torus(1000, 1000), level=0),
    ]

    heading("One step of a drag")
    for case in [*small_cases.values(), *large_cases]:
        time_drags(device, case)
    heading("Other changes, there and back")
    for case in [small_cases["rocket"], *large_cases]:
        time_other_changes(device, case)


def time_start_up(device):
    """Each time is that of a new process. The first finds no compiled kernels, and leaves them for the others."""
    heading("From a new process to the first picture of a cube")
    with TemporaryDirectory() as cache_folder:
        environment = os.environ | dict.fromkeys(CACHE_VARIABLES, cache_folder)

        def start(function_name):
            command = [sys.executable, "-c", START_UP_SCRIPT, function_name, device.label]
            return json.loads(subprocess.check_output(command, env=environment))

        cold_explore = start("explore")
        warm_explores = [start("explore") for _ in range(WARM_STARTS)]
        warm_shows = [start("show") for _ in range(WARM_STARTS)]

    row("import subdivlab", min(times["import"] for times in warm_shows))
    row("then sl.explore, with a cold kernel cache", cold_explore["picture"])
    row("then sl.explore, with a warm kernel cache", min(times["picture"] for times in warm_explores))
    row("then sl.show, with a warm kernel cache", min(times["picture"] for times in warm_shows))


def time_drags(device, case):
    """Drag a vertex of the cage, and one of level 1 if the cage is refined."""
    coloring = "checker" if "UV" in case.name else "plain"
    lab = sl.explore(case.cage, case.level, device=device, show_cage=True, coloring=coloring)
    vertex_count = len(lab.refined.points)
    allowed = DRAG_SECONDS * max(vertex_count / DRAG_VERTICES, 1)
    edit_levels = [0] if case.level == 0 else [0, 1]
    for edit_level in edit_levels:
        lab.edit_level = edit_level
        seconds = best(start_drag(lab), seconds=0.15)
        row(f"{case.name} to {vertex_count:,} vertices, edit level {edit_level}", seconds, within=allowed)
    lab.close()


def start_drag(lab):
    """Press on the vertex that is nearest to the eye, and return a function that moves the mouse a step."""
    eye = lab.camera.eye
    points = lab.camera.stage.place(lab.handles.points)
    nearest = points[np.linalg.norm(points - eye.position, axis=1).argmin()]

    def pointer(point):
        return {"position": eye.position, "facing": -eye.axes[2], "at": eye.project(point)[:2], "pixel": 0.004}

    press = {"type": "drag", "id": lab.edit_level, "start": pointer(nearest), "shift": False, "vertex": nearest}
    steps = cycle([press | {"end": pointer(nearest + offset)} for offset in np.linspace(0.05, 0.1, 7)])
    lab.view.input.receive(next(steps))
    assert lab.selection, "the press missed the vertex"
    return lambda: lab.view.input.receive(next(steps))


def time_other_changes(device, case):
    name, cage, level = case

    def open_and_close():
        rebuilt = sl.Mesh(cage.points, cage.faces, scheme=cage.scheme, creases=cage.creases)
        sl.explore(rebuilt, level, device=device).close()

    row(f"{name}: open at level {level}", best(open_and_close, seconds=0, least=1))

    lab = sl.explore(cage, level, device=device, selection=tuple(cage.edges[0]))
    changes = {
        "level": max(level - 1, 0),
        "sharpness": 2.5,
        "selection": 0,
        "show_wireframe": True,
        "show_du": True,
        "coloring": "mean curvature",
    }
    for trait, value in changes.items():
        if value != getattr(lab, trait):
            row(f"{name}: {trait}", best(partial(there_and_back, lab, trait, value), seconds=0, least=1))
    lab.close()


def there_and_back(lab, trait, value):
    original = getattr(lab, trait)
    setattr(lab, trait, value)
    setattr(lab, trait, original)
