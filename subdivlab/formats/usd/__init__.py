"""USD, through Pixar's library. A `stage` has mesh `prim`s, whose attributes are `primvars`."""

try:
    import pxr.Usd  # noqa: F401
except ImportError as error:
    raise ImportError("USD files need the package usd-core: pip install usd-core") from error

from subdivlab.formats.usd.stage import read, write

__all__ = ["read", "write"]
