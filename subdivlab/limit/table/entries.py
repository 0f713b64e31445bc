"""The quadtree over each Ptex face, which says what patch is where. kernels/limit/quadtree.cl searches it.

The trees of all faces are one array of *slots*. The first slots are the Ptex faces. The four children of a node have
neighbouring slots, in the order of mesh/split.py. Each slot holds an *entry* of 32 bits:

                31                             8 7         3 2      0
               +--------------------------------+-----------+--------+      kind   000  regular patch
    a patch    |             record             |   depth   |  kind  |             001  node
               +--------------------------------+-----------+--------+             010  hole
    a node     |          the slot of its first child       |  kind  |             011  single-crease patch
               +--------------------------------------------+--------+             1cc  extraordinary patch, with
                                                                                        its vertex at corner cc

A search starts from a flat copy of the top few depths, which saves most searches any branch.
"""

from enum import IntEnum


class EntryKind(IntEnum):
    """What fills a cell of the quadtree."""

    REGULAR = 0  # a patch that is one polynomial
    NODE = 1  # four smaller cells
    HOLE = 2  # no surface
    SINGLE_CREASE = 3  # a patch with a semi-sharp crease along one side
    EXTRAORDINARY = 4  # a patch with an extraordinary vertex at one corner. In an entry, that corner is added to this


class EntryBits(IntEnum):
    """Where the fields of an entry are. A mask applies after its shift."""

    ENTRY_KIND_MASK = 0b111
    ENTRY_CORNER_MASK = 0b11
    ENTRY_DEPTH_SHIFT = 3
    ENTRY_DEPTH_MASK = 0b11111
    ENTRY_RECORD_SHIFT = 8
    ENTRY_RECORD_MASK = 2**24 - 1
    ENTRY_CHILD_SHIFT = 3
