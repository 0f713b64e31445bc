"""The parameters of users' kernels, and checking arguments against them."""

import re
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.structs import NUMBER_TYPES

_SPACE = cl.kernel_arg_address_qualifier
_INFO = cl.kernel_arg_info


class Parameter(NamedTuple):
    """What the compiler says of one parameter."""

    kernel: str
    name: str
    type: str
    space: int
    number: np.dtype[Any] | None  # the type of its components, unless it is a struct or a typedef
    lanes: int
    writable: bool

    @property
    def scalar(self) -> np.dtype[Any] | None:
        """Its type, if it is one number that is passed by value."""
        return self.number if self.space == _SPACE.PRIVATE and self.lanes == 1 else None

    @property
    def stored_lanes(self) -> int:
        """OpenCL stores a vector of three as four."""
        return 4 if self.lanes == 3 else self.lanes

    @property
    def itemsize(self) -> int:
        """The bytes of one number or vector, or 1 where that is not known."""
        return 1 if self.number is None else self.number.itemsize * self.stored_lanes

    def argument(self, value: Any) -> Any:
        """`value` as a `Launcher` takes it."""
        if self.space == _SPACE.LOCAL:
            if not isinstance(value, cl.LocalMemory):
                raise self._refusal("pyopencl.LocalMemory(bytes)", type(value).__name__)
            return value
        if self.space != _SPACE.PRIVATE:
            return self._as_buffer(value)
        return self._as_bytes(value) if self.scalar is None else self._as_number(value, self.scalar)

    def length(self, value: cla.Array | cl.MemoryObjectHolder) -> int:
        """How far an index may go in a pointer's argument: its rows, but no further than its bytes reach."""
        if not isinstance(value, cla.Array):
            return value.size // self.itemsize
        rows = value.shape[0] if value.shape else 1
        return min(rows, value.nbytes // self.itemsize)

    def _as_buffer(self, value: Any) -> cl.MemoryObjectHolder | None:
        if value is None or isinstance(value, cl.MemoryObjectHolder):
            return value
        if not isinstance(value, cla.Array):
            raise self._refusal("a device array, which device.array() makes", type(value).__name__)
        given = value.dtype
        if self.number is not None and given != self.number and not _can_stand_for(given, self.number):
            raise self._refusal(f"an array of {self.number}", str(given))
        if self.lanes == 3 and given.kind != "V" and value.shape[-1:] != (4,):
            raise self._refusal("rows of 4 numbers, since OpenCL pads them (or use vload3)", f"shape {value.shape}")
        if value.size and (value.offset or not value.flags.c_contiguous):
            raise ValueError(
                f"{self.name} of {self.kernel} must be in C order and start where its buffer does. "
                "Pass the whole array with an offset, or device.copy() the slice."
            )
        return value.base_data

    def _as_bytes(self, value: Any) -> Any:
        """For a vector, a struct or a typedef. The driver checks the size."""
        if isinstance(value, np.generic | np.ndarray):
            return value.tobytes()
        if not isinstance(value, cl.Sampler):
            raise self._refusal("a NumPy value of exactly that type", type(value).__name__)
        return value

    def _as_number(self, value: Any, dtype: np.dtype[Any]) -> Any:
        floating = dtype.kind == "f"
        if not isinstance(value, (Real if floating else Integral, np.bool_)):
            raise self._refusal("a number" if floating else "a whole number", type(value).__name__)
        try:
            return dtype.type(value if floating else int(value))  # type: ignore[arg-type]
        except OverflowError:
            raise ValueError(f"{self.name} of {self.kernel} is {self.type}, which cannot hold {value}.") from None

    def _refusal(self, wanted: str, given: str) -> TypeError:
        return TypeError(f"{self.name} of {self.kernel} is {self.type}, so it takes {wanted}, not {given}.")


def reported_parameters(kernel: cl.Kernel) -> list[Parameter]:
    """The parameters of a kernel that was built with -cl-kernel-arg-info."""
    return [_reported_parameter(kernel, position) for position in range(kernel.num_args)]


def _reported_parameter(kernel: cl.Kernel, position: int) -> Parameter:
    name = kernel.get_arg_info(position, _INFO.NAME)
    type_name = kernel.get_arg_info(position, _INFO.TYPE_NAME)
    space = kernel.get_arg_info(position, _INFO.ADDRESS_QUALIFIER)
    is_const = kernel.get_arg_info(position, _INFO.TYPE_QUALIFIER) & cl.kernel_arg_type_qualifier.CONST

    number = None
    lanes = 1
    parts = re.fullmatch(r"(?P<number>[a-z]+)(?P<lanes>\d*) ?\*?", type_name.replace("unsigned ", "u"))
    if parts and parts["number"] in NUMBER_TYPES:
        number = NUMBER_TYPES[parts["number"]]
        lanes = int(parts["lanes"] or 1)
    writable = space == _SPACE.GLOBAL and not is_const
    return Parameter(kernel.function_name, name, type_name, space, number, lanes, writable)


def _can_stand_for(given: np.dtype[Any], number: np.dtype[Any]) -> bool:
    """Records may be read as anything, booleans as bytes, and complex numbers as their parts."""
    if given.kind == "c":
        return number.kind == "f" and given.itemsize == 2 * number.itemsize
    return given.kind == "V" or (given.kind == "b" and number.itemsize == 1)
