r"""glTF as a container: JSON, and the arrays that it describes.

An *accessor* gives a type and a count to a *view*, which is a range of the bytes of a *buffer*. A .glb file is:

    "glTF"  version  length        length  "JSON"  the JSON        length  "BIN\0"  the first buffer
"""

import base64
import codecs
import json
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats.companions import found_path, is_file
from subdivlab.formats.source import QUOTED_LINE, Source
from subdivlab.mesh.arrays import checked_indices

VERTEX_DATA = 34962  # what a view is for: OpenGL's ARRAY_BUFFER and ELEMENT_ARRAY_BUFFER
INDEX_DATA = 34963

_MAGIC = b"glTF"
_VERSION = 2
_HEADER = struct.Struct("<4sII")
_CHUNK_HEADER = struct.Struct("<I4s")
_JSON_CHUNK = b"JSON"
_BINARY_CHUNK = b"BIN\0"
_ALIGNMENT = 4
_MOST_GLB_BYTES = 2**32 - 1
_DTYPES = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}  # by OpenGL's numbers
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Report a document that lacks a key, or has a value of the wrong type, as damaged."""
    try:
        with np.errstate(all="ignore"):  # what is not finite is refused where it matters
            yield
    except MeshError:  # which is a ValueError too, but has its own message
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, struct.error) as error:
        raise MeshError(f"The glTF is damaged ({type(error).__name__}: {error}).") from None


class Document:
    """A file that is being read. Buffers are loaded when they are first needed."""

    def __init__(self, source: Source) -> None:
        chunks = _chunks(source.data) if source.data.startswith(_MAGIC) else {_JSON_CHUNK: memoryview(source.data)}
        self.json: dict[str, Any] = json.loads(bytes(chunks[_JSON_CHUNK]).removeprefix(codecs.BOM_UTF8).rstrip(b"\0"))
        self.folder = source.folder
        version = str(self.json["asset"]["version"])
        if version.partition(".")[0] != str(_VERSION):
            raise MeshError(f"Only glTF 2 is read, not version {version[:QUOTED_LINE]}.")
        self._binary_chunk = chunks.get(_BINARY_CHUNK)
        self._buffers: dict[int, memoryview] = {}

    def item(self, kind: str, index: Any) -> dict[str, Any]:
        """An entry of one of the document's lists, such as "nodes"."""
        items = self.json.get(kind, [])
        if not isinstance(index, int) or index not in range(len(items)):
            raise MeshError(f"The file refers to {kind}[{index!r}], but has {len(items):,} {kind}.")
        return items[index]

    def array(self, index: int) -> NDArray[Any]:
        """The (count, width) values of an accessor. Reals, and integers that stand for reals, are float64."""
        accessor = self.item("accessors", index)
        dtype = np.dtype(_DTYPES[accessor["componentType"]])
        shape = (accessor["count"], _WIDTHS[accessor["type"]])
        if "bufferView" in accessor:
            values = self._table(accessor, dtype, shape).copy()
        elif shape[0] <= sum(len(self._buffer(number)) for number in range(len(self.json.get("buffers", [])))):
            values = np.zeros(shape, dtype)
        else:
            raise MeshError(f"accessors[{index}] promises {shape[0]:,} rows, but the file has no data for them.")
        if "sparse" in accessor:
            sparse = accessor["sparse"]
            index_dtype = np.dtype(_DTYPES[sparse["indices"]["componentType"]])
            rows = self._table(sparse["indices"], index_dtype, (sparse["count"], 1))
            rows = checked_indices(rows, len(values), f"accessors[{index}]", "row")
            values[rows] = self._table(sparse["values"], dtype, (sparse["count"], shape[1]))
        if dtype.kind == "f":
            return values.astype(np.float64)
        return (values / np.iinfo(dtype).max).clip(min=-1) if accessor.get("normalized") else values

    def view(self, index: int) -> memoryview:
        """The bytes of a view."""
        view = self.item("bufferViews", index)
        buffer = self._buffer(view["buffer"])
        start = view.get("byteOffset", 0)
        stop = start + view["byteLength"]
        if not 0 <= start <= stop <= len(buffer):
            raise MeshError(f"bufferViews[{index}] ends at byte {stop:,}, but its buffer has {len(buffer):,}.")
        return buffer[start:stop]

    def path(self, uri: str) -> Path:
        """The file that a relative URI means. Nothing is ever fetched from a network."""
        return found_path(unquote(uri), self.folder)

    def _table(self, place: dict[str, Any], dtype: np.dtype[Any], shape: tuple[int, int]) -> NDArray[Any]:
        """A read-only array in the view, and from the offset, that `place` names."""
        count, width = shape
        data = self.view(place["bufferView"])
        row_bytes = width * dtype.itemsize
        stride = self.item("bufferViews", place["bufferView"]).get("byteStride") or row_bytes
        start = place.get("byteOffset", 0)
        if start < 0 or count < 0 or stride < row_bytes or start + stride * (count - 1) + row_bytes > len(data):
            raise MeshError(f"An accessor promises {count:,} rows, which bufferViews[{place['bufferView']}] lacks.")
        return np.ndarray(shape, dtype, data, start, strides=(stride, dtype.itemsize))

    def _buffer(self, index: int) -> memoryview:
        buffer = self.item("buffers", index)
        if index not in self._buffers:
            self._buffers[index] = self._loaded(buffer)
        return self._buffers[index]

    def _loaded(self, buffer: dict[str, Any]) -> memoryview:
        uri = buffer.get("uri")
        if uri is None:
            return self._binary_chunk or memoryview(b"")
        data = embedded(uri)
        if data is not None:
            return memoryview(data)
        path = self.path(uri)
        quote = uri[:QUOTED_LINE]
        if self.folder is None:
            raise MeshError(f"Its data is in {quote!r}. Load it by its path, not as an open file.")
        # Any bytes pass for a buffer. So a file from a stranger could otherwise make a mesh of any file of the user's.
        if not path.is_relative_to(os.path.normpath(self.folder.absolute())):
            raise MeshError(f"Its data is in {quote!r}, outside its folder. Move that file beside it.")
        if not is_file(path):
            raise MeshError(f"Its data is in {quote!r}, which is not a file beside it.")
        with path.open("rb") as file:
            return memoryview(file.read(min(max(buffer["byteLength"], 0), path.stat().st_size)))


