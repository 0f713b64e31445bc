"""Halving edges, in all the triangles that have them (kernels/tessellate/requests.cl and split.cl)."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.fill import fill
from subdivlab.compute.launches import divided_up
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import struct
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.triangulation import Triangulation

_NONE = -1
_BLOCK = 16  # the triangles that one work-item looks through

SPLIT_SIZES = IntEnum("SPLIT_SIZES", {"BLOCK": _BLOCK})

# An edge that is to be split. `middle` gets the owner of the new samples there.
REQUEST = struct("Request", higher_end=np.int32, next=np.int32, middle=np.int32)


def no_requests(mesh: Triangulation, triangle_count: int) -> dict[str, cla.Array]:
    """The REQUEST_PARAMETERS of a kernel: an empty set, with room for the edges of so many triangles."""
    runtime = mesh.shape.runtime
    first_requests = runtime.empty(mesh.sample_count + 1, np.int32)
    fill(runtime, first_requests, _NONE, None)
    return {"first_requests": first_requests, "requests": runtime.empty(3 * triangle_count, REQUEST)}


def split(mesh: Triangulation, targets: Targets, requests: dict[str, cla.Array]) -> cla.Array:
    """Halve the requested edges. This gives a list of the triangles that have changed or are new, with -1 in gaps."""
    shape = mesh.shape
    runtime = shape.runtime
    triangle_count = mesh.triangle_count
    sample_count = mesh.sample_count
    block_count = divided_up(triangle_count, _BLOCK)
    block_splits = runtime.empty(block_count + 1, np.int32)
    shared = {"triangle_count": triangle_count, "block_splits": block_splits, **requests}
    shape.run("split", "count_splits", block_count, **shared, triangles=mesh.triangles, owners=mesh.samples["owners"])
    scan(runtime, block_splits)
    splits = int(total_of(runtime, block_splits))

    changed = runtime.empty(2 * splits, np.int32)
    if splits:
        targets.check_fits(triangle_count + splits)
        mesh.grow(splits, splits)
        shape.run(
            "split",
            "split_triangles",
            block_count,
            **shared,
            **mesh.arguments,
            sample_count=sample_count,
            scale=targets.scale,
            triangles=mesh.triangles,
            changed=changed,
        )
        owners = mesh.samples["owners"]
        shape.run("split", "find_owners", splits, first=sample_count, requests=requests["requests"], owners=owners)
        mesh.evaluate(sample_count)
    return changed
