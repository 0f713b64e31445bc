"""What a forked process may do. A fork copies a started driver without its threads, so work sent to it never ends."""

from __future__ import annotations

import ctypes
import os
import re
import sys
import threading
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

import pyopencl as cl
import pyopencl.array as cla

from subdivlab.errors import DeviceError

ADVICE = (
    "OpenCL cannot be used in a process that was forked after its driver had started. "
    'Use the "spawn" or "forkserver" start method, as in multiprocessing.get_context("spawn") or '
    'DataLoader(..., multiprocessing_context="spawn"), or fork before any device is listed or used.'
)
_DRIVERS = rb"lib(pocl|intelocl|igdrcl|nvidia-opencl|amdocl|RusticlOpenCL|MesaOpenCL)"

_started = _inherited = False


def inherited() -> bool:
    """Whether this process was forked from one whose drivers had started."""
    return _inherited


def starting_drivers() -> None:
    """Call this before asking anything of a driver. Even listing platforms starts PoCL's threads."""
    global _started
    if _inherited:
        raise DeviceError(ADVICE)
    _started = True


def keep_for_good(state: object) -> None:
    """Never free `state`, even at exit. Releasing a queue or a mapping may wait for the driver."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(state))


def guard_arrays(queues: Collection[cl.CommandQueue]) -> None:
    """Make PyOpenCL's own methods, such as `get`, raise for the arrays on `queues`. Others are left as they are."""

    def guarded(name: str) -> property:
        def read(array: cla.Array) -> Any:
            if vars(array).get("queue") in queues:
                raise DeviceError(ADVICE)
            return vars(array)[name]

        return property(read, lambda array, value: vars(array).update({name: value}))

    for name in "queue", "events":
        setattr(cla.Array, name, guarded(name))


def skip_drivers_at_exit() -> None:
    """Once Python has shut down, leave as multiprocessing's children do. Intel's driver would wait for its queues."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):  # glibc passes the status to these handlers, and runs the latest first
        libc.on_exit(libc._exit, None)


def _driver_is_loaded() -> bool:
    """This sees drivers that were started through PyOpenCL or another library, on Linux."""
    try:
        return bool(re.search(_DRIVERS, Path("/proc/self/maps").read_bytes()))
    except OSError:
        return False


def _open_property_locks() -> None:
    """In Python 3.11 each cached property has one lock for all objects, which another thread may have held."""
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("subdivlab.")]
    classes = {kind for module in modules for kind in vars(module).values() if isinstance(kind, type)}
    for member in (member for kind in classes for member in vars(kind).values()):
        if isinstance(member, cached_property):
            vars(member)["lock"] = threading.RLock()


def _in_child() -> None:
    global _inherited
    _inherited = _started or _driver_is_loaded()
    if sys.version_info < (3, 12):
        _open_property_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
