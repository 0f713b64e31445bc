"""Finding the OpenCL drivers of this machine."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyopencl as cl

from subdivlab.compute import forks
from subdivlab.errors import DeviceError

_EXTRA = 'run `pip install ".[cpu]"` in the subdivlab checkout'
_CONDA = "`conda install -c conda-forge pocl`"
_ADVICE = {
    "linux": f"Install your GPU's OpenCL driver. For the CPU, {_EXTRA} (x86-64), "
    f"or install PoCL: `apt install pocl-opencl-icd` or {_CONDA}.",
    "win32": f"Update your graphics driver, which includes OpenCL. For the CPU, {_EXTRA}.",
    "darwin": f"macOS includes OpenCL. In a conda environment, install ocl_icd_wrapper_apple to reach it, or {_CONDA}.",
}


def announce_cpu_extra() -> None:
    """Tell the OpenCL loader where the `cpu` extra's driver is, since its own ICD file holds a placeholder.

    The loader reads OCL_ICD_FILENAMES once, when platforms are first listed. Nothing is loaded here.
    """
    known = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    for library in (Path(sys.prefix, "lib", "libintelocl.so"), Path(sys.prefix, "Library", "bin", "intelocl64.dll")):
        if library.exists() and str(library) not in known:
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*known, str(library)])


def installed_devices() -> list[cl.Device]:
    """Every usable device of every driver: GPUs first, and of those the ones with their own memory."""
    forks.starting_drivers()
    found = [
        device
        for platform in _or_nothing(cl.get_platforms)
        for device in _or_nothing(platform.get_devices)
        if device.available and device.compiler_available
    ]
    return sorted(found, key=_rank)


def no_driver() -> DeviceError:
    """The error for a machine with no device, with advice for its operating system."""
    return DeviceError(f"No OpenCL device was found. {_ADVICE.get(sys.platform, _ADVICE['linux'])}")


def kind_of(device: cl.Device) -> str:
    """Either "cpu", "gpu" or "accelerator"."""
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"


def selector_of(device: cl.Device) -> str:
    """The value of PYOPENCL_CTX that picks a device: its platform's number and its own. A sub-device has none."""
    platforms, siblings = cl.get_platforms(), device.platform.get_devices()
    return f"{platforms.index(device.platform)}:{siblings.index(device)}" if device in siblings else ""


def _rank(device: cl.Device) -> tuple[int, bool, int]:
    kind = kind_of(device)
    speed = device.max_compute_units * device.max_clock_frequency if kind == "gpu" else 0
    return ("gpu", "cpu", "accelerator").index(kind), bool(device.host_unified_memory), -speed


def _or_nothing(query: Callable[[], list[Any]]) -> list[Any]:
    """OpenCL reports an empty list of platforms or devices as an error."""
    try:
        return query()
    except cl.Error:
        return []
