"""glTF 2.0, as Khronos specifies it: .glb, or .gltf with its data embedded or in files beside it.

A file is a JSON `document` and buffers of bytes. Its nodes place meshes, and a mesh is a list of *primitives*:
triangles of one material, with one index for all of a corner's attributes. y is up, the unit is the metre, and v runs
down an image.
"""

from subdivlab.formats.gltf.reading import read, read_points
from subdivlab.formats.gltf.writing import write

__all__ = ["read", "read_points", "write"]
