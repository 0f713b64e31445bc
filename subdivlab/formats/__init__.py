"""Reading and writing OBJ, PLY, OFF, STL, USD and glTF. docs/formats.md says what each holds.

    load:  file -> Source -> a format's `read` -> Contents -> Mesh
    save:  Mesh -> a format's `write` -> chunks of bytes -> file

`files` chooses among the formats: `obj`, `ply`, `off`, `stl`, `usd` and `gltf`. The other modules are what they share.
Whatever a format has no place for goes into the `record`.
"""

from subdivlab.formats.files import load, load_frames, load_points, save

__all__ = ["load", "load_frames", "load_points", "save"]
