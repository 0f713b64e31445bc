"""MTL, the file of materials that an OBJ names with `mtllib`. Of each material, this much is read and written:

newmtl brick
Kd 0.5 0.1 0.1           the colour
d 0.5                    its alpha. Some programs write Tr, which is 1 - d
map_Kd textures/a.png    the texture, after any options
"""

import math
import os
import re
from collections.abc import Iterable
from pathlib import Path

from subdivlab.errors import TooLargeError
from subdivlab.formats.colors import RGB, RGBA, WHITE
from subdivlab.formats.companions import Companions, found_path, is_file, plain_stem
from subdivlab.formats.labels import printable
from subdivlab.mesh.asset import Material
from subdivlab.text import size_in_bytes

MOST_BYTES = 2**26
UNDECODABLE = "backslashreplace"  # how bytes that are not UTF-8 are read, so that different names stay different

_COMMENT = re.compile(r"(?:^|\s)#(?!\d).*")  # but not a name such as Material #25
_NUMBER = r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?"
_TEXTURE_OPTIONS = re.compile(
    rf"(?:-(?:[ost]|mm)(?:\s+{_NUMBER}){{1,3}}\s+|-(?:blend[uv]|bm|boost|cc|clamp|imfchan|texres|type)\s+\S+\s+)*"
)


def read_libraries(references: Iterable[str], folder: Path) -> dict[str, Material]:
    """The materials, by name, of those libraries that exist. A reference names one file, or else several."""
    materials: dict[str, Material] = {}
    for reference in references:
        paths = [found_path(reference.strip('"'), folder)]
        if not is_file(paths[0]):
            paths = [found_path(word, folder) for word in reference.split()]
        for path in filter(is_file, paths):
            materials = _read_library(path) | materials
    return materials


def library_name(path: Path) -> str:
    """The name of the library for an OBJ that is to be saved. It replaces none but that of the OBJ at `path` now."""
    stem = plain_stem(path)
    name = f"{stem}.mtl"
    number = 1
    while os.path.lexists(path.with_name(name)) and not _uses_library(path, name):
        number += 1
        name = f"{stem}_{number}.mtl"
    return name


def _uses_library(path: Path, name: str) -> bool:
    statement = re.compile(rb'mtllib\s(?:.*[\s"])?(?:\./)?' + re.escape(name.encode()) + rb'(?![^\s"])')
    if not is_file(path):
        return False
    with path.open("rb") as file:
        return any(map(statement.search, file))


def library(materials: Iterable[Material], names: Iterable[str], companions: Companions) -> bytes:
    """An MTL file in which the materials have these names."""
    lines = []
    for material, name in zip(materials, names, strict=True):
        lines.append(f"newmtl {name}")
        if material.color is not None:
            lines.append(f"Kd {' '.join(map(repr, material.color[:RGB]))}")
            if len(material.color) == RGBA:
                lines.append(f"d {material.color[RGB]!r}")
        texture = companions.texture(material)
        if texture is not None:
            lines.append(f"map_Kd {printable(texture)}")
        lines.append("")
    return "\n".join(lines).encode()


def _read_library(path: Path) -> dict[str, Material]:
    if path.stat().st_size > MOST_BYTES:
        raise TooLargeError(f"{path}: A library of materials may have {size_in_bytes(MOST_BYTES)} at most.")
    statements: dict[str, dict[str, str]] = {}  # by material, and then by keyword
    current: dict[str, str] = {}
    for line in path.read_text("utf-8-sig", errors=UNDECODABLE).splitlines():
        match _COMMENT.sub("", line).split(maxsplit=1):
            case [keyword, *name] if keyword.lower() == "newmtl":  # with no name, it still ends the one before
                current = statements.setdefault(" ".join("".join(name).split()), {})
            case [keyword, arguments]:
                current[keyword.lower()] = arguments.strip()
    return {name: _material(name, each, path.parent) for name, each in statements.items()}


def _material(name: str, statements: dict[str, str], folder: Path) -> Material:
    texture = None
    if "map_kd" in statements:
        texture = found_path(_TEXTURE_OPTIONS.sub("", statements["map_kd"], count=1).strip('"'), folder)

    color = _numbers(statements.get("kd", ""))
    if len(color) == 1:
        color *= RGB
    # The colour multiplies the texture, but Maya writes black beside one.
    if len(color) != RGB or (texture is not None and not any(color)):
        color = []
    opacity = _numbers(statements.get("d", "")) or [1 - value for value in _numbers(statements.get("tr", ""))]
    if len(opacity) == 1 and opacity[0] < 1:
        color = (color or [WHITE] * RGB) + opacity
    return Material(name, tuple(color) or None, texture)


def _numbers(arguments: str) -> list[float]:
    """None at all unless each word is one. A colour may also be a spectrum, which is not read."""
    try:
        numbers = [float(word) for word in arguments.replace(",", ".").split()]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
