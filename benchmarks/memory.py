"""The memory that a limit surface and one query take, in float64. It is read from Linux's figures for a process."""

import re
from functools import partial
from pathlib import Path

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.processes import in_new_process
from benchmarks.report import heading, row

TRIANGLES = 100_000
TRIANGLES_BYTES = 700e6
CAR = "catmark_car"
CAR_SHARPNESS = 9.9
CAR_BYTES = 100e6

PROCESS = Path("/proc/self")
RESET_PEAK = "5"  # what to write to clear_refs: see proc(5)


def run(device, chosen):
    """Of `chosen`, only Pixar's car plays a part. A GPU's memory is not the process's, so there it measures nothing."""
    if device.kind != "cpu" or not PROCESS.exists():
        return
    heading("Memory for the limit surface and one nearest point", unit="MB")
    triangles = cages.triangles(TRIANGLES, "catmull-clark")
    row(f"triangles {TRIANGLES:,}", peak_bytes(device, triangles), within=TRIANGLES_BYTES)
    if CAR in chosen:
        car = chosen[CAR]
        car = car.replace(creases=dict.fromkeys(car.creases, CAR_SHARPNESS))
        row(f"{CAR}, creases of {CAR_SHARPNESS}", peak_bytes(device, car), within=CAR_BYTES)


def peak_bytes(device, cage):
    """The second process finds all its kernels on disk, and so its figure leaves out the compiler's memory."""
    measure = partial(growth, cage.replace(points=cage.points.astype(np.float64)), device.label)
    in_new_process(measure)
    return in_new_process(measure)


def growth(cage, device_name):
    """By how many bytes this process grows at its peak, once the driver and the libraries have been loaded."""

    def query(mesh):
        sl.LimitSurface(mesh, device=device_name).closest(np.ones((1, 3)))

    query(sl.shapes.cube(creases={(0, 1): 2.5}))
    (PROCESS / "clear_refs").write_text(RESET_PEAK)
    before = status_bytes("VmRSS")
    query(cage)
    return status_bytes("VmHWM") - before


def status_bytes(field):
    kilobytes = re.search(rf"{field}:\s*(\d+) kB", (PROCESS / "status").read_text())[1]
    return int(kilobytes) * 1024
