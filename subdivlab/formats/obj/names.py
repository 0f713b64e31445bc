"""Reading the statements that name things. Each `o`, `g` or `usemtl` holds for the faces after it."""

from pathlib import Path

import numpy as np

from subdivlab.formats.contents import Contents
from subdivlab.formats.obj.materials import UNDECODABLE, read_libraries
from subdivlab.formats.text.lines import Lines
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.asset import NO_MATERIAL, Material

NO_MATERIAL_NAME = "(null)"  # as Blender writes it

_NO_GROUP_NAME = "default"


def add_parts(contents: Contents, objects: Lines, groups: Lines, face_lines: Indices) -> None:
    """The parts are the objects, unless only the groups tell faces apart or have a name."""
    labels, names = _labels(objects, face_lines)
    if (labels == labels[0]).all():
        group_labels, group_names = _labels(groups, face_lines)
        groups_differ = (group_labels != group_labels[0]).any()
        if groups_differ or (not names[labels[0]] and group_names[group_labels[0]] != _NO_GROUP_NAME):
            labels, names = group_labels, group_names
    contents.label_parts(labels, names)


def add_materials(contents: Contents, uses: Lines, libraries: Lines, face_lines: Indices, folder: Path | None) -> None:
    """A material that no library defines has only its name. An open file has no `folder` to find libraries in."""
    if len(uses) == 0:
        return
    labels, names = _labels(uses, face_lines)
    references = [name.decode(errors="replace") for name in _names(libraries)]
    defined = read_libraries(dict.fromkeys(references), folder) if folder else {}
    means_none = np.isin(names, ["", NO_MATERIAL_NAME])
    materials = [defined.get(name) or Material(name) for name in names]
    contents.label_materials(np.where(means_none[labels], NO_MATERIAL, labels), materials)


def _labels(statements: Lines, face_lines: Indices) -> tuple[Indices, list[str]]:
    """For each face, which of the distinct names is in the last statement before it. The first name is ""."""
    label_of_name = {b"": 0}
    labels = [0] + [label_of_name.setdefault(name, len(label_of_name)) for name in _names(statements)]
    first_faces = np.searchsorted(face_lines, statements.line_numbers)
    face_counts = np.diff(first_faces, prepend=0, append=len(face_lines))
    return np.array(labels, np.int32).repeat(face_counts), [name.decode(errors=UNDECODABLE) for name in label_of_name]


def _names(statements: Lines) -> list[bytes]:
    """What follows the keyword on each line."""
    return [b" ".join(line.split()[1:]) for line in statements.data.split(b"\n")[:-1]]
