"""PLY as a container: elements whose rows have named numbers and lists. ply.py gives them their meaning."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import printing
from subdivlab.formats.contents import Place, on_lines, whole_numbers
from subdivlab.formats.cursor import Cursor
from subdivlab.formats.lines import Lines, blocks
from subdivlab.formats.source import Source, claimed, located
from subdivlab.mesh.arrays import Indices, ranges

MOST_PROPERTIES = 4096  # and elements, together

_NAMES = {"i1": "char", "u1": "uchar", "i2": "short", "u2": "ushort", "i4": "int", "u4": "uint"}
_NAMES |= {"f4": "float", "f8": "double"}
_TYPES = {name: code for code, name in _NAMES.items()} | {np.dtype(code).name: code for code in [*_NAMES, "i8", "u8"]}
_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_END = re.compile(rb"[\r\n][ \t]*end_header[ \t]*(?:\r\n|\n|\r|\Z)")
_STRETCH = 2**18  # bytes in which rows of unequal length are sought at once


class Column(NamedTuple):
    """One property of all rows. A list has its `sizes`, and its `values` end to end."""

    values: NDArray[Any]
    sizes: Indices | None = None


class _Property(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    size_dtype: np.dtype[Any] | None  # of a list


@dataclass
class Element:
    """A table of a file. `place` tells where a row stands."""

    name: str
    count: int
    place: Place = str
    properties: list[_Property] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)


def read(source: Source) -> tuple[dict[str, Element], bytes]:
    """The elements by name, and the header."""
    end = _END.search(source.data)
    header = source.data[: end.end() if end else 65536]
    text, elements = _header(header, len(source.data))
    if not end:
        raise MeshError(f"line {len(header.splitlines())}: The header has no end_header.")
    line, at = len(header.splitlines()), len(header)
    cursor = Cursor(blocks(source, at, line + 1), line)
    for element in elements:
        if element.properties and text:
            _read_text(element, cursor)
        elif element.properties:
            at = _read_binary(element, source, at)
    if text:
        cursor.finish()
    return {element.name: element for element in elements}, header


def header(elements: dict[str, tuple[int, dict[str, Column]]], text: bool, comments: bytes) -> bytes:
    """The header for elements, each with its count and columns."""
    lines = []
    for name, (count, columns) in elements.items():
        lines.append(f"element {name} {count}")
        for key, (values, sizes) in columns.items():
            listed = "" if sizes is None else f"list {_NAMES[_size_code(sizes)]} "
            lines.append(f"property {listed}{_NAMES[values.dtype.str[1:]]} {key}")
    if len(lines) > MOST_PROPERTIES:
        raise TooLargeError(f"A PLY file may have {MOST_PROPERTIES:,} properties at most. OBJ and USD have no limit.")
    form = b"ascii" if text else b"binary_little_endian"
    return b"ply\nformat %s 1.0\n%s%s\nend_header\n" % (form, comments, "\n".join(lines).encode())


def write(count: int, columns: dict[str, Column], text: bool) -> Iterator[bytes]:
    """The rows of one element."""
    size_codes = {name: _size_code(sizes) for name, (_, sizes) in columns.items() if sizes is not None}
    done = dict.fromkeys(size_codes, 0)
    for rows in printing.pieces(count):
        fields: list[Column] = []
        for name, (values, sizes) in columns.items():
            if sizes is None:
                fields.append(Column(values[rows]))
            else:
                start, done[name] = done[name], done[name] + int(sizes[rows].sum())
                fields += Column(sizes[rows].astype(size_codes[name])), Column(values[start : done[name]], sizes[rows])
        yield _text_rows(fields) if text else _binary_rows(fields)


def _size_code(sizes: Indices) -> str:
    return "u1" if sizes.max() < 256 else "i4"


def _text_rows(fields: list[Column]) -> bytes:
    lengths = [np.ones(len(values), int) if sizes is None else sizes for values, sizes in fields]
    return printing.ragged(b"", _interleaved([each.values for each in fields], lengths), np.sum(lengths, 0), trim=True)


def _binary_rows(fields: list[Column]) -> bytes:
    count = len(fields[0].values)
    parts = [values.astype(values.dtype.newbyteorder("<"), copy=False) for values, _ in fields]
    if all(sizes is None or (sizes == sizes[0]).all() for _, sizes in fields):
        cells = [part if len(part) == count else part.view(f"V{part.nbytes // count}") for part in parts]
        return np.rec.fromarrays(cells).tobytes()
    lengths = [np.full(count, values.itemsize) * (1 if sizes is None else sizes) for values, sizes in fields]
    return _interleaved([np.ascontiguousarray(part).view(np.uint8) for part in parts], lengths).tobytes()


def _interleaved(parts: list[NDArray[Any]], lengths: list[Indices]) -> NDArray[Any]:
    """Rows that each take so many items from each part in turn."""
    totals = np.sum(lengths, axis=0)
    rows, at = np.empty(totals.sum(), np.result_type(*parts)), totals.cumsum() - totals
    for part, length in zip(parts, lengths, strict=True):
        rows[ranges(at, length)] = part
        at += length
    return rows


def _header(header: bytes, size: int) -> tuple[bool, list[Element]]:
    lines = enumerate(header.removeprefix(b"\xef\xbb\xbf").splitlines(), 1)
    statements = ((number, line.decode(errors="replace").split()) for number, line in lines if line.strip())
    if [word.lower() for word in next(statements, (1, []))[1]] != ["ply"]:
        raise MeshError("line 1: The file must start with the word ply, in ASCII or UTF-8 and not in UTF-16.")
    order, seen = None, 0
    elements: list[Element] = []
    for number, words in statements:
        with located(f"line {number}"):
            match words:
                case ["comment" | "obj_info", *_] | ["end_header"]:
                    continue
                case ["format", form, _] if form in _ORDERS and not order:
                    order = _ORDERS[form]
                case ["element", name, count] if order and all(each.name != name for each in elements):
                    elements.append(Element(name, claimed(count, f"{name} rows", size)))
                case ["property", *types, name] if order and elements:
                    elements[-1].properties.append(_property(name, types, order, elements[-1]))
                case ["format" | "element" | "property", *_]:
                    raise MeshError(f"{' '.join(words)[:60]!r} is misspelt, repeated or out of place in the header.")
                case _ if words and not words[0][0].isalpha():  # some programs sign their files without "comment"
                    raise MeshError(f"The header has no end_header before {' '.join(words)[:60]!r}.")
            if (seen := seen + 1) > MOST_PROPERTIES + 1:
                raise TooLargeError(f"A header may have {MOST_PROPERTIES:,} elements and properties at most.")
    return order == "=", elements


def _property(name: str, types: list[str], order: str, element: Element) -> _Property:
    if any(each.name == name for each in element.properties):
        raise MeshError(f"The property {name!r} comes twice.")
    match types:
        case [kind] if kind in _TYPES:
            return _Property(name, np.dtype(order + _TYPES[kind]), None)
        case ["list", size, kind] if kind in _TYPES and _TYPES.get(size, "f")[0] != "f":
            return _Property(name, np.dtype(order + _TYPES[kind]), np.dtype(order + _TYPES[size]))
    raise MeshError(f"{' '.join(types)[:60]!r} is not a type of PLY, such as 'float' or 'list uchar int'.")


def _walk(
    element: Element,
    at: Indices,
    fetch: Callable[[Any, Indices], Indices],
    width: Callable[[Any], int],
    ends_only: bool = False,
) -> tuple[list[tuple[Indices, Indices | None]], Indices]:
    """For rows that start `at`, where each property's values start and how many there are, and where the rows end."""
    found: list[tuple[Indices, Indices | None]] = []
    past = 0  # the part of the way from `at` that is the same in all rows
    for _, dtype, size_dtype in element.properties:
        sizes = None
        if size_dtype:
            sizes = fetch(size_dtype, at + past).astype(np.int64)
            sizes[(sizes < 0) | (sizes > 2**40)] = 2**40  # beyond the end of any file
            past += width(size_dtype)
        if not ends_only:
            found.append((at + past, sizes))
        at, past = (at, past + width(dtype)) if sizes is None else (at + width(dtype) * sizes, past)
    return found, at + past


