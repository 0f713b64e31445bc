"""The parameters of users' kernels, and checking arguments against them."""

from __future__ import annotations

import re
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

_NUMBERS = dict(
    zip(
        ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "half", "float", "double"],
        map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]),
        strict=True,
    )
)
_SPACE, _INFO = cl.kernel_arg_address_qualifier, cl.kernel_arg_info


class Parameter(NamedTuple):
    """What the compiler says of one parameter."""

    kernel: str
    name: str
    type: str
    space: int
    number: np.dtype[Any] | None  # of its components, unless it is a struct or a typedef
    lanes: int
    writable: bool

    def argument(self, value: Any) -> Any:
        """`value` as `Kernel.launch` takes it."""
        if self.space == _SPACE.LOCAL:
            if not isinstance(value, cl.LocalMemory):
                raise self._refusal("pyopencl.LocalMemory(bytes)", type(value).__name__)
            return value
        return self._by_value(value) if self.space == _SPACE.PRIVATE else self._buffer(value)

    @property
    def itemsize(self) -> int:
        """The bytes of one number or vector, or 1 where that is not known."""
        return 1 if self.number is None else self.number.itemsize * (self.lanes + (self.lanes == 3))

    def length(self, value: cla.Array | cl.MemoryObjectHolder) -> int:
        """How far an index may go in a pointer's argument: its rows, but no further than its bytes reach."""
        if not isinstance(value, cla.Array):
            return value.size // self.itemsize
        return min(value.shape[0] if value.shape else 1, value.nbytes // self.itemsize)

    def _buffer(self, value: Any) -> cl.MemoryObjectHolder | None:
        if not isinstance(value, cla.Array):
            if value is None or isinstance(value, cl.MemoryObjectHolder):
                return value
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

    def _by_value(self, value: Any) -> Any:
        number = self.number
        if number is None or self.lanes > 1:
            if isinstance(value, np.generic | np.ndarray):
                return value.tobytes()  # the driver checks the size
            if not isinstance(value, cl.Sampler):
                raise self._refusal("a NumPy value of exactly that type", type(value).__name__)
            return value
        if not isinstance(value, (Real if number.kind == "f" else Integral, np.bool_)):
            raise self._refusal("a number" if number.kind == "f" else "a whole number", type(value).__name__)
        try:
            return number.type(value if number.kind == "f" else int(value))  # type: ignore[arg-type]
        except OverflowError:
            raise ValueError(f"{self.name} of {self.kernel} is {self.type}, which cannot hold {value}.") from None

    def _refusal(self, wanted: str, given: str) -> TypeError:
        return TypeError(f"{self.name} of {self.kernel} is {self.type}, so it takes {wanted}, not {given}.")


def parameters_of(kernel: cl.Kernel) -> list[Parameter]:
    """The parameters of a kernel that was built with -cl-kernel-arg-info."""
    found = []
    for index in range(kernel.num_args):
        name, c_type, space, qualifiers = (
            kernel.get_arg_info(index, what)
            for what in (_INFO.NAME, _INFO.TYPE_NAME, _INFO.ADDRESS_QUALIFIER, _INFO.TYPE_QUALIFIER)
        )
        match = re.fullmatch(r"([a-z]+)(\d*) ?\*?", c_type.replace("unsigned ", "u"))
        number = _NUMBERS.get(match[1]) if match else None
        lanes = int(match[2] or 1) if match and number is not None else 1
        writable = space == _SPACE.GLOBAL and not qualifiers & cl.kernel_arg_type_qualifier.CONST
        found.append(Parameter(kernel.function_name, name, c_type, space, number, lanes, writable))
    return found


def _can_stand_for(given: np.dtype[Any], number: np.dtype[Any]) -> bool:
    """Records may be read as anything, booleans as bytes, and complex numbers as their parts."""
    if given.kind == "c":
        return number.kind == "f" and given.itemsize == 2 * number.itemsize
    return given.kind == "V" or (given.kind == "b" and number.itemsize == 1)
