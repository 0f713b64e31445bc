"""The same hardware under another tuning, so that any machine runs the kernels in the shapes of a CPU and of a GPU."""

import dataclasses
from functools import cache
from unittest import mock

import pyopencl as cl

import subdivlab as sl
from subdivlab.compute import device as device_module, tuning


def opposite_kind(device):
    return "gpu" if device.kind == "cpu" else "cpu"


@cache
def twin(device, kind=None, local_memory=None, **changes):
    """A new device with the tuning of a `kind`, by default its own, and with `changes` to that."""
    other = sl.Device(cl.CommandQueue(device.context))
    other.kind = kind or device.kind
    other.limits = dataclasses.replace(other.limits, local_memory=local_memory or other.limits.local_memory)
    column = tuning.tuning_for(other.kind)
    if device.kind != "cpu":
        column = dataclasses.replace(column, shares_host_memory=False)
    with mock.patch.object(device_module, "tuning_for", return_value=dataclasses.replace(column, **changes)):
        device_module.runtime_of(other)
    return other
