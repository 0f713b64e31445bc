// Cells: the squares or triangles that halving a domain again and again gives, numbered as the quadtree's are.
//
// Constants: WIDE, the device's widest type.

#include <subdivlab.limit.table.patches:PATCH_PARAM>

typedef JOINED(WIDE, 2) wide2;
typedef JOINED(WIDE, 3) wide3;

// It covers  origin + size * (s, t)  of its domain. An upside-down triangle has a negative size.
typedef struct {
    wide2 origin;
    WIDE size;
} Cell;

INLINE Cell whole_domain(void) { return (Cell){(wide2)0, 1}; }

// A patch, as a cell of its Ptex face.
INLINE Cell cell_of_patch(PatchParam param) {
    WIDE size = 1 / (WIDE)(1 << param.depth);
    return (Cell){size * (wide2)(param.origin_u, param.origin_v), param.is_upside_down ? -size : size};
}

// The cell that is `depth` steps down. The last `depth` digits of `path`, in base 4, say which child each step takes.
INLINE Cell descendant(Cell cell, int sides, int depth, uint path) {
    wide2 origin = cell.origin;
    WIDE size = cell.size;
    for (int digit = depth - 1; digit >= 0; --digit) {
        int child = path >> 2 * digit & 3;
        bool is_middle = sides == 3 && child == 3;
        bool is_right = child == 1 || is_middle || (sides == 4 && child == 2);
        size /= 2;
        origin += size * (wide2)(is_right ? 1 : 0, child >= 2 ? 1 : 0);
        if (is_middle) size = -size;
    }
    return (Cell){origin, size};
}
