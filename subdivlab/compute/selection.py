"""Listing and choosing devices."""

import os
import threading
from typing import TypeAlias

import pyopencl as cl

from subdivlab.compute import drivers
from subdivlab.compute.device import Device
from subdivlab.errors import DeviceError

DeviceLike: TypeAlias = "Device | str | cl.CommandQueue | cl.Device | None"

drivers.announce_cpu_extra()

_lock = threading.RLock()
_opened: dict[cl.Device | cl.CommandQueue, Device] = {}
_defaults: dict[str | None, Device] = {}  # by the value of PYOPENCL_CTX


def devices() -> list[Device]:
    """Every OpenCL device of this machine, best first. The list is empty if there is no driver."""
    with _lock:
        return [_open(found) for found in drivers.installed_devices()]


def device(choice: DeviceLike = None) -> Device:
    """Choose a device. The same choice gives the same object, which keeps its compiled programs.

    `choice` is "gpu", "cpu", part of a device's or a driver's name, or a PyOpenCL queue or device.
    The default is the one that PYOPENCL_CTX names, else the best GPU, else a CPU.
    """
    if isinstance(choice, Device):
        return choice
    with _lock:
        if choice is None:
            return _default(os.environ.get("PYOPENCL_CTX"))
        if isinstance(choice, cl.CommandQueue | cl.Device):
            return _open(choice)
        if isinstance(choice, str):
            return _named(choice)
    raise TypeError(f'device must be "gpu", "cpu", a name or a PyOpenCL queue, not {type(choice).__name__}')


def _open(handle: cl.Device | cl.CommandQueue) -> Device:
    if handle not in _opened:
        owner = (known for known in _opened.values() if isinstance(handle, cl.CommandQueue) and known.owns(handle))
        _opened[handle] = next(owner, None) or Device(handle)
    return _opened[handle]


def _available() -> list[Device]:
    if found := devices():
        return found
    raise drivers.no_driver()


def _default(wanted: str | None) -> Device:
    if wanted not in _defaults:
        found = _available()
        try:
            _defaults[wanted] = _open(cl.choose_devices(False, wanted.split(":"))[0]) if wanted else found[0]
        except (RuntimeError, cl.Error) as error:
            raise DeviceError(f"PYOPENCL_CTX={wanted!r} names no device ({error}). {_listing(found)}") from None
    return _defaults[wanted]


def _named(name: str) -> Device:
    found, wanted = _available(), name.lower()
    for candidate in found:
        if wanted == candidate.kind or (wanted not in ("cpu", "gpu") and wanted in candidate.label.lower()):
            return candidate
    raise DeviceError(f"No OpenCL device matches {name!r}. {_listing(found)}")


def _listing(found: list[Device]) -> str:
    return "This machine has: " + "; ".join(f"{each.label} ({each.kind})" for each in found) + "."
