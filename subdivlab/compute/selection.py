"""Listing and choosing devices."""

import os
import threading
from typing import Any, TypeAlias

import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute import drivers, forks
from subdivlab.compute.device import Device, Unreachable
from subdivlab.errors import DeviceError

DeviceLike: TypeAlias = "Device | str | cl.CommandQueue | cl.Device | None"

drivers.announce_cpu_extra()

_lock = threading.RLock()
_opened: dict[cl.Device | cl.CommandQueue, Device] = {}
_defaults: dict[str | None, Device] = {}  # by the value of PYOPENCL_CTX


def devices() -> list[Device]:
    """Every OpenCL device of this machine, best first. The list is empty if there is no driver."""
    forks.starting_drivers()
    with _lock:
        return [_open(found) for found in drivers.installed_devices()]


def device(choice: DeviceLike = None) -> Device:
    """Choose a device. The same choice gives the same object, which keeps its compiled programs.

    `choice` is "gpu", "cpu", part of a device's or a driver's name, a `selector`, or a PyOpenCL queue or device.
    The default is the one that PYOPENCL_CTX names, else the best GPU, else a CPU.
    """
    if isinstance(choice, Device):
        return choice
    forks.starting_drivers()
    with _lock:
        if choice is None:
            return _default(os.environ.get("PYOPENCL_CTX"))
        if isinstance(choice, cl.CommandQueue | cl.Device):
            return _open(choice)
        if isinstance(choice, str):
            return _named(choice)
    raise TypeError(f'device must be "gpu", "cpu", a name or a PyOpenCL queue, not {type(choice).__name__}')


def arrived(description: dict[str, Any]) -> Device:
    """The device that a pickle describes. This never raises, as a pool of workers would lose the task and wait."""
    if forks.inherited():
        return Unreachable(description, forks.ADVICE)
    found, label = devices(), Unreachable(description, "").label
    if alike := [each for each in found if each.label == label]:
        return next((each for each in alike if each.selector == description["selector"]), alike[0])
    advice = 'Send a choice such as "gpu" in its place, or none.'
    return Unreachable(description, f"{label} came from another process, and is not here. {_listing(found)} {advice}")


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
        by_name = (
            wanted not in ("cpu", "gpu") and wanted in f"{candidate.label} {candidate.handle.platform.name}".lower()
        )
        if by_name or wanted in (candidate.kind, candidate.selector):
            return candidate
    raise DeviceError(f"No OpenCL device matches {name!r}. {_listing(found)}")


def _listing(found: list[Device]) -> str:
    listed = "; ".join(f"{each.label} ({each.kind}, {each.selector})" for each in found)
    return f"This machine has: {listed or 'no device'}."


def on_host(value: Any) -> Any:
    """A NumPy copy of a device array, which does not pickle. Anything else stays as it is."""
    return device(value.queue).read(value) if isinstance(value, cla.Array) else value
