"""PLY's tables in memory, and the names that programs give to their columns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.formats.source import PlaceOfRow
from subdivlab.mesh.arrays import Indices

XYZ_NAMES = ("x", "y", "z")
NORMAL_NAMES = ("nx", "ny", "nz")
RGBA_NAMES = ("red", "green", "blue", "alpha")
ST_NAMES = ("s", "t")
CORNER_LIST = "vertex_indices"
UV_LIST = "texcoord"
TEXTURE_COMMENT = "TextureFile"  # as MeshLab and scanners write it, before the name of an image
TEXTURE_NUMBER = "texnumber"  # of a face, if there are several such comments

# All the spellings that are read.
COLOR_SPELLINGS = (RGBA_NAMES, tuple(f"diffuse_{name}" for name in RGBA_NAMES), ("r", "g", "b", "a"))
UV_SPELLINGS = (ST_NAMES, ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
CORNER_LIST_SPELLINGS = (CORNER_LIST, "vertex_index")


class Property(NamedTuple):
    """What the header says of a column. In each row, a list starts with its size."""

    name: str
    dtype: np.dtype[Any]
    size_dtype: np.dtype[Any] | None = None  # None unless it is a list


class PropertyValues(NamedTuple):
    """One property in all rows. Lists have their `values` end to end."""

    values: NDArray[Any]
    sizes: Indices | None = None  # None unless it is a list


@dataclass
class Element:
    """A table, such as "vertex" or "face"."""

    name: str
    count: int  # of rows
    columns: dict[str, PropertyValues] = field(default_factory=dict)
    declared_float: set[str] = field(default_factory=set)  # columns of text that have more digits than their type
    properties: list[Property] = field(default_factory=list)  # only of an element that is read
    row_place: PlaceOfRow = str  # likewise
