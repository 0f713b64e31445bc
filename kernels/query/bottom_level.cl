// Storing pieces and cutting them into cells, which are the leaves of bottom-level BVHs (query/bottom_level.py).
//
// Each piece has one cell, and a surface has a fixed number more to share among its pieces, by their sizes. So the host
// need not wait to learn how many there are. A piece's cells are a grid in which they come out about square.
//
//     measure_pieces  ->  prefix sum  ->  choose_grids  ->  prefix sum  ->  bound_cells
//
// Constants: REAL, WIDE, GIVEN; QUARTIC.

#include "query/tips.cl"

#define ANCHOR_SAMPLES 16
#define MOST_CELLS_ALONG_SIDE 64
#define ALMOST_ALL 0.999f  // of the spare cells are shared out, so that rounding cannot overdraw them

// One work-item takes one surface. Its anchor is the point nearest to the origin in a box around a few of its control
// points. So it is about as near to the whole surface as that is large, and is 0 for most models.
KERNEL find_anchors(PATCH_PARAMETERS, int surface_count, global wide4 *anchors) {
    int surface = get_global_id(0);
    if (surface >= surface_count) return;
    SurfaceHeader header = headers[surface];
    long record_count = header.regular_count + header.single_crease_count + header.extraordinary_count;
    int samples = min(record_count, (long)ANCHOR_SAMPLES);
    wide4 low = (wide4)INFINITY;
    wide4 high = (wide4)-INFINITY;
    for (int k = 0; k < samples; ++k) {
        int first_index = records[header.first_record + k * record_count / samples].first_index;
        long row = (long)header.first_point + indices[header.first_index + first_index];
        wide4 point = (wide4)(vload3(row, control_points), 0);
        low = fmin(low, point);
        high = fmax(high, point);
    }
    wide4 anchor = fmin(fmax((wide4)0, low), high);
    anchors[surface] = is_finite(AS_REAL4(anchor)) ? anchor : (wide4)0;
}

// The last of the rising `starts` from `low` up to `high` that is at most `place`, by binary search.
INLINE int last_not_after(global const int *starts, int step, int low, int high, int place) {
    while (high - low > 1) {
        int middle = low + (high - low) / 2;
        if (starts[(long)step * middle] <= place) low = middle;
        else high = middle;
    }
    return low;
}

#define SURFACE_HOLDING(place, field) \
    last_not_after(&headers->field, sizeof(SurfaceHeader) / sizeof(int), 0, surface_count, place)

// The far band of a crease that is never wholly sharp has no width.
INLINE bool is_void(const BottomLevel *bottom, int surface, PieceId id) {
    if (id.record == NO_RECORD) return true;
    global const PatchRecord *record = record_of(bottom, surface, id.record);
    return record->param.kind == SINGLE_CREASE && id.number == BANDS - 1 && sharp_steps_of(record) == 0;
}

// ---- Cutting pieces. One work-item takes one piece.

// Its lengths along s and t, roughly.
INLINE real2 lengths_of(Piece piece) {
    Piece p = about(piece, (real2)0.5f);
    real4 along_s = fabs(p.c[S]) + fabs(p.c[SS]);
    real4 along_t = fabs(p.c[T]) + fabs(p.c[TT]);
    return (real2)(along_s.x + along_s.y + along_s.z, along_t.x + along_t.y + along_t.z);
}

// A long piece has a large box, however thin it is. And small pieces tend to be the more curved ones. So the cells are
// shared out by length, and not by area.
INLINE wide size_from(real2 lengths) {
    wide size = (wide)lengths.x + lengths.y;
    return size < INFINITY ? size : 0;
}

// With no `lengths`, this only stores the pieces.
KERNEL measure_pieces(PATCH_PARAMETERS, global const wide4 *anchors, int surface_count, int piece_count,
                      global Piece *pieces, global real2 *lengths, global wide *sizes) {
    int stored = get_global_id(0);
    if (stored >= piece_count) return;
    BottomLevel bottom = {PATCH_ARGUMENTS, anchors};
    int surface = SURFACE_HOLDING(stored, first_piece);
    PieceId id = piece_in_surface(headers[surface], stored);
    real2 own_lengths = 0;
    if (!is_tip(id) && !is_void(&bottom, surface, id)) {
        Piece piece = piece_of(&bottom, surface, id);
        pieces[stored] = piece;
        own_lengths = lengths_of(piece);
    }
    if (!lengths) return;
    lengths[stored] = own_lengths;
    sizes[stored] = size_from(own_lengths);
}

