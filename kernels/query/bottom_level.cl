// Storing pieces and boxing their cells, which are the leaves of bottom-level BVHs (query/bottom_level.py).
//
// A regular patch is one piece. An extraordinary patch's pieces are its stored rings, and then its tip, for which
// the tangent plane is stored. The pieces of all patches lie end to end, and so do their cells (query/cells.py).
//
// Constants: REAL, WIDE, GIVEN; QUARTIC; SPLINE_RINGS, WIDTH.

#include "query/surfaces.cl"
#include <subdivlab.query.cells:PATCH_CUT>

#define BOXED_RINGS 3  // of a tip. The rest of it is inside a ball
#define ANCHOR_SAMPLES 16

// One work-item takes one surface. Its anchor is the point nearest to the origin in a box around a few of its control
// points. So it is about as near to the whole surface as that is large, and is 0 for most models.
KERNEL find_anchors(PATCH_PARAMETERS, int surface_count, global wide4 *anchors) {
    int surface = get_global_id(0);
    if (surface >= surface_count) return;
    SurfaceHeader header = headers[surface];
    int samples = min(header.record_count, ANCHOR_SAMPLES);
    wide4 low = (wide4)INFINITY;
    wide4 high = (wide4)-INFINITY;
    for (long k = 0; k < samples; ++k) {
        PatchRecord record = records[header.first_record + k * header.record_count / samples];
        long row = (long)header.first_point + indices[header.first_index + record.first_index];
        wide4 point = (wide4)(vload3(row, control_points), 0);
        low = fmin(low, point);
        high = fmax(high, point);
    }
    wide4 anchor = fmin(fmax((wide4)0, low), high);
    anchors[surface] = is_finite(AS_REAL4(anchor)) ? anchor : (wide4)0;
}

// The patch that a piece belongs to, by binary search.
INLINE int patch_of_piece(int piece, global const PatchCut *cuts, int patch_count) {
    int low = 0;
    int high = patch_count;
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (cuts[middle].first_piece <= piece) low = middle;
        else high = middle;
    }
    return low;
}

// Each ring is half the size of the one before, so its cells are one level coarser.
INLINE int level_in_ring(PatchCut cut, int number) { return max(cut.level - number / PATCHES_PER_RING - 1, 0); }

// A piece's cells follow those of its patch's earlier pieces.
INLINE int first_cell_of(PatchCut cut, int number, int sides) {
    int first = cut.first_cell;
    for (int earlier = 0; earlier < number; ++earlier) {
        int n = cells_along_side(level_in_ring(cut, earlier));
        first += sides == 4 ? n * n : n * (n + 1) / 2;
    }
    return first;
}

// A box around a tip, whose first piece is `id`.
INLINE Box box_of_tip(const BottomLevel *bottom, int surface, int sides, PieceId id, real4 vertex) {
    Box box = empty_box();
    real reach = 0;
    for (int k = 0; k < PATCHES_PER_RING * BOXED_RINGS; ++k) {
        Piece piece;
        work_out(&piece, bottom, surface, id.record, id.number + k);
        box = joined(box, box_of_cell(piece, whole_piece(sides)));
        bool is_in_last_ring = k / PATCHES_PER_RING == BOXED_RINGS - 1;
        if (is_in_last_ring) reach = fmax(reach, reach_of(piece, vertex, sides));
    }
    return joined(box, box_around(vertex, (real4)reach));
}

// Writes all of a piece's cells at a level, row by row, and their boxes.
INLINE void write_cells(Piece piece, PieceId id, int sides, int level, global Cell *cells, global Box *boxes) {
    int written = 0;
    for (int row = 0; row < cells_along_side(level); ++row) {
        for (int column = 0; column < cells_along_side(level); ++column) {
            CellIndex index = {level, column, row};
            if (is_outside(sides, index)) break;
            Cell cell = {.piece = id, .level = level, .column = column, .row = row};
            cells[written] = cell;
            boxes[written] = box_of_cell(piece, square_of(sides, index));
            ++written;
        }
    }
}

// One work-item takes one piece. `cuts` has one more row than there are patches, which says where they end.
KERNEL box_cells(PATCH_PARAMETERS, global const wide4 *anchors, global const PatchCut *cuts, int patch_count,
                 global Piece *pieces, global Cell *cells, global Box *boxes) {
    int stored = get_global_id(0);
    if (stored >= cuts[patch_count].first_piece) return;
    BottomLevel bottom = {PATCH_ARGUMENTS, anchors};
    int patch = patch_of_piece(stored, cuts, patch_count);
    PatchCut cut = cuts[patch];
    int sides = headers[cut.surface].sides;
    PieceId id = {.stored = stored, .record = cut.record, .number = stored - cut.first_piece};
    int first_cell = first_cell_of(cut, id.number, sides);
    Cell tip = {.piece = id, .level = TIP};

    if (cut.record == NO_RECORD) {  // a surface with no faces still needs a leaf, which no query reaches
        cells[first_cell] = tip;
        boxes[first_cell] = empty_box();
        return;
    }

    bool is_extraordinary = param_of(&bottom, cut.surface, cut.record).is_extraordinary;
    bool is_tip = is_extraordinary && stored + 1 == cuts[patch + 1].first_piece;
    Piece piece;
    work_out(&piece, &bottom, cut.surface, cut.record, is_tip ? TANGENT_PLANE : id.number);
    pieces[stored] = piece;
    if (is_tip) {
        cells[first_cell] = tip;
        boxes[first_cell] = box_of_tip(&bottom, cut.surface, sides, id, piece.c[CONSTANT]);
    } else {
        int level = is_extraordinary ? level_in_ring(cut, id.number) : cut.level;
        write_cells(piece, id, sides, level, cells + first_cell, boxes + first_cell);
    }
}
