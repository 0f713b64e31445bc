"""Finding the triangles that break a limit (kernels/tessellate/screen.cl and check.cl)."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.call import read
from subdivlab.compute.launches import divided_up
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.triangulation import Triangulation

# The steps along an edge of each lattice of probes. Every suspect gets the first. One that passes, but may hide a
# detail, then gets the first that shows all.
_LATTICES = (4, 8, 12, 16, 24, 32, 48, 64)
_PROBES_PER_DETAIL = 2  # along each texel, or each polynomial piece of an edit
_PROBES_AT_ONCE = 2**21
# Waiting for the number of suspects would leave a GPU idle. So among up to this many triangles, which are less than one
# batch, there is room for the probes of all, and the kernels read the number themselves.
_MOST_UNCOUNTED = 2**16

CHECK_SIZES = IntEnum("CHECK_SIZES", {"PROBES_PER_DETAIL": _PROBES_PER_DETAIL, "MOST_LATTICE_STEPS": _LATTICES[-1]})


class Round(NamedTuple):
    """How the triangles of one round are treated."""

    is_late: bool  # if so, a triangle that fails has its longest edge split too
    mends_flips: bool  # if not, a triangle that is only flipped passes


class Checker:
    """Checks the triangles of one triangulation, round after round. `progress` hears of each batch of them."""

    def __init__(
        self, mesh: Triangulation, targets: Targets, traits: NDArray[Any], progress: Callable[[int], object]
    ) -> None:
        self._mesh = mesh
        self._targets = targets
        self._progress = progress
        self._has_fine_details = _PROBES_PER_DETAIL * traits["details"].max(initial=0) > _LATTICES[0]
        self._criteria = {**targets.arguments, "traits": mesh.shape.upload(traits)}

    def check(self, listed: cla.Array | None, this_round: Round, requests: dict[str, Any]) -> None:
        """Add the edges to split to the `requests`, for the `listed` triangles or for all."""
        mesh = self._mesh
        runtime = mesh.shape.runtime
        counter = None
        if mesh.shape.displacement is not None:  # which screening cannot see
            suspects = runtime.array(np.arange(mesh.triangle_count, dtype=np.int32)) if listed is None else listed
        else:
            suspects = self._screen(listed, this_round.is_late, requests)
            if len(suspects) <= _MOST_UNCOUNTED and not self._has_fine_details:
                counter = requests["tally"]
            else:
                suspects = self._counted(suspects, requests["tally"])

        wanted_steps = self._probe(suspects, counter, _LATTICES[0], this_round, requests)
        if self._has_fine_details:
            lattice_numbers = np.searchsorted(_LATTICES, read(runtime, wanted_steps))
            triangles = read(runtime, suspects)
            for number, steps in enumerate(_LATTICES[1:], start=1):
                self._probe(runtime.array(triangles[lattice_numbers == number]), None, steps, this_round, requests)

    def _screen(self, listed: cla.Array | None, is_late: bool, requests: dict[str, Any]) -> cla.Array:
        """Add the requests of the triangles that plainly fail. This gives a list that starts with those in doubt."""
        mesh = self._mesh
        shape = mesh.shape
        runtime = shape.runtime
        count = mesh.triangle_count if listed is None else len(listed)
        suspects = runtime.empty(count, np.int32)
        shape.run(
            "screen",
            "screen_triangles",
            divided_up(count, shape.lanes),
            **mesh.arguments,
            **self._criteria,
            **requests,
            triangles=mesh.triangles,
            listed=listed,
            listed_count=count,
            is_late=is_late,
            suspects=suspects,
        )
        return suspects

    def _counted(self, screened: cla.Array, counter: cl.Buffer) -> cla.Array:
        """The suspects alone. This waits for the device."""
        runtime = self._mesh.shape.runtime
        count = np.empty(1, np.int32)
        runtime.memory.read(count, counter)
        self._progress(len(screened) - count.item())
        return runtime.wrap(screened.base_data, (count.item(),), screened.dtype)

    def _probe(
        self, suspects: cla.Array, counter: cl.Buffer | None, steps: int, this_round: Round, requests: dict[str, Any]
    ) -> cla.Array:
        """Check triangles on one lattice, and add to `requests`. This gives the steps that each would need.

        If there is a `counter`, it says how many of the `suspects` there really are.
        """
        mesh = self._mesh
        shape = mesh.shape
        empty = shape.runtime.empty
        probes_each = (steps + 1) * (steps + 2) // 2 - 3  # the corners are samples already
        probes_at_once = _PROBES_AT_ONCE if shape.displacement is None else shape.runtime.tuning.displaced_probes
        batch = probes_at_once // probes_each
        wanted_steps = empty(len(suspects), np.int32)
        expected_triangles = float(mesh.triangle_count)
        for first in range(0, len(suspects), batch):
            count = min(batch, len(suspects) - first)
            faces = empty(count * probes_each, np.int32)
            uvs = empty((len(faces), 2), shape.dtype)
            probes = shape.new_surfels(len(faces))
            forecasts = None if shape.displacement is None else empty(count, np.float32)
            shared = {
                "suspects": suspects,
                "counter": counter,
                "first": first,
                "steps": steps,
                "triangles": mesh.triangles,
            }
            corners = {name: mesh.samples[name] for name in ("faces", "uvs", "features")}
            shape.run("check", "place_probes", count, **shared, **corners, probe_faces=faces, probe_uvs=uvs)
            shape.find_surfels(
                faces,
                uvs,
                range(len(faces)),
                probes,
                counter=counter,
                per_count=probes_each,
                needs_displaced_normals=False,
            )
            shape.run(
                "check",
                "check_triangles",
                divided_up(count, shape.lanes),
                **shared,
                **this_round._asdict(),
                **mesh.arguments,
                **self._criteria,
                **requests,
                cells=mesh.cells,
                suspect_count=count,
                probes=probes,
                wanted_steps=wanted_steps,
                forecasts=forecasts,
            )
            if forecasts is not None:
                expected_triangles += read(shape.runtime, forecasts).sum(dtype=np.float64)
                self._targets.check_fits(expected_triangles)
            elif first + count < len(suspects):
                shape.runtime.synchronize()  # so that the progress is true, and Ctrl+C is heard
            self._progress(count)
        return wanted_steps
