"""What evaluating a limit surface returns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from subdivlab.compute.call import AnyArray
from subdivlab.compute.selection import on_host
from subdivlab.limit.launch import CURVATURES, DERIVATIVES
from subdivlab.untraced import untraced_methods

# Computes the normals or curvatures of some names, from data that nobody can change.
Later: TypeAlias = Callable[[Iterable[str]], dict[str, AnyArray]]

_BY_ORDER = {0: DERIVATIVES[:1], 1: DERIVATIVES[:3], 2: DERIVATIVES}


def _output(name: str, doc: str) -> Any:
    return property(lambda self: self._get(name), doc=doc)


@untraced_methods
class Samples:
    """Results at samples. Derivatives that were not asked for are None.

    Normals need `derivatives` of 1 or more and curvatures 2. They are computed when first read.
    As the `out` of a later call, it is what that call returns, and then shows only that call's results.
    """

    def __init__(self, arrays: dict[str, AnyArray], later: Later | None = None) -> None:
        self.arrays = arrays
        """What was asked for, by name."""
        self._later = later
        self._derived: dict[str, AnyArray] = {}

    points = _output("points", "(..., width)")
    du = _output("du", "The derivative along u.")
    dv = _output("dv", "The derivative along v.")
    duu = _output("duu", "The second derivative along u.")
    duv = _output("duv", "The mixed derivative.")
    dvv = _output("dvv", "The second derivative along v.")
    normals = _output("normals", "(..., 3) unit vectors along du × dv.")
    mean_curvature = _output("mean_curvature", "1 / r on a sphere whose normals point outward.")
    gaussian_curvature = _output("gaussian_curvature", "The product of the principal curvatures.")
    principal_curvatures = _output("principal_curvatures", "(..., 2), the larger first.")

    def _get(self, name: str) -> AnyArray | None:
        missing = name not in self.arrays and name not in self._derived
        if missing and self._later and (name == "normals" or (name in CURVATURES and "duu" in self.arrays)):
            self._derived |= self._later(CURVATURES if name in CURVATURES else [name])
        return self.arrays.get(name, self._derived.get(name))

    def __getstate__(self) -> dict[str, Any]:
        for name in "normals", CURVATURES[0]:  # since the surface does not go along
            self._get(name)
        fields = {
            field: {name: on_host(array) for name, array in vars(self)[field].items()}
            for field in ("arrays", "_derived")
        }
        return fields | {"_later": None}

    def __repr__(self) -> str:
        return f"<Samples: {', '.join(f'{name} {np.shape(array)}' for name, array in self.arrays.items())}>"


def returned(samples: Samples, out: Any) -> Samples:
    """`samples`, or else `out` if that is earlier `Samples`. It shares their arrays, so it takes over all the rest."""
    if not isinstance(out, Samples):
        return samples
    vars(out).update(vars(samples))
    return out


def derivative_names(order: Any) -> tuple[str, ...]:
    """The point and its derivatives up to an order."""
    if isinstance(order, bool) or order not in (0, 1, 2):
        raise ValueError(f"derivatives must be 0, 1 or 2, not {order!r}.")
    return _BY_ORDER[order]


def asked_for(derivatives: Any, only: Iterable[str] | None) -> Iterable[str]:
    """The results that `evaluate`'s arguments name."""
    if only is None:
        return derivative_names(derivatives)
    return [only] if isinstance(only, str) else only


def wanted_outputs(names: Iterable[str], out: Any, allowed: Iterable[str]) -> dict[str, AnyArray | None]:
    """Each output with the caller's array for it, or None.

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
    if unknown := [name for name in wanted if name not in allowed]:
        raise ValueError(f"{unknown[0]!r} is not among the results here, which are {', '.join(allowed)}.")
    return wanted
