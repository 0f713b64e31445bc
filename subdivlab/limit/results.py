"""The results of evaluating a limit surface: which of them a call asks for, and the `Samples` that hold them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from subdivlab.checks import whole_number
from subdivlab.compute.call import AnyArray
from subdivlab.compute.selection import on_host
from subdivlab.limit.launch import CURVATURES, DERIVATIVES
from subdivlab.tensors import untraced_methods

# The names of the results to compute, each with the caller's array for it, or None for a new one.
Wanted: TypeAlias = Mapping[str, AnyArray | None]

# Computes normals or curvatures by name when they are first read, from data that nobody can change meanwhile.
Deferred: TypeAlias = Callable[[Iterable[str]], dict[str, AnyArray]]

POINT_RESULTS = (*DERIVATIVES, "normals", *CURVATURES)  # an attribute has only the DERIVATIVES

_NAMES_UP_TO_ORDER = (("points",), ("points", "du", "dv"), DERIVATIVES)


def _result(name: str, doc: str) -> Any:
    return property(lambda self: self._get(name), doc=doc)


@untraced_methods
class Samples:
    """Results at samples. Derivatives that were not asked for are None.

    Normals need `derivatives` of 1 or more and curvatures 2. They are computed when first read.
    As the `out` of a later call, it is what that call returns, and then shows only that call's results.
    """

    def __init__(self, arrays: dict[str, AnyArray], deferred: Deferred | None = None) -> None:
        self.arrays = arrays
        """What was asked for, by name."""
        self._deferred = deferred
        self._derived: dict[str, AnyArray] = {}  # what `deferred` has computed so far

    points = _result("points", "(..., width)")
    du = _result("du", "The derivative along u.")
    dv = _result("dv", "The derivative along v.")
    duu = _result("duu", "The second derivative along u.")
    duv = _result("duv", "The mixed derivative.")
    dvv = _result("dvv", "The second derivative along v.")
    normals = _result("normals", "(..., 3) unit vectors along du × dv.")
    mean_curvature = _result("mean_curvature", "1 / r on a sphere whose normals point outward.")
    gaussian_curvature = _result("gaussian_curvature", "The product of the principal curvatures.")
    principal_curvatures = _result("principal_curvatures", "(..., 2), the larger first.")

    def _get(self, name: str) -> AnyArray | None:
        if name in self.arrays:
            return self.arrays[name]
        if name not in self._derived and self._deferred is not None:
            if name == "normals":
                self._derived |= self._deferred(["normals"])
            elif name in CURVATURES and "duu" in self.arrays:
                self._derived |= self._deferred(CURVATURES)  # all three cost about as much as one
        return self._derived.get(name)

    def __getstate__(self) -> dict[str, Any]:
        # The surface is not pickled along, so all that was deferred is computed now.
        for name in "normals", *CURVATURES:
            self._get(name)
        return {"arrays": _all_on_host(self.arrays), "_derived": _all_on_host(self._derived), "_deferred": None}

    def __repr__(self) -> str:
        shapes = ", ".join(f"{name} {np.shape(array)}" for name, array in self.arrays.items())
        return f"<Samples: {shapes}>"


def returned(samples: Samples, out: Any) -> Samples:
    """What a call returns: `samples`, or `out` if that is earlier `Samples`.

    The call has overwritten the arrays of `out`, so the normals that it kept are stale. It takes on all of `samples`.
    """
    if not isinstance(out, Samples):
        return samples
    vars(out).update(vars(samples))
    return out


def derivative_names(order: Any) -> tuple[str, ...]:
    """The names of the point and of its derivatives up to an order."""
    return _NAMES_UP_TO_ORDER[whole_number(order, "derivatives", most=2, error=ValueError)]


def order_of(name: str) -> int:
    """The order of the derivatives that one of the `POINT_RESULTS` needs."""
    if name == "points":
        return 0
    return 1 if name in ("du", "dv", "normals") else 2


def times_by_u_and_v(name: str) -> tuple[int, int]:
    """How often "points", or a derivative such as "duuv", is differentiated by u and by v."""
    return name.count("u"), name.count("v")


def asked_for(derivatives: Any, only: Iterable[str] | None) -> Iterable[str]:
    """The results that the arguments of `LimitSurface.evaluate` name."""
    if only is None:
        return derivative_names(derivatives)
    return [only] if isinstance(only, str) else only


def wanted_results(names: Iterable[str], out: Any, allowed: Collection[str]) -> dict[str, AnyArray | None]:
    """Each of `names` with the caller's array for it, or None. A dictionary in `out` may name further results.

    `out` is earlier `Samples`, a dictionary by name, a sequence in the order of `names`, or one array for the first.
    """
    wanted: dict[str, AnyArray | None] = dict.fromkeys(names)
    if isinstance(out, Samples):
        # A single value is no array, so it has no memory to reuse.
        wanted |= {name: array for name, array in out.arrays.items() if name in wanted and np.shape(array)}
    elif isinstance(out, Mapping):
        wanted |= out
    elif out is not None:
        arrays = out if isinstance(out, tuple | list) else [out]
        if len(arrays) > len(wanted):
            raise ValueError(f"out has {len(arrays)} arrays, but the results are only {', '.join(wanted)}.")
        wanted |= zip(list(wanted), arrays, strict=False)
    for name in wanted:
        if name not in allowed:
            raise ValueError(f"{name!r} is not among the results here, which are {', '.join(allowed)}.")
    return wanted


def _all_on_host(arrays: dict[str, AnyArray]) -> dict[str, AnyArray]:
    return {name: on_host(array) for name, array in arrays.items()}
