"""The bounds of limit/bases/tips.py, on far more samples and rings than they were fitted to."""

import numpy as np
import pytest

from subdivlab.limit.bases.powers import extraordinary_matrices
from subdivlab.limit.bases.regular import POWERS
from subdivlab.limit.bases.sectors import (
    CLOSED,
    DART,
    MOST_FACES_IF_CLOSED,
    MOST_FACES_OTHERWISE,
    OPEN,
    PATCHES_PER_RING,
    RING_CHILDREN,
    SPLINE_RINGS,
    Sector,
)
from subdivlab.limit.bases.tips import ERROR_COEFFICIENT
from subdivlab.mesh.ptex import cells
from subdivlab.mesh.rules.creases import CORNER, CREASE, SMOOTH

TIPS = (0, 1, 5, 25)
KINDS = [
    (CLOSED, SMOOTH),
    (CLOSED, CREASE),
    (CLOSED, CORNER),
    (DART, SMOOTH),
    (DART, CORNER),
    (OPEN, CREASE),
    (OPEN, CORNER),
]


def monomials(sides, places):
    return np.prod(places[..., None, :] ** np.array(POWERS[sides]), axis=-1)


def worst_share_of_the_bound(sector, position):
    """Over all tips and control points, the largest error that is found, as a share of the stated one."""
    sides, term_count = sector.sides, len(POWERS[sector.sides])
    matrices = extraordinary_matrices(sector, position)[:, 1:].swapaxes(1, 2)  # offsets are from the first point
    rings = matrices[: PATCHES_PER_RING * SPLINE_RINGS, :term_count].reshape(
        SPLINE_RINGS, PATCHES_PER_RING, term_count, -1
    )
    steps = np.linspace(0, 1, 8)
    in_patch = np.array([(s, t) for s in steps for t in steps if sides == 4 or s + t <= 1 + 1e-9])
    weights = monomials(sides, in_patch) @ rings

    origins, sizes = cells(sides, 1)
    in_ring = origins[RING_CHILDREN, None] + sizes[RING_CHILDREN, None, None] * in_patch
    in_tip = monomials(sides, in_ring * 0.5 ** np.arange(SPLINE_RINGS)[:, None, None, None])
    shares = []
    for tip in TIPS:
        cubic = matrices[tip - SPLINE_RINGS].copy()
        bound = cubic[ERROR_COEFFICIENT].copy()
        cubic[ERROR_COEFFICIENT] = 0
        errors = np.abs(in_tip[: SPLINE_RINGS - tip] @ cubic[:term_count] - weights[tip:]).max(axis=(0, 1, 2))
        shares.append(errors / (bound + 1e-15))  # the weights are rounded
    return np.max(shares)


@pytest.mark.parametrize("sides", [3, 4])
@pytest.mark.parametrize(("shape", "rule"), KINDS)
def test_every_weight_lies_within_the_stated_error_of_its_cubic(sides, shape, rule):
    most = MOST_FACES_IF_CLOSED if shape == CLOSED else MOST_FACES_OTHERWISE
    for faces in (1 if shape == OPEN else 2), 3, 5, 7, most:
        for position in {0} if shape == CLOSED else {0, faces // 2}:
            assert worst_share_of_the_bound(Sector(sides, faces, shape, rule), position) <= 1, (faces, position)
