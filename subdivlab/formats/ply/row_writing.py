"""Writing the columns of PLY's elements as rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.formats.ply.elements import Element, PropertyValues
from subdivlab.formats.ply.header import smallest_size_dtype
from subdivlab.formats.text import printing
from subdivlab.mesh.arrays import Indices, ranges


def write_rows(element: Element, text: bool) -> Iterator[bytes]:
    """The rows of one element, a chunk at a time."""
    size_dtypes = {
        name: smallest_size_dtype(column.sizes) for name, column in element.columns.items() if column.sizes is not None
    }
    values_written = dict.fromkeys(size_dtypes, 0)  # of each list
    for rows in printing.row_chunks(element.count):
        fields = []  # what a row has in turn: a list makes two fields, its size and its values
        for name, column in element.columns.items():
            if column.sizes is None:
                fields.append(PropertyValues(column.values[rows]))
                continue
            sizes = column.sizes[rows]
            start = values_written[name]
            stop = start + int(sizes.sum())
            fields.append(PropertyValues(sizes.astype(size_dtypes[name])))
            fields.append(PropertyValues(column.values[start:stop], sizes))
            values_written[name] = stop
        yield _text_rows(fields) if text else _binary_rows(fields)


def _text_rows(fields: list[PropertyValues]) -> bytes:
    counts = [_values_per_row(field) for field in fields]
    numbers = _interleaved([field.values for field in fields], counts)
    return printing.ragged(b"", numbers, np.sum(counts, axis=0), trim=True)


def _binary_rows(fields: list[PropertyValues]) -> bytes:
    row_count = len(fields[0].values)
    arrays = [field.values.astype(field.values.dtype.newbyteorder("<"), copy=False) for field in fields]
    rows_are_alike = all(field.sizes is None or (field.sizes == field.sizes[0]).all() for field in fields)
    if rows_are_alike:
        return np.rec.fromarrays([_one_item_per_row(array, row_count) for array in arrays]).tobytes()
    field_bytes = [np.ascontiguousarray(array).view(np.uint8) for array in arrays]
    byte_counts = [_values_per_row(field) * field.values.itemsize for field in fields]
    return _interleaved(field_bytes, byte_counts).tobytes()


def _values_per_row(field: PropertyValues) -> Indices:
    return np.ones(len(field.values), np.int64) if field.sizes is None else field.sizes.astype(np.int64)


def _one_item_per_row(values: NDArray[Any], row_count: int) -> NDArray[Any]:
    """Lists of one size, with each seen as a single item of raw bytes, so that it can be a field of a record array."""
    if len(values) == row_count:
        return values
    return values.view(f"V{values.nbytes // row_count}")


def _interleaved(arrays: list[NDArray[Any]], counts: list[Indices]) -> NDArray[Any]:
    """Rows end to end, where row r takes `counts[a][r]` items from each array a in turn."""
    row_lengths = np.sum(counts, axis=0)
    rows = np.empty(row_lengths.sum(), np.result_type(*arrays))
    next_free = row_lengths.cumsum() - row_lengths  # in each row
    for array, count in zip(arrays, counts, strict=True):
        rows[ranges(next_free, count)] = array
        next_free += count
    return rows
