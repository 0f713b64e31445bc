// The fields of a quadtree's entries. limit/table/quadtree.py makes the entries, and has a picture of their bits.
//
// These are macros, so that they take one entry or a vector of entries.

#include <subdivlab.limit.table.quadtree:EntryBits>
#include <subdivlab.limit.table.quadtree:EntryKind>

#define KIND_OF(entry) ((entry) & ENTRY_KIND_MASK)
#define DEPTH_OF(entry) (((entry) >> ENTRY_DEPTH_SHIFT) & ENTRY_DEPTH_MASK)
#define NUMBER_OF(entry) (((entry) >> ENTRY_NUMBER_SHIFT) & ENTRY_NUMBER_MASK)
#define IS_EXTRAORDINARY(entry) (KIND_OF(entry) >= (int)EXTRAORDINARY)
#define CORNER_OF(entry) ((entry) & ENTRY_CORNER_MASK)  // of an extraordinary patch: where its vertex is
