"""Checking the faces, edges and numbers that operations are given."""

from typing import Any

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Mask, checked_indices, finite, host_array, marked
from subdivlab.mesh.topology import Topology


def chosen(given: Any, count: int, name: str, element: str) -> Mask:
    """Which of `count` things, each called an `element`, are given by number or by a mask."""
    array = host_array(list(given) if isinstance(given, set | frozenset) else given, name)
    if array.dtype != bool:
        return marked(checked_indices(array, count, name, element), count)
    if array.shape != (count,):
        raise MeshError(f"A mask of {name} needs one entry for each {element}: ({count},), not {array.shape}.")
    return array


def checked_side(edge: Any, topology: Topology) -> int:
    """The side (see mesh/topology.py) that runs from the first of an edge's two vertices to the second."""
    pair: Indices = checked_indices(edge, topology.vertex_count, "edge", "vertex")
    if len(pair) != 2:
        raise MeshError(f"An edge is a pair of vertices, such as (0, 1), not {edge!r}.")
    number = int(topology.find_edges(pair[None])[0])
    if number < 0:
        raise MeshError(f"No edge joins the vertices {tuple(pair.tolist())}.")
    along = 2 * number
    return along if topology.origins[along] == pair[0] else along + 1


def checked_number(given: Any, name: str) -> float:
    """One finite number."""
    number = finite(given, name, "number")
    if np.ndim(number):
        raise MeshError(f"{name} must be one number, not an array of shape {number.shape}.")
    return float(number)
