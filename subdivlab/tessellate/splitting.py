"""Halving edges, in all the triangles that have them (kernels/tessellate/requests.cl and split.cl)."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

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

SPLIT_SIZES = IntEnum("SPLIT_SIZES", {"SPLIT_BLOCK": _BLOCK})

# An edge that is to be split. `middle` gets the owner of the new samples there.
REQUEST = struct("Request", higher_end=np.int32, next=np.int32, middle=np.int32)


def no_requests(mesh: Triangulation) -> dict[str, Any]:
    """The REQUEST_PARAMETERS of a kernel: an empty set."""
    runtime = mesh.shape.runtime
    face_count = mesh.shape.surface.face_count
    heads = runtime.empty(face_count + mesh.sample_count, np.int32)
    fill(runtime, heads, _NONE, None)
    return {"heads": heads, "face_count": face_count, "requests": runtime.empty(3 * len(mesh.triangles), REQUEST)}


class Splitter:
    """Splits the triangles of one triangulation, round after round."""

    def __init__(self, mesh: Triangulation, targets: Targets) -> None:
        self._mesh = mesh
        self._targets = targets
        self._block_faces = mesh.shape.runtime.empty((0, 2), np.int32)
        self._known_blocks = 0

    def split(self, requests: dict[str, Any]) -> cla.Array:
        """Halve the requested edges. This gives a list of the triangles that have changed or are new."""
        mesh = self._mesh
        shape = mesh.shape
        block_splits = self._counted(requests)
        splits, split_triangles = total_of(shape.runtime, block_splits).tolist()
        changed = shape.runtime.empty(splits + split_triangles, np.int32)
        if not splits:
            return changed

        old_triangles = mesh.triangle_count
        old_samples = mesh.sample_count
        self._targets.check_fits(old_triangles + splits)
        mesh.grow(splits, splits)
        shape.run(
            "split",
            "split_triangles",
            len(block_splits) - 1,
            **requests,
            **mesh.arguments,
            triangle_count=old_triangles,
            sample_count=old_samples,
            block_splits=block_splits,
            scale=self._targets.scale,
            triangles=mesh.triangles,
            changed=changed,
        )
        owners = mesh.samples["owners"]
        shape.run("split", "find_owners", splits, first=old_samples, requests=requests["requests"], owners=owners)
        mesh.evaluate(old_samples)
        return changed

    def _counted(self, requests: dict[str, Any]) -> cla.Array:
        """For each block of triangles, how many edges and triangles are split before it."""
        mesh = self._mesh
        runtime = mesh.shape.runtime
        block_count = divided_up(mesh.triangle_count, _BLOCK)
        if block_count > len(self._block_faces):
            self._block_faces = runtime.empty((divided_up(len(mesh.triangles), _BLOCK), 2), np.int32)
            self._known_blocks = 0
        block_splits = runtime.empty((block_count + 1, 2), np.int32)
        mesh.shape.run(
            "split",
            "count_splits",
            block_count,
            **requests,
            triangle_count=mesh.triangle_count,
            triangles=mesh.triangles,
            faces=mesh.samples["faces"],
            owners=mesh.samples["owners"],
            known_blocks=self._known_blocks,
            block_faces=self._block_faces,
            block_splits=block_splits,
        )
        self._known_blocks = mesh.triangle_count // _BLOCK
        scan(runtime, block_splits)
        return block_splits
