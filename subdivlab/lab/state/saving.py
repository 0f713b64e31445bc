"""The methods of a state that write files, without losing anything."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from subdivlab import Mesh, MeshError
from subdivlab.lab.state.tessellation import tessellate

if TYPE_CHECKING:
    from subdivlab.lab.state.state import State

_TOLERANCE = 2e-4  # of the model's size: 0.02 mm on a print of 10 cm


def save(state: State, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write the cage so that `load` brings it back, with its creases and edits."""
    if not holds_cage(path, state.cage):
        raise MeshError("STL and glTF have only bare triangles, not a cage. Use save_surface for its surface.")
    _write(path, state.cage, overwrite)


def save_surface(state: State, path: str | PathLike[str], *, overwrite: bool = False) -> Mesh:
    """Write the smooth surface as triangles, such as an STL to print, and return those.

    They are displaced as on show, and within `tolerance` of the surface, or 0.0002 of its size if that is None.
    """
    writable_path(path, overwrite)  # so that a refusal comes before the work
    surface = tessellate(state, state.tolerance or _TOLERANCE)
    _write(path, surface, overwrite)
    return surface


def holds_cage(path: str | PathLike[str], cage: Mesh) -> bool:
    """Whether a file of this name would open as the same cage."""
    bare_triangles = cage.polygons.size == 3 and not cage.attributes
    return bare_triangles or Path(path).suffix.lower() not in (".stl", ".glb", ".gltf")


def writable_path(path: str | PathLike[str], overwrite: bool) -> Path:
    """`path` with "~" expanded. It is an error if the file exists and may not be overwritten."""
    target = Path(path).expanduser()
    if not overwrite and target.exists():
        raise FileExistsError(f"{path} exists already. Choose another name, or overwrite it.")
    return target


def _write(path: str | PathLike[str], mesh: Mesh, overwrite: bool) -> None:
    from subdivlab import formats  # slow to import, and a first picture does not need it

    formats.save(writable_path(path, overwrite), mesh)