def _join(element: Element, pieces: list[list[Column]]) -> None:
    for each, parts in zip(element.properties, zip(*pieces, strict=True), strict=True):
        values = np.concatenate([part.values for part in parts])
        sizes = [part.sizes for part in parts if part.sizes is not None]
        element.columns[each.name] = Column(values, np.concatenate(sizes) if sizes else None)


def _read_text(element: Element, cursor: Cursor) -> None:
    pieces, numbers = [], []
    for lines in cursor.take(element.count, f"{element.name} rows"):
        pieces.append(_text_columns(element, lines))
        numbers.append(lines.numbers)
    _join(element, pieces)
    element.place = on_lines(np.concatenate(numbers))


def _text_columns(element: Element, lines: Lines) -> list[Column]:
    real = any(each.dtype.kind == "f" for each in element.properties) or b"." in lines.data
    words, place, ones = lines.reals() if real else lines.integers(), on_lines(lines.numbers), np.ones(len(lines), int)
    found, ends = _walk(
        element, lines.firsts[:-1], lambda _, at: whole_numbers(words.take(at, mode="clip"), ones, place), lambda _: 1
    )
    names = ", ".join(each.name for each in element.properties)[:80]
    lines.require(ends == lines.firsts[1:], f"The header gives each {element.name} {names}")
    columns = []
    for each, (at, sizes) in zip(element.properties, found, strict=True):
        values = words[at if sizes is None else ranges(at, sizes)]
        if each.dtype.kind != "f":
            values = whole_numbers(values, ones if sizes is None else sizes, place)
            narrow = values.astype(each.dtype)
            values = narrow if (narrow == values).all() else values
        columns.append(Column(values, sizes))
    return columns


