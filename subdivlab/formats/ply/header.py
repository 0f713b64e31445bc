"""PLY's header, which declares the elements and their properties.

For example:

    ply
    format ascii 1.0
    element vertex 8
    property float x
    element face 6
    property list uchar int vertex_indices
    end_header
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import record
from subdivlab.formats.ply.elements import Element, Property
from subdivlab.formats.source import QUOTED_LINE, located
from subdivlab.formats.validation import promised_count
from subdivlab.mesh.arrays import Indices

MOST_DECLARATIONS = 4096  # of elements and properties together

_TYPE_NAMES = {  # by NumPy's code
    "i1": "char",
    "u1": "uchar",
    "i2": "short",
    "u2": "ushort",
    "i4": "int",
    "u4": "uint",
    "f4": "float",
    "f8": "double",
}
_TYPE_CODES = {name: code for code, name in _TYPE_NAMES.items()}
_TYPE_CODES |= {np.dtype(code).name: code for code in [*_TYPE_NAMES, "i8", "u8", "f2"]}  # such as uint8 and float32
_INTEGER_TYPES = {name for name, code in _TYPE_CODES.items() if np.dtype(code).kind != "f"}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_HEADER_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(?:\r\n|\n|\r|\Z)")
_LONGEST_INDENT = 256
_BYTES_CHECKED_WITHOUT_END = 2**16


class PlyHeader(NamedTuple):
    """A header that was read. Its elements have no columns yet."""

    data: bytes
    is_text: bool
    elements: list[Element]


def read_header(file_data: bytes) -> PlyHeader:
    """The header of a file."""
    first_mention = file_data.find(b"end_header")  # a quick search, since the record may be long
    end = _HEADER_END.search(file_data, max(first_mention - _LONGEST_INDENT, 0)) if first_mention >= 0 else None
    if end is None:
        start = file_data[:_BYTES_CHECKED_WITHOUT_END]
        _parsed(start, len(file_data))  # which may find a more telling fault
        raise MeshError(f"line {len(start.splitlines())}: The header has no end_header.")
    return _parsed(file_data[: end.end()], len(file_data))


def write_header(elements: list[Element], text: bool, comments: list[bytes]) -> Iterator[bytes]:
    """The chunks of the header that declares the elements' columns."""
    declarations = []
    for element in elements:
        declarations.append(f"element {element.name} {element.count}")
        for name, column in element.columns.items():
            type_name = "float" if name in element.declared_float else _type_name(column.values.dtype)
            if column.sizes is not None:
                type_name = f"list {_type_name(smallest_size_dtype(column.sizes))} {type_name}"
            declarations.append(f"property {type_name} {name}")
    if len(declarations) > MOST_DECLARATIONS:
        raise TooLargeError(f"A PLY file may have {MOST_DECLARATIONS:,} properties at most. OBJ and USD have no limit.")
    encoding = b"ascii" if text else b"binary_little_endian"
    yield b"ply\nformat %s 1.0\n" % encoding
    yield from comments
    yield "\n".join([*declarations, "end_header\n"]).encode()


def smallest_size_dtype(sizes: Indices) -> np.dtype[Any]:
    """The type in which the sizes of lists are written."""
    return np.dtype(np.uint8 if sizes.max() <= np.iinfo(np.uint8).max else np.int32)


def _type_name(dtype: np.dtype[Any]) -> str:
    return _TYPE_NAMES[f"{dtype.kind}{dtype.itemsize}"]


def _parsed(data: bytes, file_size: int) -> PlyHeader:
    statements = _statements(data)
    _, first_words = next(statements, (1, []))
    if [word.lower() for word in first_words] != ["ply"]:
        raise MeshError("line 1: The file must start with the word ply, in ASCII or UTF-8 and not in UTF-16.")

    encoding = None
    elements: list[Element] = []
    statement_count = 0
    for line_number, words in statements:
        with located(f"line {line_number}"):
            quote = " ".join(words)[:QUOTED_LINE]
            match words:
                case ["comment" | "obj_info", *_] | ["end_header"]:
                    continue
                case ["format", name, *_] if name.lower() in _BYTE_ORDERS and encoding is None:
                    encoding = name.lower()
                case ["element", name, count] if encoding and all(element.name != name for element in elements):
                    elements.append(Element(name, promised_count(count, f"{name} rows", file_size)))
                case ["property", _, _, *_] if encoding and elements:
                    name_start = 4 if words[1] == "list" else 2  # a name may have spaces
                    name = " ".join(words[name_start:])
                    _add_property(elements[-1], name, words[1:name_start], _BYTE_ORDERS[encoding])
                case ["format" | "element" | "property", *_]:
                    raise MeshError(f"{quote!r} is misspelt, repeated or out of place in the header.")
                case [first_word, *_] if not first_word[0].isalpha():
                    raise MeshError(f"The header has no end_header before {quote!r}.")
                case _:
                    pass  # some programs sign their files without the word "comment"
            statement_count += 1
            if statement_count > MOST_DECLARATIONS + 1:  # the format is one more
                raise TooLargeError(f"A header may have {MOST_DECLARATIONS:,} elements and properties at most.")
    return PlyHeader(data, encoding == "ascii", elements)


def _statements(data: bytes) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that is neither blank nor plainly a comment."""
    lines = record.with_record_blanked(data).removeprefix(codecs.BOM_UTF8).splitlines()
    for line_number, line in enumerate(lines, start=1):
        if line and not line.isspace() and not line.startswith(b"comment "):
            yield line_number, line.decode(errors="replace").split()


def _add_property(element: Element, name: str, type_words: list[str], byte_order: str) -> None:
    if any(other.name == name for other in element.properties):
        raise MeshError(f"The property {name!r} comes twice.")

    def dtype_of(type_name: str) -> np.dtype[Any]:
        return np.dtype(byte_order + _TYPE_CODES[type_name])

    match type_words:
        case [value_type] if value_type in _TYPE_CODES:
            element.properties.append(Property(name, dtype_of(value_type)))
        case ["list", size_type, value_type] if size_type in _INTEGER_TYPES and value_type in _TYPE_CODES:
            element.properties.append(Property(name, dtype_of(value_type), dtype_of(size_type)))
        case _:
            quote = " ".join(type_words)[:QUOTED_LINE]
            raise MeshError(f"{quote!r} is not a type of PLY, such as 'float' or 'list uchar int'.")
