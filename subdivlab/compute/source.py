"""Reading the packaged kernel files: their includes, their constants and their kernels' parameters.

The loader resolves `#include` itself, because a driver's own would defeat the cache of compiled programs. Each thing
is included once, wherever it is first asked for. There are two forms:

    #include "refine/masks.cl"                a file under kernels/
    #include <subdivlab.refine.tables:SIZES>  a struct or an enum that is declared in Python (structs.py)

A struct that depends on the kernel's constants is declared by a function. Its parameters are named after those, in
lower case, and a constant that names a number type comes as a dtype: `box_type(real)` gets that of REAL.
"""

import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeAlias

import numpy as np

from subdivlab.compute.structs import NUMBER_TYPES, declaration

Constant: TypeAlias = bool | int | float | str

_IN_CHECKOUT = Path(__file__).parents[2] / "kernels"  # for Python that was started in a clone, with nothing installed
_INCLUDE = re.compile(r'#include (?:"(?P<file>.+)"|<(?P<declared>.+)>)')
_DECLARED = re.compile(r"^#include <(.+)>$", re.MULTILINE)
_COMMENT = re.compile(r"//.*|/\*.*?\*/")
_MACRO = re.compile(r"^#define (\w+) +(.*)", re.MULTILINE)  # that takes no arguments
_KERNEL = re.compile(r"^(?:KERNEL|kernel void) (\w+)\((.*?)\)\s*\{", re.MULTILINE | re.DOTALL)
_STRUCT = np.dtype("V")  # tells PyOpenCL to pass an argument's bytes as they are


@cache
def packaged_file(file: str) -> str:
    """The text of a file under kernels/, as it is."""
    folder = resources.files("subdivlab.kernels") if find_spec("subdivlab.kernels") else _IN_CHECKOUT
    return folder.joinpath(file).read_text("utf-8")


def packaged_source(*files: str, **constants: Constant) -> str:
    """Files under kernels/ with their includes resolved. The compiler will report each file's own name and lines."""
    return _DECLARED.sub(lambda include: _declared(include[1], constants), _with_included_files(*files))


def definitions(constants: Mapping[str, Constant]) -> str:
    """A `#define` for each constant."""
    lines = []
    for name, value in constants.items():
        text = str(int(value) if isinstance(value, bool | np.bool_) else value)
        if isinstance(value, float | np.floating):
            text = text.replace("inf", "INFINITY").replace("nan", "NAN")
        if not (name.isidentifier() and name.isascii()) or not text.isprintable() or text.endswith("\\"):
            raise ValueError(f"A constant needs a C name and a value of one line, not {name!r} = {value!r}.")
        lines.append(f"#define {name} {text}\n")
    return "".join(lines)


@cache
def mentions(source: str, name: str) -> bool:
    """Whether packaged code, apart from its comments, uses a name."""
    return bool(re.search(rf"\b{name}\b", _code_of(source)))


def kernel_parameters(source: str, kernel: str, constants: Mapping[str, Constant]) -> dict[str, np.dtype[Any] | None]:
    """The parameters of a packaged kernel in order, each with its type, or with None if it is a pointer.

    They are read from the source, because a program that comes from the cache of binaries no longer knows them.
    """
    macros, signatures = _macros_and_signatures(source)
    macros = macros | {name: str(value) for name, value in constants.items()}

    def expanded(text: str) -> str:
        return re.sub(r"\w+", lambda word: expanded(macros[word[0]]) if word[0] in macros else word[0], text)

    listed = next(text for name, text in signatures if expanded(name) == kernel)
    parameters: dict[str, np.dtype[Any] | None] = {}
    for parameter in expanded(listed).split(","):
        *type_words, name = re.findall(r"\w+", parameter)
        type_name = macros["REAL"] if type_words == ["real"] else type_words[-1]
        parameters[name] = None if "*" in parameter else NUMBER_TYPES.get(type_name, _STRUCT)
    return parameters


def with_own_lines(log: str, source: str) -> str:
    """A build log with the files and lines of the #line directives in `source`, which NVIDIA's compiler ignores."""

    def own_place(place: re.Match[str]) -> str:
        lines_before = source.split("\n")[: int(place[1]) - 1]
        for distance, line in enumerate(reversed(lines_before)):
            if directive := re.fullmatch(r'#line (\d+) "(.*)"', line):
                return f"{directive[2]}:{int(directive[1]) + distance}:"
        return place[0]

    return re.sub(r"^<kernel>:(\d+):", own_place, log, flags=re.MULTILINE)


@cache
def _with_included_files(*files: str) -> str:
    """The first include of each declaration stays, since what it stands for may depend on the constants."""
    included: set[str] = set()

    def resolved(file: str) -> str:
        lines = [f'#line 1 "{file}"']
        for number, line in enumerate(packaged_file(file).splitlines(), 1):
            include = _INCLUDE.match(line)
            if not include:
                lines.append(line)
            elif include[0] in included:
                lines.append("")
            else:
                included.add(include[0])
                text = resolved(include["file"]) if include["file"] else include[0]
                lines += [text, f'#line {number + 1} "{file}"']
        return "\n".join(lines)

    return "".join(f"{resolved(file)}\n" for file in files)


def _declared(name: str, constants: Mapping[str, Constant]) -> str:
    shared = resolve_name(name)
    if isinstance(shared, np.dtype | type):
        return declaration(shared)
    values = [constants[parameter.upper()] for parameter in signature(shared).parameters]
    return declaration(shared(*(NUMBER_TYPES.get(str(value), value) for value in values)))


@cache
def _macros_and_signatures(source: str) -> tuple[dict[str, str], list[tuple[str, str]]]:
    code = _code_of(source)
    return dict(_MACRO.findall(code)), _KERNEL.findall(code)


def _code_of(source: str) -> str:
    """Source with continued lines joined, and without comments."""
    return _COMMENT.sub("", source.replace("\\\n", " "))
