"""Packaged source: includes, shared structs and named arguments."""

import re
from pathlib import Path

import numpy as np
import pytest

from subdivlab.compute.device import runtime_of
from subdivlab.compute.source import kernel_parameters, packaged_source
from subdivlab.compute.structs import declaration, pack, struct, vector

KERNELS = Path(__file__).parents[2] / "kernels"
FILES = sorted(path.relative_to(KERNELS).as_posix() for path in KERNELS.rglob("*.cl"))
INNER = struct("Inner", flag=np.int8, place=vector(np.float32, 4))
OUTER = struct("Outer", first=np.int32, wide=np.int64, inner=INNER, few=(np.int16, 3))


def test_a_struct_is_laid_out_as_the_devices_compiler_does(device):
    program = device.compile(f"""
        {declaration(INNER)} {declaration(OUTER)}
        kernel void unpack(Outer given, global long *found) {{
            long fields[] = {{sizeof(Outer), given.first, given.wide, given.inner.flag,
                             given.inner.place.w, given.few[2]}};
            for (int i = 0; i < 6; ++i) found[i] = fields[i];
        }}""")
    packed = pack(OUTER, few=[5, 6, 7], inner={"flag": 3, "place": ([0, 0, 0, 4],)}, wide=2**40, first=1)
    found = device.empty(6, np.int64)
    program.unpack(1, np.frombuffer(packed, np.uint8), found)
    assert found.get().tolist() == [OUTER.itemsize, 1, 2**40, 3, 4, 7]


def test_a_struct_needs_each_field_by_name():
    with pytest.raises(TypeError, match="Inner has the fields flag, place, not flag"):
        pack(INNER, flag=1)


@pytest.mark.parametrize("file", FILES)
def test_every_include_is_resolved_and_no_macro_is_variadic(file):
    source = packaged_source(file, REAL="float", WIDE="double", QUARTIC=True, SIDES=4)
    assert not re.search(r"^\s*#\s*include", source, re.MULTILINE)
    assert "__VA_ARGS__" not in source  # OpenCL C 1.2, section 6.9


def test_a_file_is_included_once():
    source = packaged_source("compute/copy.cl", "compute/fill.cl")
    assert source.count('#line 1 "compute/spans.cl"') == source.count("BLOCK_BYTES = 16") == 1


def test_parameters_are_read_through_macros_and_comments():
    source = "#define TWO int a, /* one, two */ \\\n    global real *b\nKERNEL NAME(TWO, real c,  // d\n Sizes e) {}"
    found = kernel_parameters(source, "f", {"NAME": "f", "REAL": "double"})
    assert found == {"a": np.dtype(np.int32), "b": None, "c": np.dtype(np.float64), "e": np.dtype("V")}


def test_a_misnamed_argument_is_refused(device):
    kernel = runtime_of(device).kernel("compute/rows.cl", "move_rows", SOURCE="int", TARGET="int")
    arguments = dict.fromkeys(kernel.parameters, 0)
    arguments["height"] = arguments.pop("rows")
    with pytest.raises(TypeError, match=r"lacks the arguments \['rows'\], and does not take \['height'\]"):
        kernel.run(1, **arguments)
