"""Gauss's and Lobatto's rules on [0, 1], as a table for kernels/limit/integrals/gauss.cl."""

from __future__ import annotations

from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.polynomial.legendre import Legendre, leggauss

from subdivlab.caching import memoized
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.structs import struct
from subdivlab.mesh.arrays import Reals


class RuleNumber(IntEnum):
    """The table has Lobatto's rule, and then Gauss's rule with n nodes in row n.

    Eight nodes are exact up to degree 15, and so for the volume and its moments under every scheme.
    """

    LOBATTO_RULE = 0
    MOST_NODES = 8


MOST_NODES = int(RuleNumber.MOST_NODES)


@cache
def rule_type(wide: np.dtype[Any]) -> np.dtype[Any]:
    """One row of the table. The weights beyond `count` are zero."""
    return struct("Rule", nodes=(wide, MOST_NODES), weights=(wide, MOST_NODES), count=np.int32)


@memoized
def rules_on(runtime: Runtime, wide: np.dtype[Any]) -> cl.Buffer:
    """The table, on a device."""
    rules = [_lobatto(MOST_NODES), *(leggauss(count) for count in range(1, MOST_NODES + 1))]
    table = np.zeros(len(rules), rule_type(wide))
    for row, (nodes, weights) in zip(table, rules, strict=True):
        row["count"] = len(nodes)
        row["nodes"][: len(nodes)] = (nodes + 1) / 2
        row["weights"][: len(nodes)] = weights / 2
    return runtime.array(table).base_data


def _lobatto(count: int) -> tuple[Reals, Reals]:
    """Nodes and weights on [-1, 1]. The nodes are the two ends, and the extrema of a Legendre polynomial."""
    legendre = Legendre.basis(count - 1)
    nodes = np.r_[-1, legendre.deriv().roots(), 1]
    return nodes, 2 / (count * (count - 1) * legendre(nodes) ** 2)
