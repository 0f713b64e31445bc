"""Turning the statuses of CUDA's driver into errors."""

from typing import Any

from cuda.bindings import driver

from subdivlab.errors import DeviceError, TooLargeError


def checked(returned: tuple[Any, ...]) -> Any:
    """The result of a call to CUDA's driver, which returns a status before it."""
    status = returned[0]
    if status == driver.CUresult.CUDA_SUCCESS:
        return returned[-1]
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise TooLargeError("The GPU has no room for what CUDA and OpenCL share.")
    raise DeviceError(f"CUDA could not share work or memory with OpenCL ({status.name}).")
