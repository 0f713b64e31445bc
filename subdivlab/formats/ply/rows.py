"""Reading the rows of PLY's elements into columns.

A list's size tells where the next property starts, so the properties are gone through in order, in many rows at
once. A *position* counts words in a text file, and bytes in a binary one.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.ply.elements import Element, Property, PropertyValues
from subdivlab.formats.ply.header import PlyHeader
from subdivlab.formats.source import Source, on_lines
from subdivlab.formats.text.chunks import LineCursor, read_chunks
from subdivlab.formats.text.lines import Lines
from subdivlab.formats.validation import as_integers
from subdivlab.mesh.arrays import Indices, ranges

SEARCHED_BYTES = 2**18  # in which binary rows of unequal length are sought at once

_IMPOSSIBLE_SIZE = 2**40  # a list of this size ends beyond any file, but no position overflows
_QUOTED_NAMES = 80  # characters

_Columns: TypeAlias = dict[str, PropertyValues]


class _PropertySpan(NamedTuple):
    """Where one property's values lie in some rows."""

    declared: Property
    origins: Indices  # each row's start, plus the widths of the values in its earlier lists
    offset: int  # the widths that are the same in all rows: those of earlier scalars, and of the lists' sizes
    width: int  # of one value
    sizes: Indices | None  # of a list

    def starts(self) -> Indices:
        return self.origins + self.offset

    def ends(self) -> Indices:
        if self.sizes is None:
            return self.origins + (self.offset + self.width)
        return self.starts() + self.width * self.sizes

    def value_positions(self) -> Indices:
        """The position of every value, row after row."""
        if self.sizes is None:
            return self.starts()
        if self.width == 1:
            return ranges(self.starts(), self.sizes)
        within_list = ranges(np.zeros_like(self.sizes), self.sizes)
        return self.starts().repeat(self.sizes) + self.width * within_list


def read_rows(source: Source, header: PlyHeader) -> None:
    """Fill in the columns of the header's elements."""
    elements = [element for element in header.elements if element.properties]
    if header.is_text:
        header_lines = len(header.data.splitlines())
        chunks = partial(read_chunks, source, len(header.data), header_lines + 1)
        try:
            cursor = LineCursor(chunks(), header_lines)
            for element in elements:
                _read_text(element, cursor)
            cursor.check_no_faces_remain()
        except MeshError:
            if not _read_wrapped_text(elements, chunks(), source):
                raise
    else:
        position = len(header.data)
        for element in elements:
            position = _read_binary(element, source, position)


def _spans(
    element: Element,
    row_starts: Indices,
    read_sizes: Callable[[np.dtype[Any], Indices], Indices],
    width_of: Callable[[np.dtype[Any]], int],
) -> Iterator[_PropertySpan]:
    """The span of each property. `read_sizes` gives the numbers of a type that stand at some positions."""
    origins = row_starts
    offset = 0
    for declared in element.properties:
        width = width_of(declared.dtype)
        if declared.size_dtype is None:
            yield _PropertySpan(declared, origins, offset, width, None)
            offset += width
        else:
            with np.errstate(invalid="ignore"):
                sizes = read_sizes(declared.size_dtype, origins + offset).astype(np.int64)
            sizes[(sizes < 0) | (sizes > _IMPOSSIBLE_SIZE)] = _IMPOSSIBLE_SIZE
            offset += width_of(declared.size_dtype)
            yield _PropertySpan(declared, origins, offset, width, sizes)
            origins = origins + width * sizes


def _concatenated(chunks: list[_Columns]) -> _Columns:
    columns = {}
    for name in chunks[0]:
        parts = [chunk[name] for chunk in chunks]
        values = np.concatenate([part.values for part in parts])
        sizes = [part.sizes for part in parts if part.sizes is not None]
        columns[name] = PropertyValues(values, np.concatenate(sizes) if sizes else None)
    return columns


# Text: a row is a line, as a rule


def _read_text(element: Element, cursor: LineCursor) -> None:
    chunks = []
    line_numbers = []
    for lines in cursor.take(element.count, f"{element.name} rows"):
        chunks.append(_text_columns(element, lines))
        line_numbers.append(lines.line_numbers)
    element.columns = _concatenated(chunks)
    element.row_place = on_lines(np.concatenate(line_numbers))


def _text_columns(element: Element, lines: Lines) -> _Columns:
    has_reals = any(declared.dtype.kind == "f" for declared in element.properties) or b"." in lines.data
    lines = lines.with_plain_nans()
    numbers = lines.reals() if has_reals else lines.integers()
    row_place = on_lines(lines.line_numbers)

    def read_sizes(dtype: np.dtype[Any], positions: Indices) -> Indices:
        return as_integers(numbers.take(positions, mode="clip"), row_place)

    spans = list(_spans(element, lines.first_words[:-1], read_sizes, width_of=lambda dtype: 1))
    names = ", ".join(declared.name for declared in element.properties)[:_QUOTED_NAMES]
    lines.require(spans[-1].ends() == lines.first_words[1:], f"The header gives each {element.name} {names}")

    columns = {}
    for span in spans:
        values = numbers[span.value_positions()]
        columns[span.declared.name] = PropertyValues(_narrowed(values, span.declared.dtype), span.sizes)
    return columns


