"""Loading and saving: opening the file, and choosing its format."""

from __future__ import annotations

import codecs
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from numbers import Real
from pathlib import Path, PurePath
from types import ModuleType
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import stl
from subdivlab.formats.atomic import replacing
from subdivlab.formats.companions import Companions
from subdivlab.formats.selecting import only_part
from subdivlab.formats.source import Source, located, warn
from subdivlab.mesh.arrays import Reals, finite
from subdivlab.mesh.mesh import Mesh
from subdivlab.tensors import without_tensor_mesh
from subdivlab.text import size_in_bytes

File: TypeAlias = str | os.PathLike[str] | IO[bytes] | IO[str]

USD_FORMATS = ("usd", "usda", "usdc", "usdz")
GLTF_FORMATS = ("glb", "gltf")
FORMATS = ("obj", "ply", "off", "stl", *USD_FORMATS, *GLTF_FORMATS)
MOST_BYTES = 2**34
PROGRESS_DELAY = 2.0  # seconds before a progress bar shows

_BYTES_PER_READ = 2**24
_SIGNATURE_BYTES = 2**16  # enough for the comments that may come before OFF's keyword
_SIGNATURES = {  # how a file of each format starts. OBJ has no signature
    "ply": rb"ply\s",
    "off": rb"(?:#[^\r\n]*+\s*+)*+(?:ST)?C?N?C?OFF",  # any comment lines, then the keyword with its prefixes
    "stl": rb"(?i:solid)\b",
    "usda": rb"#usda",
    "usdc": rb"PXR-USDC",
    "usdz": rb"PK\x03\x04",  # a zip archive
    "glb": rb"glTF",
    "gltf": rb"\{",
}


def load(
    file: File, *, format: str | None = None, part: str | None = None, time: float | None = None, **options: Any
) -> Mesh:
    """Read a mesh, in float64, from an OBJ, PLY, OFF, STL, USD or glTF file.

    Texture coordinates become the attribute "uv" and colours "color". Several objects become one mesh, with the
    per-face attribute "part". Their names, the materials, the up axis and the unit are in `mesh.asset`.

    Args:
        file: a path, or an open file.
        format: such as "obj". By default the name's suffix tells, or else an open file's first bytes.
        part: the name of the one object to read. In USD, a prim's path will do too.
        time: a time code of a USD stage, by default its start. Other formats are the same at all times.
        options: `Mesh`'s keywords, and `linear` for all face-varying attributes. Each replaces what the file says.

    >>> load(io.StringIO("v 0 0 0\\nv 1 0 0\\nv 0 1 0\\nf 1 2 3"), scheme="loop").faces.tolist()
    [[0, 1, 2]]
    """
    with _reading(file, format, part, time) as (reader, source):
        contents = reader.read(source)
    name = source.name
    del source  # to free its memory before the mesh takes more
    with located(name):
        if part is not None and not _is_usd(reader):  # which reads no other part in the first place
            contents = only_part(contents, part)
        mesh = contents.mesh(options)
    for keyword, message in dict.fromkeys(contents.warnings):
        if keyword not in options:
            warn(f"{name}: {message}")
    return mesh


def load_frames(file: File, *, format: str | None = None, part: str | None = None) -> Reals:
    """(frames, vertices, 3): the points of `load(file)` in each frame of a USD stage. Other formats have one frame.

    The frames run from the stage's start to its end. If it states none, they are the times that have samples.
    """
    with _reading(file, format, part) as (reader, source):
        if _is_usd(reader):
            return reader.read_frames(source)
        contents = reader.read(source)
        return np.array([(contents if part is None else only_part(contents, part)).points])


def load_points(file: File, *, format: str | None = None) -> Reals:
    """(n, 3): the points of a file, with or without faces, such as a scan."""
    with _reading(file, format) as (reader, source):
        points = reader.read_points(source)
        if len(points) == 0:
            raise MeshError("The file has no points.")
        return np.array(points)


