"""The changes that a lab makes to a cage. Each function returns a new cage.

Past level 0 a change is a hierarchical edit. It is merged into the last edit of its kind at that level where it can
be, so that a long drag leaves one edit.
"""

import numpy as np

from subdivlab import Edit, Mesh, SharpnessEdit
from subdivlab.lab.state.selection import Selection
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.edits.kinds import value_rows


def placed(cage: Mesh, vertex: int, position: Reals) -> Mesh:
    """The cage with one of its own vertices at `position`."""
    points = cage.points.copy()
    points[vertex] = position
    return cage.replace(points=points)


def shifted(cage: Mesh, level: int, vertex: int, shift: Reals) -> Mesh:
    """The cage with `shift` added to a vertex of some level past 0."""
    moves = [
        (place, edit)
        for place, edit in enumerate(cage.edits)
        if isinstance(edit, Edit) and edit.level == level and edit.attribute is None
    ]
    edits = list(cage.edits)
    if moves and _adds_whole_vectors(moves[-1][1]):
        place, last = moves[-1]
        vertices, rows = np.unique(np.append(last.vertices, vertex), return_inverse=True)
        shifts = np.zeros((len(vertices), 3))
        np.add.at(shifts, rows, np.vstack([value_rows(last, 3), shift]))
        edits[place] = Edit(level, vertices, shifts)
    else:
        edits.append(Edit(level, [vertex], shift[None]))
    return cage.replace(edits=edits)


def sharpened(cage: Mesh, level: int, selection: Selection, sharpness: float) -> Mesh:
    """The cage with the sharpness of a vertex or an edge of some level set."""
    if level > 0:
        return _with_sharpness_edit(cage, level, selection, sharpness)
    if len(selection) == 1:
        corners = cage.corners | {selection[0]: sharpness}
        return cage.replace(corners={vertex: value for vertex, value in corners.items() if value != 0})
    low, high = sorted(selection)
    creases = cage.creases | {(low, high): sharpness}
    return cage.replace(creases={edge: value for edge, value in creases.items() if value != 0})


def _adds_whole_vectors(edit: Edit) -> bool:
    """Whether an edit adds to all of x, y and z, so that a further shift can be summed into it."""
    return edit.op == "add" and edit.offset == 0 and value_rows(edit, 3).shape[1] == 3


def _with_sharpness_edit(cage: Mesh, level: int, selection: Selection, sharpness: float) -> Mesh:
    earlier = [
        (place, edit)
        for place, edit in enumerate(cage.edits)
        if isinstance(edit, SharpnessEdit) and edit.level == level
    ]
    edits = list(cage.edits)
    creases: dict[tuple[int, int], float] = {}
    corners: dict[int, float] = {}
    if earlier and earlier[-1][1].op == "set":
        place, last = earlier[-1]
        creases.update(last.creases)
        corners.update(last.corners)
        del edits[place]

    if len(selection) == 1:
        corners[selection[0]] = sharpness
    else:
        low, high = sorted(selection)
        creases.pop((high, low), None)
        creases[low, high] = sharpness
    return cage.replace(edits=[*edits, SharpnessEdit(level, creases, corners)])
