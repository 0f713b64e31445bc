"""`load` and `save`."""

from __future__ import annotations

import io
import os
import re
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path, PurePath
from typing import IO, Any, TypeAlias

from tqdm import tqdm

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import stl
from subdivlab.formats.atomic import replacing
from subdivlab.formats.source import MOST_BYTES, Source, located
from subdivlab.mesh.mesh import Mesh
from subdivlab.text import size_in_bytes

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

FORMATS = ("obj", "ply", "off", "stl", "usd", "usda", "usdc", "usdz")
PATIENCE = 2.0  # seconds before a progress bar shows

_SIGNATURES = {
    "ply": rb"ply\s",
    "off": rb"(?:#[^\r\n]*+\s*+)*+(?:ST)?C?N?OFF",
    "stl": rb"(?i:solid)\b",
    "usda": rb"#usda",
    "usdc": rb"PXR-USDC",
    "usdz": rb"PK\x03\x04",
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
    path, name = _identified(file, "read")
    with located(name):
        format = _format(format, name, path)
        if not (data := _bytes(path or file)):
            raise MeshError("The file is empty, so it has no faces.")
        with _progress(f"Reading {PurePath(name).name}", len(data)) as bar:
            format = format or _recognised(data)
            contents = _module(format).read(Source(data, name, path, bar.update))
        del data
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
    path, name = _identified(file, "write")
    wants_str = isinstance(file, io.TextIOBase) or hasattr(file, "encoding")
    with located(name):
        format = _format(format, name, path) or "obj"
        if wants_str and format in ("usdc", "usdz"):
            raise MeshError(f"The format {format} is binary, so the file must be opened with 'wb'.")
        arguments = [format] if format.startswith("usd") else []
        pieces = _module(format).write(mesh, text or wants_str, *arguments)
        target: Any
        with (
            replacing(path) if path else nullcontext(file) as target,
            _progress(f"Writing {PurePath(name).name}") as bar,
        ):
            for piece in pieces:
                target.write(str(piece, "utf-8") if wants_str else piece)
                bar.update(len(piece))


def _identified(file: Any, method: str) -> tuple[Path | None, str]:
    """The path, unless the file is open, and what to call it."""
    if isinstance(file, str | os.PathLike):
        return Path(os.fsdecode(file)).expanduser(), os.fsdecode(file)
    if not hasattr(file, method):
        raise TypeError(f"The file must be a path or an open file, not {type(file).__name__}.")
    name = getattr(file, "name", None)
    return None, os.fsdecode(name) if name and isinstance(name, str | bytes | os.PathLike) else "<open file>"


def _format(given: str | None, name: str, path: Path | None) -> str | None:
    format = (PurePath(name).suffix if given is None else str(given)).lower().lstrip(".")
    if format in FORMATS:
        return format
    if path or given is not None:
        fault = f"The format {format!r} is not known" if format else "The name has no suffix"
        raise MeshError(f"{fault}. Use one of {', '.join(FORMATS)}, as the suffix or as format=.")
    return next((word for word in PurePath(name).name.lower().split(".")[1:] if word in FORMATS), None)  # a.ply.gz


def _module(format: str) -> Any:
    return import_module(f"subdivlab.formats.{format[:3]}")


def _bytes(file: Any) -> bytes:
    if isinstance(file, Path):
        _check_size(file.stat().st_size)
        if file.is_file():
            return file.read_bytes()
        with file.open("rb") as pipe:
            return _bytes(pipe)
    data = io.BytesIO()
    try:
        while piece := file.read(2**24):
            data.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)
            _check_size(data.tell())
    except UnicodeDecodeError as error:
        raise MeshError(f"The file is not text in {error.encoding}. Open it with 'rb'.") from None
    return data.getvalue()


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLargeError(f"The file has {size_in_bytes(size)} or more; the limit is {size_in_bytes(MOST_BYTES)}.")


def _recognised(data: bytes) -> str:
    if stl.has_binary_size(data):
        return "stl"
    start = data[:65536].removeprefix(b"\xef\xbb\xbf").lstrip()
    return next((format for format, signature in _SIGNATURES.items() if re.match(signature, start)), "obj")


def _progress(title: str, total: int | None = None) -> Any:
    return tqdm(desc=title, total=total, unit="B", unit_scale=True, delay=PATIENCE, mininterval=0.5, leave=False)
