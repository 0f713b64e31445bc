"""Bounds on the *tips* of an extraordinary patch. Tip r is all that lies within its first r spline rings.

A tip is no polynomial, but each control point's weight over it is close to one. If the weight of the point p[i] is
within e[i] of its polynomial, then along any direction n the tip is within

    the sum of  e[i] * |n . (p[i] - p[0])|

of the patch that those polynomials make. So queries can box a tip almost as tightly as a regular patch.

The errors are sampled and given a margin, not proved. tests/limit/test_tips.py checks them on far more samples.
"""

from functools import cache

import numpy as np

from subdivlab.limit.bases.regular import COEFFICIENTS, POWERS
from subdivlab.limit.bases.sectors import RING_CHILDREN, SPLINE_RINGS
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.ptex import cells

ERROR_COEFFICIENT = COEFFICIENTS - 1  # e[i] takes the place of the last coefficient, which a cubic does not need

_DEGREE = 3
_SAMPLES_ALONG_SIDE = 5  # of each of a ring's patches
_SAMPLED_RINGS = 10  # of a tip. Its further ones are covered by the size of the last of those
_MARGIN = 1.25  # for what lies between the samples


def tip_matrices(sides: int, rings: Reals) -> Reals:
    """(SPLINE_RINGS, coefficients, control points): for each tip, its cubic and its errors.

    `rings` is (SPLINE_RINGS, RING_CHILDREN, coefficients, control points), relative to the vertex.
    """
    in_children, in_tip, fit = _samples(sides)
    values = (in_children @ rings).reshape(SPLINE_RINGS, -1, rings.shape[-1])
    sizes = np.abs(values).max(axis=1)
    from_here_on = np.maximum.accumulate(sizes[::-1])[::-1]

    # Beyond the last ring, all is at the vertex.
    values = np.concatenate([values, np.zeros((_SAMPLED_RINGS, *values.shape[1:]))])
    from_here_on = np.concatenate([from_here_on, np.zeros((_SAMPLED_RINGS, sizes.shape[1]))])
    of_tips = np.concatenate([values[ring : ring + SPLINE_RINGS] for ring in range(_SAMPLED_RINGS)], axis=1)
    matrices = fit @ of_tips
    errors = np.abs(in_tip @ matrices - of_tips).max(axis=1)

    # Further in, the weight and its cubic are both small, so the error is at most the sum of their sizes.
    i, j = np.array(POWERS[sides]).T
    cubic_sizes = 0.5 ** (_SAMPLED_RINGS * (i + j)) @ np.abs(matrices[:, : len(i)])
    matrices[:, ERROR_COEFFICIENT] = _MARGIN * np.maximum(errors, cubic_sizes + from_here_on[_SAMPLED_RINGS:])
    return matrices


@cache
def _samples(sides: int) -> tuple[Reals, Reals, Reals]:
    """The monomials at some samples of a patch; those at the same samples all over a tip; and the fit to the latter."""
    steps = np.linspace(0, 1, _SAMPLES_ALONG_SIDE)
    in_patch = np.array([(s, t) for s in steps for t in steps if sides == 4 or s + t <= 1])
    origins, sizes = cells(sides, 1)
    children = list(RING_CHILDREN)
    in_ring = (origins[children, None] + sizes[children, None, None] * in_patch).reshape(-1, 2)
    in_tip = _monomials(sides, np.concatenate([in_ring / 2**ring for ring in range(_SAMPLED_RINGS)]))
    in_tip[:, [k for k, power in enumerate(POWERS[sides]) if sum(power) > _DEGREE]] = 0
    return _monomials(sides, in_patch), in_tip, np.linalg.pinv(in_tip)


def _monomials(sides: int, places: Reals) -> Reals:
    """(places, coefficients)."""
    monomials = np.zeros((len(places), COEFFICIENTS))
    monomials[:, : len(POWERS[sides])] = np.prod(places[:, None] ** np.array(POWERS[sides]), axis=2)
    return monomials
