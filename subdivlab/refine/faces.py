"""Listing a refined mesh's faces on a device."""

import numpy as np

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.device import Device
from subdivlab.mesh.arrays import Indices, Mask
from subdivlab.mesh.structure import Structure
from subdivlab.refine.tables import tables_of


def list_faces(
    device: Device, structure: Structure, level: int, holes: Mask | None = None, on_device: bool = False
) -> AnyArray:
    """(faces, sides) at `level`, which is 1 or more, without the descendants of the cage's `holes`."""
    if not structure.gridded:
        holes = None if holes is None else holes.repeat(structure.children_per_face(1))
        structure, level = structure.child, level - 1
    shown: Indices | None = None if holes is None else np.flatnonzero(~holes).astype(np.int32)
    sides = structure.rules.face_size
    if not level:
        faces = structure.topology.corners.reshape(-1, sides)[slice(None) if shown is None else shown]
        return device.array(faces) if on_device else faces

    tables = tables_of(device, structure)
    tasks = (structure.topology.face_count if shown is None else len(shown)) * 4 ** (level - 1)
    batch, group = (512, 1) if device.kind == "cpu" else (1, 128)
    kernel = device.program("numbering", "faces", SIDES=sides, BATCH=batch).list_faces
    with Call(device, on_device=on_device) as call:
        target = call.output((4 * tasks, sides), np.dtype(np.int32))
        numbers = map(np.int32, (tables.offsets["sides"], *tables.counts[:2], level))
        chosen = None if shown is None else device.memory.upload(shown)
        kernel.over(-(-tasks // batch), tables.buffer, *numbers, chosen, np.int32(tasks), target.buffer, group=group)
        return call.results()[0]
