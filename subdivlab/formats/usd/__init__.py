"""USD, through Pixar's library.

`reading` opens a stage, `scene` finds where it draws which mesh `prim`, and `writing` makes a stage. A prim has
`primvars` and `materials`. formats/order.py keeps the numbering of a mesh that is saved as several prims.
"""

try:
    import pxr.Usd  # noqa: F401
except ImportError as error:
    raise ImportError("USD files need the package usd-core: pip install usd-core") from error

from subdivlab.formats.usd.reading import read, read_frames, read_points
from subdivlab.formats.usd.writing import write

__all__ = ["read", "read_frames", "read_points", "write"]
