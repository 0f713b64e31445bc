"""Writing files without losing anything."""

from os import PathLike
from pathlib import Path

from subdivlab import Mesh, MeshError


def save_cage(cage: Mesh, path: str | PathLike[str], overwrite: bool) -> None:
    """Write a cage, but only in a format that opens as the same cage."""
    from subdivlab.formats import save  # slow to import, and a first picture does not need it

    bare_triangles = cage.polygons.size == 3 and not cage.attributes
    if Path(path).suffix.lower() == ".stl" and not bare_triangles:
        raise MeshError(
            "STL has only bare triangles, so this cage would not open again as it is. Use OBJ, PLY, OFF or USD. "
            "To export the surface, call sl.save(path, lab.refined)."
        )
    save(writable_path(path, overwrite), cage)


def writable_path(path: str | PathLike[str], overwrite: bool) -> Path:
    """`path` with "~" expanded. It is an error if the file exists and may not be overwritten."""
    target = Path(path).expanduser()
    if not overwrite and target.exists():
        raise FileExistsError(f"{path} exists already. Choose another name, or ask to overwrite it.")
    return target
