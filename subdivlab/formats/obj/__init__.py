"""Wavefront OBJ, with vertex colours, materials and OpenSubdiv's tags."""

from subdivlab.formats.obj.reading import read, read_points
from subdivlab.formats.obj.writing import write

__all__ = ["read", "read_points", "write"]
