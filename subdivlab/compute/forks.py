"""Refusing OpenCL in a forked process. A fork copies a started driver without its threads, so work would never end."""

import ctypes
import os
import re
import sys
import threading
from functools import cached_property
from pathlib import Path

from subdivlab.errors import DeviceError

ADVICE = (
    "OpenCL cannot be used in a process that was forked after its driver had started. "
    'Use the "spawn" or "forkserver" start method, as in multiprocessing.get_context("spawn") or '
    'DataLoader(..., multiprocessing_context="spawn"), or fork before any device is listed or used.'
)
_DRIVER_LIBRARIES = rb"lib(pocl|intelocl|igdrcl|nvidia-opencl|amdocl|RusticlOpenCL|MesaOpenCL)"

_started = False  # whether subdivlab has asked anything of a driver
_inherited = False


def inherited() -> bool:
    """Whether this process was forked from one whose drivers had started."""
    return _inherited


def refuse_if_inherited() -> None:
    """Call this before using a driver, and before taking a lock that another thread may have held during the fork."""
    if _inherited:
        raise DeviceError(ADVICE)


def starting_drivers() -> None:
    """Call this before the first question to a driver. Even listing platforms starts PoCL's threads."""
    global _started
    refuse_if_inherited()
    _started = True


def keep_for_good(state: object) -> None:
    """Never free `state`, even at exit. In a forked process, releasing a queue would wait for the driver."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(state))


def _driver_is_loaded() -> bool:
    """This sees drivers that were started through PyOpenCL or another library, on Linux."""
    try:
        return bool(re.search(_DRIVER_LIBRARIES, Path("/proc/self/maps").read_bytes()))
    except OSError:
        return False


def _open_property_locks() -> None:
    """In Python 3.11 each of our cached properties has one lock for all objects, which another thread may have held."""
    modules = [module for name, module in sys.modules.copy().items() if name.startswith("subdivlab.")]
    classes = {kind for module in modules for kind in vars(module).values() if isinstance(kind, type)}
    for kind in classes:
        for member in vars(kind).values():
            if isinstance(member, cached_property) and kind.__module__.startswith("subdivlab."):
                vars(member)["lock"] = threading.RLock()


def _after_fork() -> None:
    global _inherited
    _inherited = _started or _driver_is_loaded()
    if sys.version_info < (3, 12):
        _open_property_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
