"""The part of a limit surface that does not depend on where the cage's points are."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import device as choose_device
from subdivlab.limit.inspection import Patches, patches_of
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.bilinear import is_bilinear_on_quads, without_edges
from subdivlab.limit.table.cache import kept_table
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.attributes import FaceVarying, PerFace, Varying
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.ptex import Ptex


class LimitTopology:
    """A cage's Ptex faces and patch tables on one device, shared by all the surfaces that `replace(points=)` makes.

    Later packages keep what they derive from it with `memoized`.
    """

    def __init__(self, cage: Mesh, device: Device | None) -> None:
        self.cage = cage  # for its faces, tags, edits and attributes. Its points may be those of another surface
        self.ptex = Ptex(layout_of(cage))
        self._device = device

    def __reduce__(self) -> tuple[Any, ...]:
        return LimitTopology, (self.cage, None)

    @cached_property
    def device(self) -> Device:
        """Where the tables are. After a pickle it is that process's default, chosen on first use."""
        return choose_device(self._device)

    @property
    def runtime(self) -> Runtime:
        return runtime_of(self.device)

    @cached_property
    def patches(self) -> Patches:
        """The points' patch table, as users see it."""
        return patches_of(self.table(None))

    def with_attributes(self, changes: Mapping[str, Any]) -> LimitTopology:
        """That of the cage with some attributes changed or added. Bare values keep an attribute's kind and seams."""
        attributes = dict(self.cage.attributes)
        for name, given in changes.items():
            old = attributes.get(name)
            if isinstance(given, Varying | PerFace | FaceVarying) or old is None or isinstance(old, np.ndarray):
                attributes[name] = given
            else:
                attributes[name] = old.replace(values=given) if isinstance(old, FaceVarying) else type(old)(given)
        return LimitTopology(self.cage.replace(attributes=attributes), self.device)

    @memoized
    def table(self, attribute: str | None) -> PatchTable:
        """The patch table of the points, or of an attribute."""
        layout = layout_of(self.cage)
        needs_no_edges = attribute is None and not self.cage.edits and is_bilinear_on_quads(layout)
        channel = without_edges(layout) if needs_no_edges else channel_of(self.cage, attribute)
        located = hierarchy_of(self.cage).located
        return kept_table(self.runtime, self.ptex, channel, located, self.cage.value_edits(attribute))

    def polynomials(self, values: AnyArray, attribute: str | None = None) -> Polynomials:
        """The patches that (..., vertices, width) `values` give in place of the points or of an attribute."""
        table = self.table(attribute)
        dtype = self.device.real(values.dtype)
        with Call(self.runtime, on_device=True) as call:
            rows = call.input(values, dtype, strided=True)
            polynomials = Polynomials(table, rows, dtype, self.cage.value_edits(attribute))
            call.results()
        return polynomials

    @memoized
    def attribute_polynomials(self, attribute: str) -> Polynomials:
        """The patches of one of the cage's own attributes."""
        self.table(attribute)  # which refuses an unknown name
        return self.polynomials(as_table(self.cage.values(attribute)), attribute)


def as_table(values: NDArray[Any]) -> NDArray[Any]:
    """An attribute's values with all that each vertex has in one row, so that no axis is taken for frames."""
    return values.reshape(len(values), math.prod(values.shape[1:]))
