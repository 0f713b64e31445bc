"""Reading and writing OBJ, PLY, OFF, STL and USD. docs/formats.md says what each holds."""

from subdivlab.formats.files import load, save

__all__ = ["load", "save"]