def save(
    file: File, mesh: Mesh, *, format: str | None = None, text: bool = False, frames: ArrayLike | None = None
) -> None:
    """Write a mesh. If that fails, a file already at the path stays as it was.

    OBJ, PLY, OFF and USD open again whole. STL and glTF have only the triangles of a shape, so they refuse a mesh
    whose shape is still to come from creases, corners, holes or edits. Textures, and OBJ's MTL file, go beside a path.

    Args:
        file: a path, or an open file.
        mesh: a cage, or a refined mesh, of which the visible faces are written.
        format: such as "ply". By default the name's suffix tells. An open file with no suffix gets OBJ.
        text: write PLY, STL or .usd as text, not binary. A file that is open for text always gets text.
        frames: (frames, vertices, 3) points, which USD keeps at the time codes 0, 1, 2 and so on.
    """
    mesh = without_tensor_mesh(mesh)
    if not isinstance(mesh, Mesh):
        raise TypeError(f"save takes a file and then a Mesh, not {type(mesh).__name__}.")
    path = _path_of(file, needed_method="write")
    name = _name_of(file)
    open_for_text = isinstance(file, io.TextIOBase) or hasattr(file, "encoding")
    with located(name):
        format = _named_format(format, name, path) or "obj"
        if open_for_text and format in ("usdc", "usdz", "glb"):
            raise MeshError(f"The format {format} is binary, so the file must be opened with 'wb'.")
        if len(mesh.polygons) == 0:
            raise MeshError("The mesh has no visible face, so its file would not open.")
        is_pipe = path is not None and path.exists() and not path.is_file()
        companions = Companions(None if is_pipe else path)
        chunks = _encoded(mesh, format, text or open_for_text, _checked_frames(frames, mesh, format), companions)
        destination: Any = replacing(path) if path else nullcontext(file)
        with destination as target, _progress_bar(f"Writing {PurePath(name).name}") as bar:
            for chunk in chunks:
                target.write(chunk.decode() if open_for_text else chunk)
                bar.update(len(chunk))
            companions.write()


@contextmanager
def _reading(
    file: File, format: str | None, part: str | None = None, time: float | None = None
) -> Iterator[tuple[ModuleType, Source]]:
    """A file's bytes, and the module of its format. Errors in the `with` block get the file's name."""
    if not isinstance(part, str | None):
        raise TypeError(f"part must be a name, not {type(part).__name__}.")
    if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
        raise MeshError(f"time must be a finite number, not {time!r}.")
    path = _path_of(file, needed_method="read")
    name = _name_of(file)
    with located(name):
        format = _named_format(format, name, path)
        data = _read_path(path) if path else _read_open_file(file)
        if not data:
            raise MeshError("The file is empty, so it has no faces.")
        reader = _module_of(format or _recognised_format(data))
        with _progress_bar(f"Reading {PurePath(name).name}", len(data)) as bar:
            yield reader, Source(data, name, path, bar.update, part, time)


def _checked_frames(frames: ArrayLike | None, mesh: Mesh, format: str) -> Reals | None:
    if frames is None:
        return None
    if format not in USD_FORMATS:
        raise MeshError(f"The format {format} holds no frames. Use one of {', '.join(USD_FORMATS)}.")
    checked = finite(frames, "frames", "frame")
    if checked.shape[1:] != mesh.points.shape or len(checked) == 0:
        raise MeshError(f"frames must have shape (frames, {len(mesh.points)}, 3), not {checked.shape}.")
    return checked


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
    module = {**dict.fromkeys(USD_FORMATS, "usd"), **dict.fromkeys(GLTF_FORMATS, "gltf")}.get(format, format)
    return import_module(f"subdivlab.formats.{module}")


def _is_usd(module: ModuleType) -> bool:
    return module.__name__.endswith(".usd")


def _encoded(mesh: Mesh, format: str, text: bool, frames: Reals | None, companions: Companions) -> Iterator[bytes]:
    """The chunks of a mesh's file. OBJ and OFF are always text."""
    write = _module_of(format).write
    if format in USD_FORMATS:
        return write(mesh, "usda" if format == "usd" and text else format, frames, companions)
    if format in GLTF_FORMATS:
        return write(mesh, format)
    if format == "ply":
        return write(mesh, text, companions)
    if format == "stl":
        return write(mesh, text)
    return write(mesh, companions)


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
