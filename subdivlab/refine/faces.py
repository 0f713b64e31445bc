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
    sides, pinwheel = structure.rules.face_size, not structure.gridded
    if pinwheel and holes is not None:
        holes = holes.repeat(structure.children_per_face(1))
    shown: Indices | None = None if holes is None else np.flatnonzero(~holes).astype(np.int32)
    if pinwheel and level == 1:
        faces = structure.numbering(1).all_corners().reshape(-1, 4)[slice(None) if shown is None else shown]
        return device.array(faces) if on_device else faces

    tables, depth = tables_of(device, structure), level - pinwheel
    tasks = (tables.patches if shown is None else len(shown)) * 4 ** (depth - 1)
    batch, group = (512, 1) if device.kind == "cpu" else (1, 128)
    kernel = device.program("numbering", "faces", SIDES=sides, PINWHEEL=pinwheel, BATCH=batch).list_faces
    with Call(device, on_device=on_device) as call:
        target = call.output((4 * tasks, sides), np.dtype(np.int32))
        chosen = None if shown is None else device.memory.upload(shown)
        arguments = tables.header, tables.buffer, np.int32(depth), chosen, np.int32(tasks), target.buffer
        kernel.over(-(-tasks // batch), *arguments, group=group)
        return call.results()[0]
