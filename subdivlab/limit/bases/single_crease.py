"""Single-crease patches: regular quads that have a straight, semi-sharp crease along one side.

Such a face is a B-spline along the crease, and across it a curve with one sharp point (Nießner, Loop and Greiner 2012).
Say that the crease is wholly sharp for n steps, and has a *last sharpness* of up to 1 at the next. Until then the curve
is that of an infinitely sharp crease. Each step halves the stretch on which it may still differ from that. So however
sharp the crease is, the face is three polynomials, its *bands*:

     y
     1 +---------------+
       |               |        Band 2 is that of an infinitely sharp crease. If n is 0, it is empty.
       |       2       |
     w +---------------+        w = 2**-n
       |       1       |
       +---------------+        Bands 0 and 1 are linear in the last sharpness.
       |       0       |
     0 +===============+ x
"""

import math

import numpy as np

from subdivlab.limit.bases.regular import B_SPLINE, POWERS, SLOTS
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.rules.weights import SPLINE_EDGE_MASK, SPLINE_VERTEX_MASK, semi_sharp_vertex_mask

BANDS = 3


def single_crease_matrices(sharp_steps: int) -> Reals:
    """(2, BANDS, slots, coefficients): each band's matrix is the first, plus the last sharpness times the second."""
    smooth = _cubics_across(sharp_steps, last_sharpness=0)
    sharp = _cubics_across(sharp_steps, last_sharpness=1)
    across = np.array([smooth, sharp - smooth])

    # The tensor product, in which a curve's four points are at -1, 0, 1 and 2.
    i, j = np.transpose(POWERS[4])
    x, y = np.transpose(SLOTS[4])[..., None]
    return B_SPLINE[i, x + 1] * across[:, :, j, y + 1]


def _cubics_across(sharp_steps: int, last_sharpness: float) -> Reals:
    """(BANDS, 4, 4): from the four points of the curve across the crease to the coefficients of each band's cubic."""
    at_crease = np.linalg.matrix_power(_step_across(1)[:4], sharp_steps)
    halved = _step_across(last_sharpness) @ at_crease
    mirrored = np.eye(4)
    mirrored[0] = 2 * mirrored[1] - mirrored[2]
    far_band = _from_on(2.0**-sharp_steps) @ B_SPLINE @ mirrored
    return np.array([B_SPLINE @ halved[:4], B_SPLINE @ halved[1:], far_band])


def _step_across(sharpness: float) -> Reals:
    """(5, 4): one step on four points of a curve that crosses the crease. Before and after, that is at the second."""
    step = np.zeros((5, 4))
    step[0, 0:2] = SPLINE_EDGE_MASK
    step[1, 0:3] = semi_sharp_vertex_mask(sharpness)
    step[2, 1:3] = SPLINE_EDGE_MASK
    step[3, 1:4] = SPLINE_VERTEX_MASK
    step[4, 2:4] = SPLINE_EDGE_MASK
    return step


def _from_on(start: float) -> Reals:
    """(4, 4): from a cubic's coefficients to those of its part from `start` to 1.

    This is the binomial expansion of (start + (1 - start) t)**old in the powers t**new.
    """
    new, old = np.mgrid[:4, :4]
    binomials = np.vectorize(math.comb)(old, new)
    return binomials * start ** (old - new).clip(0) * (1 - start) ** new
