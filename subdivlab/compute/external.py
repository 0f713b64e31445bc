"""Buffers over memory that another API has allocated, by the extension cl_khr_external_memory_opaque_fd.

PyOpenCL wraps none of its calls, so they are made through ctypes. The numbers are those of Khronos' cl_ext.h.
"""

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import pyopencl as cl

from subdivlab.errors import DeviceError

_EXTENSIONS = {"cl_khr_device_uuid", "cl_khr_external_memory_opaque_fd"}
_DEVICE_UUID = 0x106A
_UUID_BYTES = 16
_OPAQUE_FD = 0x2060
_END_OF_PROPERTIES = 0

_Pointer = ctypes.c_void_p
# The arguments are a queue, some buffers with their number, some events to wait for with theirs, and a new event.
_HandOver = ctypes.CFUNCTYPE(ctypes.c_int, _Pointer, ctypes.c_uint, _Pointer, ctypes.c_uint, _Pointer, _Pointer)


def can_import(device: cl.Device) -> bool:
    """Whether a device takes such memory, and says which hardware it is."""
    return set(device.extensions.split()) >= _EXTENSIONS and hasattr(_loader(), "clCreateBufferWithProperties")


def uuid_of(device: cl.Device) -> bytes:
    """The name by which every API knows this piece of hardware."""
    uuid = ctypes.create_string_buffer(_UUID_BYTES)
    size = ctypes.c_size_t(_UUID_BYTES)
    _check(_loader().clGetDeviceInfo(_Pointer(device.int_ptr), _DEVICE_UUID, size, uuid, None), "name its device")
    return uuid.raw


def imported_buffer(context: cl.Context, descriptor: int, nbytes: int) -> cl.Buffer:
    """A buffer over the memory that a file descriptor stands for. The caller must not use or close that afterwards."""
    properties = (ctypes.c_uint64 * 3)(_OPAQUE_FD, descriptor, _END_OF_PROPERTIES)
    flags = ctypes.c_uint64(cl.mem_flags.READ_WRITE)
    status = ctypes.c_int()
    create = _loader().clCreateBufferWithProperties
    create.restype = _Pointer
    memory = create(_Pointer(context.int_ptr), properties, flags, ctypes.c_size_t(nbytes), None, ctypes.byref(status))
    if status.value != cl.status_code.SUCCESS:
        os.close(descriptor)  # which only an import that succeeds takes over
    _check(status.value, "import memory")
    return cl.Buffer.from_int_ptr(memory, retain=False)


@contextmanager
def acquired(queue: cl.CommandQueue, buffers: Sequence[cl.Buffer]) -> Iterator[None]:
    """Commands that are enqueued inside the block may use some imported buffers. This does not wait."""
    _hand_over(queue, "clEnqueueAcquireExternalMemObjectsKHR", buffers)
    try:
        yield
    finally:
        _hand_over(queue, "clEnqueueReleaseExternalMemObjectsKHR", buffers)


def _hand_over(queue: cl.CommandQueue, function_name: str, buffers: Sequence[cl.Buffer]) -> None:
    if not buffers:
        return
    function = _extension_function(queue.device.platform, function_name)
    handles = (_Pointer * len(buffers))(*(buffer.int_ptr for buffer in buffers))
    _check(function(queue.int_ptr, len(buffers), handles, 0, None, None), "hand over imported memory")


@cache
def _extension_function(platform: cl.Platform, name: str) -> Any:
    look_up = _loader().clGetExtensionFunctionAddressForPlatform
    look_up.restype = _Pointer
    address = look_up(_Pointer(platform.int_ptr), name.encode())
    if not address:
        raise DeviceError(f"The OpenCL driver lacks {name}.")
    return _HandOver(address)


@cache
def _loader() -> ctypes.CDLL:
    """The OpenCL library that PyOpenCL uses. A name is looked up in its module, and then in what that links to."""
    return ctypes.CDLL(cl._cl.__file__)


def _check(status: int, action: str) -> None:
    if status != cl.status_code.SUCCESS:
        raise DeviceError(f"The OpenCL driver could not {action} (error {status}).")
