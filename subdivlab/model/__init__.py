"""Operations that make one cage from another. Each returns a new `Mesh`, in which what stays keeps its order.

Creases, corners, holes, attributes and materials are carried along, and so are the edits on faces that stay whole.
`faces` is a face's number, a list of them, or a mask. An `edge` is its two vertices.
"""

from subdivlab.model.joining import join
from subdivlab.model.loops import cut_loop, edge_loop, edge_ring, face_loop
from subdivlab.model.openings import bridge, delete, fill
from subdivlab.model.placing import mirror, transform
from subdivlab.model.regions import extrude, inset

__all__ = [
    "bridge",
    "cut_loop",
    "delete",
    "edge_loop",
    "edge_ring",
    "extrude",
    "face_loop",
    "fill",
    "inset",
    "join",
    "mirror",
    "transform",
]
