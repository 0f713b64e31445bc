// The fields of a quadtree's entries. limit/table/entries.py has a picture of their bits.

#include <subdivlab.limit.table.entries:EntryBits>
#include <subdivlab.limit.table.entries:EntryKind>

// These are macros, so that they take one entry or a vector of entries.
#define KIND_OF(entry) ((entry) & ENTRY_KIND_MASK)
#define DEPTH_OF(entry) (((entry) >> ENTRY_DEPTH_SHIFT) & ENTRY_DEPTH_MASK)
#define RECORD_OF(entry) (((entry) >> ENTRY_RECORD_SHIFT) & ENTRY_RECORD_MASK)
#define IS_EXTRAORDINARY(entry) (KIND_OF(entry) >= (int)EXTRAORDINARY)
#define CORNER_OF(entry) ((entry) & ENTRY_CORNER_MASK)  // of an extraordinary patch: where its vertex is
#define FIRST_CHILD_OF(entry) ((entry) >> ENTRY_CHILD_SHIFT)  // of a node

INLINE uint node_entry(uint first_child) { return first_child << ENTRY_CHILD_SHIFT | NODE; }

INLINE uint patch_entry(uint record, uint depth, uint kind) {
    return record << ENTRY_RECORD_SHIFT | depth << ENTRY_DEPTH_SHIFT | kind;
}