INLINE int cells_in_grid(int2 grid, int sides) {
    return is_triangle(sides) ? grid.x * (grid.x + 1) / 2 : grid.x * grid.y;
}

// The columns and rows of a grid with at most `allowed` cells.
INLINE int2 grid_within(int allowed, real2 lengths, int sides) {
    int2 grid = 1;
    while (true) {
        bool is_wide = lengths.x * grid.y > lengths.y * grid.x;
        int2 finer = grid + (is_triangle(sides) ? (int2)1 : is_wide ? (int2)(1, 0) : (int2)(0, 1));
        if (cells_in_grid(finer, sides) > allowed || max(finer.x, finer.y) > MOST_CELLS_ALONG_SIDE) return grid;
        grid = finer;
    }
}

KERNEL choose_grids(global const SurfaceHeader *headers, int surface_count, int piece_count,
                    global const real2 *lengths, global const wide *size_before, global uchar2 *grids,
                    global int *cell_counts) {
    int stored = get_global_id(0);
    if (stored >= piece_count) return;
    SurfaceHeader header = headers[SURFACE_HOLDING(stored, first_piece)];
    wide whole = size_before[header.first_piece + header.piece_count] - size_before[header.first_piece];
    wide share = size_from(lengths[stored]) / whole;
    int spare = share > 0 && share <= 1 / ALMOST_ALL ? (int)(ALMOST_ALL * share * header.spare_cells) : 0;
    int2 grid = grid_within(1 + spare, lengths[stored], header.sides);
    grids[stored] = convert_uchar2(grid);
    cell_counts[stored] = cells_in_grid(grid, header.sides);
}

// ---- Bounding cells

// The column and row of a grid's cell. Each row of a triangle is one shorter than the one before.
INLINE int2 place_in_grid(int number, int2 grid, int sides) {
    if (!is_triangle(sides)) return (int2)(number % grid.x, number / grid.x);
    int row = 0;
    for (; number >= grid.x - row; ++row) number -= grid.x - row;
    return (int2)(number, row);
}

// One work-item takes one leaf. Those that no piece needs get empty boxes. With no `grids`, each piece is one leaf.
KERNEL bound_cells(PATCH_PARAMETERS, global const wide4 *anchors, global const Piece *pieces, int surface_count,
                   int leaf_count, global const uchar2 *grids, global const int *cells_before, global Cell *cells,
                   global Box *boxes) {
    int leaf = get_global_id(0);
    if (leaf >= leaf_count) return;
    boxes[leaf] = empty_box();
    BottomLevel bottom = {PATCH_ARGUMENTS, anchors, pieces};
    int surface = SURFACE_HOLDING(leaf, first_leaf);
    SurfaceHeader header = headers[surface];

    int stored = leaf;
    int2 grid = 1;
    int2 place = 0;
    if (grids) {
        int end = header.first_piece + header.piece_count;
        int cell = cells_before[header.first_piece] + leaf - header.first_leaf;
        if (cell >= cells_before[end]) return;
        // Each piece has one cell at least, so its number cannot be far behind the cell's.
        int latest = min(header.first_piece + leaf - header.first_leaf, end - 1);
        int earliest = max(header.first_piece, latest - header.spare_cells);
        stored = last_not_after(cells_before, 1, earliest, latest + 1, cell);
        grid = convert_int2(grids[stored]);
        place = place_in_grid(cell - cells_before[stored], grid, header.sides);
    }
    PieceId id = piece_in_surface(header, stored);
    if (is_void(&bottom, surface, id)) return;

    Cell cell = {.piece = id, .grid = convert_uchar4((int4)(place, grid))};
    if (is_tip(id)) {
        TipBounds tip;
        bound_tip(&tip, &bottom, surface, id.record, header.stored_rings);
        boxes[leaf] = tip.box;
        cell.slabs = slabs_of_tip(&tip);
    } else {
        CellRange range = cell_in_grid(place, grid, is_triangle(header.sides));
        Piece p = zoomed(piece_of(&bottom, surface, id), range);
        boxes[leaf] = box_of(p, range.halved);
        if (cells) cell.slabs = slabs_of(p);
    }
    if (cells) cells[leaf] = cell;
}
