"""Wavefront OBJ, with vertex colours and OpenSubdiv's tags."""

from subdivlab.formats.obj.reading import read
from subdivlab.formats.obj.writing import write

__all__ = ["read", "write"]
