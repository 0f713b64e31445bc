"""Finding the OpenCL drivers of this machine, and describing their devices."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyopencl as cl

from subdivlab.compute import forks
from subdivlab.errors import DeviceError

_KINDS = ("gpu", "cpu", "accelerator")  # the best first

# Where the `cpu` extra puts Intel's driver, under the prefix that it was installed into.
_CPU_EXTRA_LIBRARIES = (Path("lib", "libintelocl.so"), Path("Library", "bin", "intelocl64.dll"))
_PREFIX_DEPTH = 3  # a folder of packages is at most this far below its prefix: lib/python3.11/site-packages

_EXTRA = 'run `pip install ".[cpu]"` in the subdivlab checkout'
_CONDA = "`conda install -c conda-forge pocl`"
_ADVICE = {
    "linux": f"Install your GPU's OpenCL driver. For the CPU, {_EXTRA} (x86-64), "
    f"or install PoCL: `apt install pocl-opencl-icd` or {_CONDA}.",
    "win32": f"Update your graphics driver, which includes OpenCL. For the CPU, {_EXTRA}.",
    "darwin": f"macOS includes OpenCL. In a conda environment, install ocl_icd_wrapper_apple to reach it, or {_CONDA}.",
}


@dataclass(frozen=True)
class Limits:
    """What a device can hold and run. Sizes are in bytes."""

    memory: int
    largest_buffer: int
    local_memory: int
    work_group: int
    compute_units: int
    float64: bool


def limits_of(device: cl.Device) -> Limits:
    """The limits that a device's driver reports."""
    return Limits(
        memory=device.global_mem_size,
        largest_buffer=device.max_mem_alloc_size,
        local_memory=device.local_mem_size,
        work_group=device.max_work_group_size,
        compute_units=device.max_compute_units,
        float64="cl_khr_fp64" in device.extensions,
    )


def driver_of(device: cl.Device) -> str:
    """The usual name of a device's driver."""
    return device.platform.name.replace("Portable Computing Language", "PoCL")


def kind_of(device: cl.Device) -> str:
    """Either "cpu", "gpu" or "accelerator"."""
    if device.type & cl.device_type.GPU:
        return "gpu"
    return "cpu" if device.type & cl.device_type.CPU else "accelerator"


def selector_of(device: cl.Device) -> str:
    """The value of PYOPENCL_CTX that picks a device: its platform's number and its own. A sub-device has none."""
    siblings = device.platform.get_devices()
    if device not in siblings:
        return ""
    return f"{cl.get_platforms().index(device.platform)}:{siblings.index(device)}"


def announce_cpu_extra() -> None:
    """Tell the OpenCL loader where the `cpu` extra's driver is, since its own ICD file holds a placeholder.

    The loader reads OCL_ICD_FILENAMES once, when platforms are first listed. Nothing is loaded here.
    """
    library = _cpu_extra()
    announced = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if library and str(library) not in announced:
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*announced, str(library)])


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
    """The error for a machine with no device, with advice that fits it."""
    library = _cpu_extra()
    if not library:
        return DeviceError(f"No OpenCL device was found. {_ADVICE.get(sys.platform, _ADVICE['linux'])}")
    return DeviceError(
        f"No OpenCL device was found, although Intel's driver is installed at {library}. The OpenCL loader is told of "
        "it through OCL_ICD_FILENAMES. So import subdivlab before anything lists OpenCL's platforms, use PyOpenCL "
        f"2026.1.5 or later (this is {cl.VERSION_TEXT}), and on Windows do not run as administrator. "
        f"Or install PoCL: {_CONDA}."
    )


def _cpu_extra() -> Path | None:
    """Intel's driver, if pip has installed it for this Python: in its own prefix, with --user, or elsewhere.

    pip puts the driver in the same prefix as the package's metadata, which is in a folder on `sys.path`.
    """
    for entry in sys.path:
        packages = Path(entry).absolute()
        if not any(packages.glob("intel_opencl_rt-*.dist-info")):
            continue
        for prefix in [packages, *packages.parents[:_PREFIX_DEPTH]]:
            for library in _CPU_EXTRA_LIBRARIES:
                if (prefix / library).exists():
                    return prefix / library
    return None


def _rank(device: cl.Device) -> tuple[int, bool, int]:
    kind = kind_of(device)
    speed = device.max_compute_units * device.max_clock_frequency if kind == "gpu" else 0
    return _KINDS.index(kind), bool(device.host_unified_memory), -speed


def _or_nothing(query: Callable[[], list[Any]]) -> list[Any]:
    """OpenCL reports an empty list of platforms or devices as an error."""
    try:
        return query()
    except cl.Error:
        return []
