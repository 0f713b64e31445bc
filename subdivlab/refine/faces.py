"""Listing a refined mesh's faces on a device (kernels/refine/faces.cl)."""

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.launches import divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import pack
from subdivlab.mesh.arrays import Mask
from subdivlab.mesh.structure import Structure
from subdivlab.refine.tables import CAGE_SIZES, tables_of

_FACES_IN_A_TASK = 4  # the children of one face of the level before


def list_faces(
    runtime: Runtime, structure: Structure, level: int, holes: Mask | None = None, on_device: bool = False
) -> AnyArray:
    """(faces, sides) at `level`, which is 1 or more, without the descendants of the cage's `holes`."""
    sides = structure.rules.face_size
    pinwheel = not structure.gridded
    shown_grids = None
    if holes is not None:
        hidden_grids = holes.repeat(structure.children_per_face(1)) if pinwheel else holes
        shown_grids = np.flatnonzero(~hidden_grids).astype(np.int32)
    if pinwheel and level == 1:  # each grid is one face, which is less than a task
        faces = structure.numbering(1).all_corners().reshape(-1, sides)
        faces = faces if shown_grids is None else faces[shown_grids]
        return runtime.array(faces) if on_device else faces

    tables = tables_of(structure, runtime)
    grid_count = tables.grid_count if shown_grids is None else len(shown_grids)
    tasks = grid_count * tables.cells_at(level) ** 2 // _FACES_IN_A_TASK
    batch = runtime.tuning.faces_batch
    kernel = runtime.kernel(
        "refine/faces.cl",
        "list_faces",
        runtime.tuning.faces_group,
        SIDES=sides,
        PINWHEEL=pinwheel,
        INDEX="int",
        FACES_BATCH=batch,
    )
    with Call(runtime, on_device=on_device) as call:
        target = call.output((_FACES_IN_A_TASK * tasks, sides), np.dtype(np.int32))
        kernel.run(
            divided_up(tasks, batch),
            size=pack(CAGE_SIZES, **tables.sizes),
            tables=tables.buffer,
            depth=level - tables.first_grid_level,
            shown=None if shown_grids is None else runtime.memory.upload(shown_grids),
            tasks=tasks,
            faces=target.buffer,
        )
        return call.results()[0]
