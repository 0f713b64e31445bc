"""Reading and writing OBJ, PLY, OFF, STL and USD. docs/formats.md says what each holds.

    load:  file -> Source -> a format's `read` -> Contents -> Mesh
    save:  Mesh -> a format's `write` -> chunks of bytes -> file

`files` chooses among the formats: `obj`, `ply`, `off`, `stl` and `usd`. The other modules are what those share.
Whatever a format has no place for goes into the `record`.
"""

from subdivlab.formats.files import load, save

__all__ = ["load", "save"]