def _narrowed(numbers: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Numbers from text in the integer type that the header declares, or else in one that they fit."""
    if dtype.kind == "f":
        return numbers
    for integer_type in dtype, np.dtype(np.int64):
        with np.errstate(invalid="ignore"):
            integers = numbers.astype(integer_type)
        if (integers == numbers).all():
            return integers
    return numbers


def _read_wrapped_text(elements: list[Element], chunks: Iterator[Lines], source: Source) -> bool:
    """Fill in elements whose rows take no heed of line ends, and say whether they used up exactly all the numbers.

    Those numbers, as doubles, are a binary file.
    """
    double = np.dtype(np.float64)
    try:
        doubles = source._replace(data=b"".join(lines.with_plain_nans().reals().tobytes() for lines in chunks))
        if not doubles.data:
            return False
        position = 0
        for element in elements:
            properties = [
                Property(name, double, None if size is None else double) for name, _, size in element.properties
            ]
            in_doubles = replace(element, properties=properties)
            position = _read_binary(in_doubles, doubles, position)
            element.row_place = in_doubles.row_place
            for name, dtype, _ in element.properties:
                values, sizes = in_doubles.columns[name]
                element.columns[name] = PropertyValues(_narrowed(values, dtype), sizes)
    except MeshError:
        return False
    return position == len(doubles.data)


# Binary: nothing marks where a row ends


def _read_binary(element: Element, source: Source, start: int) -> int:
    """Fill in the element that begins at byte `start`, and return the byte after its end."""
    element.row_place = lambda row: f"{element.name} {row}"

    # In most files all rows are like the first, and need no search.
    first_row = list(_binary_spans(element, source.data, np.array([start])))
    row_bytes = int(first_row[-1].ends()[0]) - start
    end = start + row_bytes * element.count
    if element.count > 0 and end <= len(source.data):
        columns = _columns_of_equal_rows(source.data, first_row, row_bytes, element.count)
        if columns is not None:
            element.columns = columns
            source.report_progress(end - start)
            return end
    return _read_unequal_rows(element, source, start)


def _columns_of_equal_rows(data: bytes, first_row: list[_PropertySpan], row_bytes: int, count: int) -> _Columns | None:
    """The columns, if each list has in all rows the size that it has in the first."""

    def in_every_row(dtype: np.dtype[Any], start: int, size: int = 1) -> NDArray[Any]:
        table = np.ndarray((count, size), dtype, data, start, strides=(row_bytes, dtype.itemsize))
        return table.reshape(-1)

    columns = {}
    for span in first_row:
        declared = span.declared
        start = span.starts()[0]
        if span.sizes is None or declared.size_dtype is None:
            columns[declared.name] = PropertyValues(in_every_row(declared.dtype, start))
            continue
        size = span.sizes[0]
        sizes = in_every_row(declared.size_dtype, start - declared.size_dtype.itemsize)
        if (sizes != size).any():
            return None
        columns[declared.name] = PropertyValues(in_every_row(declared.dtype, start, size), sizes.astype(np.int32))
    return columns


def _read_unequal_rows(element: Element, source: Source, start: int) -> int:
    """Like `_read_binary`, for rows of any lengths."""
    data = source.data
    if element.count == 0:
        element.columns = _binary_columns(data, list(_binary_spans(element, data, np.empty(0, np.int64))))
        return start
    chunks = []
    rows_read = 0
    while rows_read < element.count:
        row_starts = _row_starts(element, data, start)[: element.count - rows_read]
        spans = list(_binary_spans(element, data, row_starts))
        rows_read += len(row_starts)
        end = int(spans[-1].ends()[-1])
        if end > len(data):
            place = element.row_place(rows_read - 1)
            raise MeshError(f"{place}: The file ends here, before all of its {element.count:,} rows.")
        chunks.append(_binary_columns(data, spans))
        source.report_progress(end - start)
        start = end
    element.columns = _concatenated(chunks)
    return start


def _row_starts(element: Element, data: bytes, start: int) -> Indices:
    """Where the rows begin, from the one at `start` on, within `SEARCHED_BYTES` of it.

    Each row begins where the last one ends, but a Python loop over the rows would be slow. So this works out where
    a row would end if it began at each byte, and then follows those links from the first.
    """
    candidates = np.arange(start, min(start + SEARCHED_BYTES, len(data) + 1))
    spans = _binary_spans(element, data, candidates)
    last_span = next(islice(spans, len(element.properties) - 1, None))  # the others are large, so none is kept
    return start + _follow_links(last_span.ends() - start)


def _follow_links(links: Indices) -> Indices:
    """0, `links[0]`, `links[links[0]]` and so on, for as long as they are indices of `links`.

    SciPy does the walk, as a search of the graph in which node i has one edge, to `links[i]`.
    """
    from scipy.sparse import csgraph, csr_array  # slow to import, and most files do not need it

    outside = len(links)  # one more node, with no edge, stands for all that lies past the end
    node_count = outside + 1
    targets = links.clip(max=outside).astype(np.int32)
    first_edges = np.arange(node_count + 1, dtype=np.int32).clip(max=outside)
    graph = csr_array((np.ones(len(links)), targets, first_edges), shape=(node_count, node_count))
    visited = csgraph.breadth_first_order(graph, 0, return_predecessors=False)
    return visited[:-1].astype(np.int64)


def _binary_spans(element: Element, data: bytes, row_starts: Indices) -> Iterator[_PropertySpan]:
    def read_sizes(dtype: np.dtype[Any], positions: Indices) -> Indices:
        # A size past the end reads as any number. Its row ends past the end too, and is refused for that.
        return _number_at_every_byte(data, dtype)[positions.clip(max=len(data) - dtype.itemsize)]

    return _spans(element, row_starts, read_sizes, width_of=lambda dtype: dtype.itemsize)


def _binary_columns(data: bytes, spans: list[_PropertySpan]) -> _Columns:
    columns = {}
    for span in spans:
        values = _number_at_every_byte(data, span.declared.dtype)[span.value_positions()]
        columns[span.declared.name] = PropertyValues(values, span.sizes)
    return columns


def _number_at_every_byte(data: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A view whose entry i is the number that starts at byte i."""
    return np.ndarray(len(data) - dtype.itemsize + 1, dtype, data, strides=(1,))
