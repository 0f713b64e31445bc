"""The part of a limit surface that does not depend on where the cage's points are."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from subdivlab.caching import memoized
from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import device as choose_device
from subdivlab.limit.inspection import Patches, patches_of
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.builder import PatchTable
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.mesh import Mesh, channel_of, hierarchy_of, layout_of
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure


@dataclass(frozen=True)
class _TableRecipe:
    """What a patch table is built from. Data with the same structure and the same edits share one table."""

    structure: Structure
    edits: tuple[Edit, ...]
    channel: Channel = field(compare=False)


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

    @memoized
    def table(self, attribute: str | None) -> PatchTable:
        """The patch table of the points, or of an attribute."""
        channel = channel_of(self.cage, attribute)
        edits = tuple(self.cage.value_edits(attribute))
        return self._built_table(_TableRecipe(channel.structure, edits, channel))

    def polynomials(self, values: AnyArray, attribute: str | None = None, samples: float = math.inf) -> Polynomials:
        """The patches that `values` give in place of the points or of an attribute, for so many `samples`."""
        table = self.table(attribute)
        dtype = self.device.real(values.dtype)
        if values.ndim > 2:
            values = values.reshape(len(values), math.prod(values.shape[1:]))
        with Call(self.runtime, on_device=True) as call:
            rows = call.input(values, dtype, strided=True)
            polynomials = Polynomials(table, rows, dtype, self.cage.value_edits(attribute), samples)
            call.results()
        return polynomials

    @memoized
    def attribute_polynomials(self, attribute: str) -> Polynomials:
        """The patches of one of the cage's own attributes."""
        self.table(attribute)  # which refuses an unknown name
        return self.polynomials(self.cage.values(attribute), attribute)

    @memoized
    def _built_table(self, recipe: _TableRecipe) -> PatchTable:
        return PatchTable(self.runtime, self.ptex, hierarchy_of(self.cage), recipe.channel, recipe.edits)
