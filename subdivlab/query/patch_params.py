"""Where each patch lies in its Ptex face, like OpenSubdiv's PatchParam (kernels/query/patch_params.cl).

Evaluation goes from a Ptex face down its quadtree to a patch. A query finds a patch, and needs the way back.
"""

import numpy as np
import pyopencl as cl

from subdivlab.compute.structs import struct
from subdivlab.limit.table.builder import PatchTable

PATCH_PARAM = struct(
    "PatchParam",
    face=np.int32,
    origin_u=np.int32,  # in units of the patch's size, which is 2**-depth
    origin_v=np.int32,
    depth=np.uint8,
    is_upside_down=bool,  # for a triangle whose (s, t) run against its face's (u, v)
    is_extraordinary=bool,
    corner=np.uint8,  # at which an extraordinary patch has its extraordinary vertex
)


def write_patch_params(table: PatchTable, params: cl.Buffer, first_record: int) -> None:
    """Write a PATCH_PARAM for each of a table's records, from row `first_record` of `params` on."""
    runtime = table.runtime
    slot_count = table.entries.size
    parents = runtime.empty(slot_count // 4, np.int32)  # one for each node, which has four slots
    quadtree = {"entries": table.entries.base_data, "slot_count": slot_count, "parents": parents.base_data}
    runtime.kernel("query/patch_params.cl", "find_parents").run(slot_count, **quadtree)
    runtime.kernel("query/patch_params.cl", "find_patch_params").run(
        slot_count,
        **quadtree,
        face_count=table.tree.face_count,
        sides=table.sides,
        regular_count=table.regular_count,
        first_record=first_record,
        params=params,
    )
