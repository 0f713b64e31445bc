"""The methods of a state that write files, without losing anything."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from subdivlab import Mesh, MeshError

if TYPE_CHECKING:
    from subdivlab.lab.state.state import State


def save(state: State, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write the cage so that `load` brings it back, with its creases and edits."""
    if not holds_cage(path, state.cage):
        raise MeshError("STL has only bare triangles, so this cage would not open again as it is.")
    _write(path, state.cage, overwrite)


def save_surface(state: State, path: str | PathLike[str], *, overwrite: bool = False) -> Mesh:
    """Write the smooth surface as finished polygons, such as an STL to print, and return those."""
    surface = state.surface.tessellate(max(state.level, 4))
    _write(path, surface, overwrite)
    return surface


def holds_cage(path: str | PathLike[str], cage: Mesh) -> bool:
    """Whether a file of this name would open as the same cage."""
    bare_triangles = cage.polygons.size == 3 and not cage.attributes
    return bare_triangles or Path(path).suffix.lower() != ".stl"


def writable_path(path: str | PathLike[str], overwrite: bool) -> Path:
    """`path` with "~" expanded. It is an error if the file exists and may not be overwritten."""
    target = Path(path).expanduser()
    if not overwrite and target.exists():
        raise FileExistsError(f"{path} exists already.")
    return target


def _write(path: str | PathLike[str], mesh: Mesh, overwrite: bool) -> None:
    from subdivlab import formats  # slow to import, and a first picture does not need it

    formats.save(writable_path(path, overwrite), mesh)