def embedded(uri: str) -> bytes | None:
    """The bytes of a URI such as data:image/png;base64,iVBOR..., or None if it is of another kind."""
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def _chunks(data: bytes) -> dict[bytes, memoryview]:
    """The first chunk of each type in a .glb file."""
    _, version, length = _HEADER.unpack_from(data)
    if version != _VERSION:
        raise MeshError(f"Only glTF 2 is read, not version {version}.")
    if length > len(data):
        raise MeshError(f"The file is cut short: it has {len(data):,} of its {length:,} bytes.")
    chunks: dict[bytes, memoryview] = {}
    start = _HEADER.size
    while start < length and len(chunks) < 2:  # any others come after the JSON and the buffer
        chunk_length, kind = _CHUNK_HEADER.unpack_from(data, start)
        start += _CHUNK_HEADER.size
        chunks.setdefault(kind, memoryview(data)[start : start + chunk_length])
        start += chunk_length
    return chunks


class NewDocument:
    """A file that is being written, with one buffer."""

    def __init__(self) -> None:
        self.json: dict[str, Any] = {"asset": {"version": f"{_VERSION}.0", "generator": "subdivlab"}}
        self._chunks: list[bytes] = []
        self._length = 0

    def add(self, kind: str, item: dict[str, Any]) -> int:
        """Append to one of the document's lists, and return the index."""
        items = self.json.setdefault(kind, [])
        items.append(item)
        return len(items) - 1

    def add_view(self, data: bytes, **keys: Any) -> int:
        """Append bytes to the buffer, and return the index of their view."""
        index = self.add("bufferViews", {"buffer": 0, "byteOffset": self._length, "byteLength": len(data), **keys})
        self._chunks.append(_aligned(data, b"\0"))
        self._length += len(self._chunks[-1])
        return index

    def add_array(self, values: NDArray[Any], target: int, **keys: Any) -> int:
        """Append a (count, width) array as float32 or uint32, and return the index of its accessor."""
        code = "<f4" if values.dtype.kind == "f" else "<u4"
        accessor = {
            "bufferView": self.add_view(values.astype(code, copy=False).tobytes(), target=target),
            "componentType": next(number for number, each in _DTYPES.items() if each == code),
            "type": next(name for name, width in _WIDTHS.items() if width == values.shape[1]),
            "count": len(values),
        }
        return self.add("accessors", accessor | keys)

    def as_text(self) -> bytes:
        """A .gltf file, with the buffer inside."""
        uri = "data:application/octet-stream;base64," + base64.b64encode(b"".join(self._chunks)).decode()
        return json.dumps(self.json | {"buffers": [{"byteLength": self._length, "uri": uri}]}).encode()

    def as_binary(self) -> Iterator[bytes]:
        """The pieces of a .glb file."""
        text = json.dumps(self.json | {"buffers": [{"byteLength": self._length}]}, separators=(",", ":"))
        json_chunk = _aligned(text.encode(), b" ")
        length = _HEADER.size + 2 * _CHUNK_HEADER.size + len(json_chunk) + self._length
        if length > _MOST_GLB_BYTES:
            raise TooLargeError(f"A .glb file may have {_MOST_GLB_BYTES:,} bytes at most, but this needs {length:,}.")
        yield _HEADER.pack(_MAGIC, _VERSION, length)
        yield _CHUNK_HEADER.pack(len(json_chunk), _JSON_CHUNK) + json_chunk
        yield _CHUNK_HEADER.pack(self._length, _BINARY_CHUNK)
        yield from self._chunks


def _aligned(data: bytes, filler: bytes) -> bytes:
    return data + filler * (-len(data) % _ALIGNMENT)
