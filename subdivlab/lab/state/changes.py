"""The changes that a lab makes to a cage. Below level 0 they are hierarchical edits, one of each kind a level."""

import numpy as np

from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.edits import Edit, SharpnessEdit
from subdivlab.mesh.mesh import Mesh

Selection = tuple[int, ...]  # nothing, a vertex, or the two vertices of an edge


def placed(cage: Mesh, vertex: int, position: Reals) -> Mesh:
    """With one of its own vertices at `position`."""
    points = cage.points.copy()
    points[vertex] = position
    return cage.replace(points=points)


def shifted(cage: Mesh, level: int, vertex: int, shift: Reals) -> Mesh:
    """With `shift` added to a vertex of some level."""
    edits = list(cage.edits)
    last = next((e for e in edits[::-1] if isinstance(e, Edit) and (e.level, e.attribute) == (level, None)), None)
    if last is None or last.op != "add" or last.offset or last.rows(3).shape[1] != 3:
        return cage.replace(edits=[*edits, Edit(level, [vertex], shift[None])])
    vertices, row = np.unique(np.append(last.vertices, vertex), return_inverse=True)
    values = np.zeros((len(vertices), 3))
    np.add.at(values, row, np.vstack([last.rows(3), shift]))
    edits[len(edits) - 1 - edits[::-1].index(last)] = Edit(level, vertices, values)
    return cage.replace(edits=edits)


def sharpened(cage: Mesh, level: int, selection: Selection, sharpness: float) -> Mesh:
    """With the sharpness of a vertex or an edge of some level set."""
    kind, key = ("corners", selection[0]) if len(selection) == 1 else ("creases", tuple(sorted(selection)))
    if not level:
        tags = getattr(cage, kind) | {key: sharpness}
        return cage.replace(**{kind: {where: value for where, value in tags.items() if value != 0}})
    edits = list(cage.edits)
    last = next((e for e in edits[::-1] if isinstance(e, SharpnessEdit) and e.level == level), None)
    merged: dict[str, dict] = {"creases": {}, "corners": {}}  # type: ignore[type-arg]
    if last and last.op == "set":
        merged = {"creases": dict(last.creases), "corners": dict(last.corners)}
        del edits[len(edits) - 1 - edits[::-1].index(last)]
    merged[kind].pop(key[::-1] if isinstance(key, tuple) else key, None)
    merged[kind][key] = sharpness
    return cage.replace(edits=[*edits, SharpnessEdit(level, merged["creases"], merged["corners"])])


def sharpness_of(mesh: Mesh, selection: Selection) -> float:
    """The sharpness that a vertex or an edge is tagged with."""
    if not selection or not mesh.layout.tagged:
        return 0.0
    structure = mesh.layout.structure
    if len(selection) == 1:
        return float(structure.vertex_tags[selection[0]])
    return float(structure.edge_tags[structure.surface.find_edges(np.array([selection]))[0]])


def exists(mesh: Mesh, selection: Selection) -> bool:
    """Whether a mesh has that vertex or edge."""
    if len(selection) > 2 or not all(0 <= vertex < len(mesh.points) for vertex in selection):
        return False
    return len(selection) < 2 or bool(mesh.layout.structure.surface.find_edges(np.array([selection]))[0] >= 0)
