"""Choosing a device."""

import os
from functools import cache
from typing import Any, TypeAlias

import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute import drivers, forks
from subdivlab.compute.device import Device, device_for, devices, listing, runtime_of
from subdivlab.compute.runtime import Runtime
from subdivlab.errors import DeviceError

DeviceLike: TypeAlias = "Device | str | cl.CommandQueue | cl.Device | None"

drivers.announce_cpu_extra()


def device(choice: DeviceLike = None) -> Device:
    """Choose a device. The same choice gives the same object, which keeps its compiled programs.

    `choice` is "gpu", "cpu", part of a device's or a driver's name, a `selector`, or a PyOpenCL queue or device.
    The default is the one that PYOPENCL_CTX names, else the best GPU, else a CPU.
    """
    if isinstance(choice, Device):
        return choice
    forks.refuse_if_inherited()
    if choice is None:
        return _default(os.environ.get("PYOPENCL_CTX"))
    if isinstance(choice, cl.CommandQueue | cl.Device):
        return device_for(choice)
    if isinstance(choice, str):
        return _named(choice)
    raise TypeError(f'device must be "gpu", "cpu", a name or a PyOpenCL queue, not {type(choice).__name__}')


def choose_runtime(choice: DeviceLike = None) -> Runtime:
    """The runtime of the device that `device` chooses."""
    return runtime_of(device(choice))


def on_host(value: Any) -> Any:
    """A NumPy copy of a device array, which does not pickle. Anything else stays as it is."""
    return device(value.queue).read(value) if isinstance(value, cla.Array) else value


def _at_least_one_device() -> list[Device]:
    found = devices()
    if not found:
        raise drivers.no_driver()
    return found


@cache
def _default(pyopencl_ctx: str | None) -> Device:
    found = _at_least_one_device()
    if not pyopencl_ctx:
        return found[0]
    try:
        chosen = cl.choose_devices(interactive=False, answers=pyopencl_ctx.split(":"))
    except (RuntimeError, cl.Error) as error:
        raise DeviceError(f"PYOPENCL_CTX={pyopencl_ctx!r} names no device ({error}). {listing(found)}") from None
    return device_for(chosen[0])


def _named(name: str) -> Device:
    found = _at_least_one_device()
    wanted = name.lower()
    is_kind = wanted in ("cpu", "gpu")  # which a name may contain too
    for candidate in found:
        full_name = f"{candidate.label} {candidate.handle.platform.name}".lower()
        if wanted in (candidate.kind, candidate.selector) or (wanted in full_name and not is_kind):
            return candidate
    raise DeviceError(f"No OpenCL device matches {name!r}. {listing(found)}")
