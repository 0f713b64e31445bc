"""`load` and `save`: opening the file, and choosing its format."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path, PurePath
from types import ModuleType
from typing import IO, Any, TypeAlias

from tqdm import tqdm

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import stl
from subdivlab.formats.atomic import replacing
from subdivlab.formats.source import Source, located
from subdivlab.mesh.mesh import Mesh
from subdivlab.text import size_in_bytes

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

USD_FORMATS = ("usd", "usda", "usdc", "usdz")
FORMATS = ("obj", "ply", "off", "stl", *USD_FORMATS)
MOST_BYTES = 2**34
PROGRESS_DELAY = 2.0  # seconds before a progress bar shows

_BYTES_PER_READ = 2**24
_SIGNATURE_BYTES = 2**16  # enough for the comments that may come before OFF's keyword
_SIGNATURES = {  # how a file of each format starts. OBJ has no signature
    "ply": rb"ply\s",
    "off": rb"(?:#[^\r\n]*+\s*+)*+(?:ST)?C?N?OFF",  # any comment lines, then the keyword with its prefixes
    "stl": rb"(?i:solid)\b",
    "usda": rb"#usda",
    "usdc": rb"PXR-USDC",
    "usdz": rb"PK\x03\x04",  # a zip archive
}


def load(file: File, *, format: str | None = None, **options: Any) -> Mesh:
    """Read a mesh, in float64, from an OBJ, PLY, OFF, STL or USD file.

    Texture coordinates become the attribute "uv" and colours "color". Several objects become one mesh, with
    the per-face attribute "part".

    Args:
        file: a path, or an open file.
        format: such as "obj". By default the name's suffix tells, or else an open file's first bytes.
        options: `Mesh`'s keywords. Each replaces what the file says.

    >>> load(io.StringIO("v 0 0 0\\nv 1 0 0\\nv 0 1 0\\nf 1 2 3"), scheme="loop").faces.tolist()
    [[0, 1, 2]]
    """
    path = _path_of(file, needed_method="read")
    name = _name_of(file)
    with located(name):
        format = _named_format(format, name, path)
        data = _read_path(path) if path else _read_open_file(file)
        if not data:
            raise MeshError("The file is empty, so it has no faces.")
        format = format or _recognised_format(data)
        with _progress_bar(f"Reading {PurePath(name).name}", len(data)) as bar:
            contents = _module_of(format).read(Source(data, name, path, bar.update))
        del data  # to free its memory before the mesh takes more
        return contents.mesh(options)


def save(file: File, mesh: Mesh, *, format: str | None = None, text: bool = False) -> None:
    """Write a mesh. If that fails, a file already at the path stays as it was.

    OBJ, PLY, OFF and USD open again whole. STL has only the triangles of a shape, so it refuses a mesh whose
    shape is still to come from creases, corners, holes or edits.

    Args:
        file: a path, or an open file.
        mesh: a cage, or a refined mesh, of which the visible faces are written.
        format: such as "ply". By default the name's suffix tells. An open file with no suffix gets OBJ.
        text: write PLY, STL or .usd as text, not binary. A file that is open for text always gets text.
    """
    if not isinstance(mesh, Mesh):
        raise TypeError(f"save takes a file and then a Mesh, not {type(mesh).__name__}.")
    path = _path_of(file, needed_method="write")
    name = _name_of(file)
    open_for_text = isinstance(file, io.TextIOBase) or hasattr(file, "encoding")
    with located(name):
        format = _named_format(format, name, path) or "obj"
        if open_for_text and format in ("usdc", "usdz"):
            raise MeshError(f"The format {format} is binary, so the file must be opened with 'wb'.")
        chunks = _encoded(mesh, format, text or open_for_text)
        destination: Any = replacing(path) if path else nullcontext(file)
        with destination as target, _progress_bar(f"Writing {PurePath(name).name}") as bar:
            for chunk in chunks:
                target.write(chunk.decode() if open_for_text else chunk)
                bar.update(len(chunk))


def _path_of(file: File, needed_method: str) -> Path | None:
    """The file's path, or None if it is an open file."""
    if isinstance(file, str | os.PathLike):
        return Path(os.fsdecode(file)).expanduser()
    if not hasattr(file, needed_method):
        raise TypeError(f"The file must be a path or an open file, not {type(file).__name__}.")
    return None


def _name_of(file: File) -> str:
    """What messages call the file."""
    if isinstance(file, str | os.PathLike):
        return os.fsdecode(file)
    name = getattr(file, "name", None)  # which may also be a file descriptor
    if name and isinstance(name, str | bytes | os.PathLike):
        return os.fsdecode(name)
    return "<open file>"


def _named_format(keyword: str | None, name: str, path: Path | None) -> str | None:
    """The format that the keyword or else the file's name gives. Only an open file may go without one."""
    suffix = PurePath(name).suffix if keyword is None else str(keyword)
    format = suffix.lower().lstrip(".")
    if format in FORMATS:
        return format
    if path or keyword is not None:
        fault = f"The format {format!r} is not known" if format else "The name has no suffix"
        raise MeshError(f"{fault}. Use one of {', '.join(FORMATS)}, as the suffix or as format=.")
    suffixes = PurePath(name).name.lower().split(".")[1:]  # gzip.open gives names such as a.ply.gz
    return next((suffix for suffix in suffixes if suffix in FORMATS), None)


def _recognised_format(data: bytes) -> str:
    """The format that a file's bytes show."""
    if stl.has_binary_size(data):
        return "stl"
    start = data[:_SIGNATURE_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()
    for format, signature in _SIGNATURES.items():
        if re.match(signature, start):
            return format
    return "obj"


def _module_of(format: str) -> ModuleType:
    """The module with a format's `read` and `write`. It is imported on first use, since USD's library is optional."""
    module = "usd" if format in USD_FORMATS else format
    return import_module(f"subdivlab.formats.{module}")


def _encoded(mesh: Mesh, format: str, text: bool) -> Iterator[bytes]:
    """The chunks of a mesh's file. OBJ and OFF are always text."""
    write = _module_of(format).write
    if format in USD_FORMATS:
        return write(mesh, "usda" if format == "usd" and text else format)
    if format in ("ply", "stl"):
        return write(mesh, text)
    return write(mesh)


def _read_path(path: Path) -> bytes:
    _check_size(path.stat().st_size)
    if path.is_file():
        return path.read_bytes()
    with path.open("rb") as pipe:  # whose size is not known beforehand
        return _read_open_file(pipe)


def _read_open_file(file: Any) -> bytes:
    data = io.BytesIO()
    try:
        while chunk := file.read(_BYTES_PER_READ):
            data.write(chunk.encode(errors="replace") if isinstance(chunk, str) else chunk)
            _check_size(data.tell())
    except UnicodeDecodeError as error:
        raise MeshError(f"The file is not text in {error.encoding}. Open it with 'rb'.") from None
    return data.getvalue()


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLargeError(f"The file has {size_in_bytes(size)} or more; the limit is {size_in_bytes(MOST_BYTES)}.")


def _progress_bar(title: str, total: int | None = None) -> Any:
    return tqdm(desc=title, total=total, unit="B", unit_scale=True, delay=PROGRESS_DELAY, mininterval=0.5, leave=False)