def _read_binary(element: Element, source: Source, at: int) -> int:
    """Fill in an element that starts `at`, and tell where it ends."""
    data = source.data
    element.place = lambda row: f"{element.name} {row}"

    def view(dtype: Any) -> NDArray[Any]:
        """The number that starts at each byte."""
        return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))

    def fetch(dtype: Any, places: Indices) -> Indices:
        return view(dtype)[places.clip(max=len(data) - dtype.itemsize)]

    walk = partial(_walk, element, fetch=fetch, width=attrgetter("itemsize"))

    # Most files have rows of one length, which need no search.
    found, (end,) = walk(np.array([at]))
    if at + (length := int(end) - at) * element.count <= len(data) and element.count:

        def table(dtype: Any, start: int, size: int) -> NDArray[Any]:
            return np.ndarray((element.count, size), dtype, data, start, (length, dtype.itemsize))

        for (name, dtype, size_dtype), ((start,), sizes) in zip(element.properties, found, strict=True):
            if sizes is None or size_dtype is None:
                element.columns[name] = Column(table(dtype, start, 1)[:, 0])
            elif ((all_sizes := table(size_dtype, start - size_dtype.itemsize, 1)[:, 0]) == sizes[0]).all():
                element.columns[name] = Column(table(dtype, start, sizes[0]).ravel(), all_sizes.astype(np.int32))
            else:
                break
        else:
            source.advance(length * element.count)
            return at + length * element.count

    pieces: list[list[Column]] = []
    left = element.count
    while left or not pieces:
        starts = at + _chain(walk(np.arange(at, min(at + _STRETCH, len(data) + 1)), ends_only=True)[1] - at)[:left]
        found, ends = walk(starts)
        if left and ends[-1] > len(data):
            row = element.count - left + len(ends) - 1
            raise MeshError(f"{element.place(row)}: The file ends here, before all of its {element.count:,} rows.")
        pieces.append(
            [
                Column(view(dtype)[first if sizes is None else _items(first, sizes, dtype.itemsize)], sizes)
                for (_, dtype, _), (first, sizes) in zip(element.properties, found, strict=True)
            ]
        )
        stop = int(ends[-1]) if left else at
        source.advance(stop - at)
        at, left = stop, left - len(starts)
    _join(element, pieces)
    return at


def _items(firsts: Indices, sizes: Indices, width: int) -> Indices:
    return firsts.repeat(sizes) + width * ranges(np.zeros_like(sizes), sizes)


def _chain(following: Indices) -> Indices:
    """0, `following[0]`, `following[following[0]]` and so on, while they are indices: a walk through a graph."""
    from scipy.sparse import csgraph, csr_array

    count = len(following)
    links = following.clip(max=count).astype(np.int32), np.arange(count + 2, dtype=np.int32).clip(max=count)
    graph = csr_array((np.ones(count), *links), (count + 1, count + 1))
    return csgraph.breadth_first_order(graph, 0, return_predecessors=False)[:-1].astype(np.int64)
