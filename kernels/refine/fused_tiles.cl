// Many steps in one launch, in local memory. Only the last level is written.
//
// A work-group makes one *tile* of a patch, TILE cells a side. At each level it holds the cells above that tile, with
// a rim of one more point. The regular masks give all of the next level, except for what is mended after them:
//
//        . + . . . . + .
//        + v = = = = v +      v, +  depend on all the faces at a vertex, so they come from fused_rings.cl
//        . = . . . . = .      =     take the crease rule where the cage's edge is sharp
//
// A pinwheel's patch has such a vertex at corners 0 and 2. Its corners 1 and 3 are ordinary points of an edge.
// One work-item slides a window (masks.cl) up one new column, so that neighbours write neighbouring numbers.
//
// Constants: those of the files above, with one number for each work-item; TILE; MOST_LEVELS.

#include "refine/fused.cl"

#define TILE_ITEMS (TILE * WIDTH)  // the size of the work-group
#define PITCH ((TILE / 2 + 3) * SPREAD)
#define CORNER_POINTS (PINWHEEL ? 6 : 3 * SIDES)

typedef struct {
    int n, size;  // cells along the whole patch, and along the part held
    int2 origin;
    local value *points;
} Tile;

// Runs a statement for this work-item's part of one of `count` items. A work-group has room for TILE of them.
#define ONE_ITEM(item, part, count)                                                                   \
    for (uint item = (uint)get_local_id(0) / SPREAD, part = (uint)get_local_id(0) % SPREAD, once_ = 1; \
         once_ && item < (count); once_ = 0)

INLINE local value *held(Tile tile, int2 at, int part) {
    return tile.points + (at.y - tile.origin.y + 2) * PITCH + (at.x - tile.origin.x + 1) * SPREAD + part;
}

INLINE bool holds(Tile tile, int2 at) {
    uint2 within = as_uint2(at - tile.origin + 1);
    return max(within.x, within.y) < tile.size + 3;
}

INLINE int2 corner_place(int k) {
    return SIDES == 4 ? (int2)((k + 1) >> 1 & 1, k >> 1 & 1) : (int2)(k == 1 || k == 4, k == 2);
}

INLINE int half_edge(StepContext context, int patch, int k) {
    return PINWHEEL ? (k ? previous(context.cage, patch) : patch) : patch * SIDES + k;
}

// A window that slides up one new column. Its lines are old columns, which swaps `on_edge` and `across`.
// The masks of quads are a curve's along x and then along y, so there the line b has the first half done.
typedef struct {
    local const value *left, *middle, *right;
    bool odd;
    Window w;
} Slider;

INLINE void slide(Slider *s) {
    SLIDE(s->w), s->w.a2 = *s->left, s->w.b2 = *s->middle, s->w.c2 = *s->right;
    s->left += PITCH, s->middle += PITCH, s->right += PITCH;
    if (SIDES == 4) s->w.b2 = on_curve(s->w.a2, s->w.b2, s->w.c2, s->odd);
}

// After one more slide it gives the pair of new points that `at` is in. A point of no weight is not read.
INLINE Slider slider_at(Tile old, int2 at, int part) {
    local const value *below = held(old, at >> 1, part) - PITCH;
    bool odd = at.x & 1;
    Slider s = {below - (odd ? 0 : SPREAD), below, below + SPREAD, odd};
    slide(&s), slide(&s);
    return s;
}

INLINE value on_even_row(Slider s) {
    if (SIDES == 4) return spline(s.w.b0, s.w.b1, s.w.b2);
    return s.odd ? across(s.w) : on_vertex(s.w);
}

INLINE value on_odd_row(Slider s) {
    return SIDES == 4 ? midpoint(s.w.b1, s.w.b2) : s.odd ? in_cell(s.w) : on_edge(s.w);
}

// The regular masks, for all of `new`.
INLINE void filter(Tile old, Tile new) {
    ONE_ITEM(column, part, new.size + 3) {
        int2 at = (int2)(new.origin.x - 1 + column, (new.origin.y - 1) & -2);
        int top = min(new.origin.y + new.size, SIDES == 3 ? new.n - at.x : INT_MAX) + 1;
        Slider s = slider_at(old, at, part);
        local value *place = held(new, at, part);
#pragma unroll 1
        for (int y = at.y; y <= top; y += 2, place += 2 * PITCH)
            slide(&s), place[0] = on_even_row(s), place[PITCH] = on_odd_row(s);
    }
}

// The regular masks, for the patch's own points in the last level's tile.
INLINE void write_tile(StepContext context, int patch, Tile old, int2 origin) {
    int n = context.new.cells, skipped = origin.x == 0;
    ONE_ITEM(column, part, TILE - skipped) {
        int2 at = origin + (int2)(column + skipped, 0);
        Slider s = slider_at(old, at, part);
        int stride = (INSIDE(context.new, 0, at.y + 1) - INSIDE(context.new, 0, at.y)) * WIDTH, rows = n - at.x - at.y;
        int first = patch_start(context.new, patch) + INSIDE(context.new, at.x, at.y);
        global real *place = context.target + (ptrdiff_t)first * WIDTH + part;
#define PUT(y, point)                                                     \
    if (((y) || at.y) && (SIDES == 4 || (y) < rows)) WRITE(place, point); \
    place += stride - (SIDES == 3) * (y) * WIDTH;
#pragma unroll
        for (int y = 0; y < TILE; y += 2) {
            if (SIDES == 3 && y % 8 == 0 && y >= rows) break;
            slide(&s);
            PUT(y, on_even_row(s)) PUT(y + 1, on_odd_row(s))
        }
        if (PINWHEEL && at.y + TILE == n) slide(&s), WRITE(place, on_even_row(s));
    }
}

// The new point `at`, on a side that runs along `way`.
INLINE value on_side(Tile old, int2 at, int2 way, real share, int part) {
    Slider s = slider_at(old, at, part);
    slide(&s);
    value smooth = at.y & 1 ? on_odd_row(s) : on_even_row(s);
    if (share == 0) return smooth;
    bool between = (at.x | at.y) & 1;
    int2 reach = way * (2 - between);
    value before = *held(old, (at - reach) >> 1, part), after = *held(old, (at + reach) >> 1, part);
    return creased(smooth, between ? midpoint(before, after) : spline(before, *held(old, at >> 1, part), after), share);
}

// The points of the patch's side k, into `new` or, at the last level, into the target.
INLINE void refine_side(StepContext context, int patch, int k, bool sharp, Tile old, Tile new, bool last) {
    int2 way = corner_place(k + 1) - corner_place(k), start = corner_place(k) * context.new.n;
    int side = side_of(context.cage, half_edge(context, patch, k));
    int low = (way.x ? new.origin.x : new.origin.y) + (last ? !k : -1);
    ONE_ITEM(item, part, last ? TILE : new.size + 3) {
        int t = (low + (int)item - (way.x ? start.x : start.y)) * (way.x ? way.x : way.y);
        int2 at = start + t * way;
        if (t <= 0 || t >= context.new.n || !(last || holds(new, at))) continue;
        value point = on_side(old, at, way, sharp ? crease_share(context, side, t) : 0, part);
        if (last) store(context.target + part, along(context.new, side, t), point);
        else *held(new, at, part) = point;
    }
}

// Fetch what fused_rings.cl has left for this patch, all at once: three points for each of its vertices at each level.
INLINE void fetch_corners(FusedSizes fused, int patch, global const real *spare, local value *corners) {
    Rings rings = rings_in(fused, spare);
#pragma unroll 1
    for (uint i = get_local_id(0); i < CORNER_POINTS * fused.levels * SPREAD; i += TILE_ITEMS) {
        uint level = i / SPREAD / CORNER_POINTS, within = i / SPREAD % CORNER_POINTS, corner = within / 3;
        int slot = PINWHEEL && corner ? fused.corners + patch : rings.slots[PINWHEEL ? patch : patch * SIDES + corner];
        corners[i] = ring_point(rings, level, within % 3, slot)[i % SPREAD];
    }
}

// Those of one level go at the vertices, and across the two sides that meet there.
INLINE void place_corners(Tile tile, local const value *corners) {
    ONE_ITEM(item, part, CORNER_POINTS) {
        int k = item / 3 << PINWHEEL, which = item % 3;
        int2 here = corner_place(k), out = corner_place(k + 1) - here, in = corner_place(k + SIDES - 1) - here;
        int2 at = here * tile.n + (which == 1 ? (SIDES == 3) * out - in : which == 2 ? (SIDES == 3) * in - out : 0);
        bool twice = SIDES == 3 && tile.n == 1 && which == 2;  // both ends of the side have that point
        if (holds(tile, at) && !twice) *held(tile, at, part) = corners[item * SPREAD + part];
    }
}

// A pinwheel's first level takes the points around its corners 1 and 3 from the source.
INLINE void place_middles(StepContext context, int patch, Tile tile) {
    ONE_ITEM(item, part, 8) {
        int left = item >> 2, far = item & 1, outside = item >> 1 & 1, h = half_edge(context, patch, left);
        int side = side_of(context.cage, h);
        int4 record = edge_record(context.cage, side >> 1);
        int point = far ? origin(context.cage, side ^ !left) : along(context.old, side, 1);
        if (outside && record.s2 >= 0)
            point = point_of(beside(context.cage, context.old, record.s2 + record.s3 - h), left ? 1 + far : 1 - far);
        int2 at = (int2)(1 + far, -outside);
        *held(tile, left ? at.yx : at, part) = load(context.source + part, point);
    }
}

// A vertex that no face uses has no ring.
INLINE void keep_unused(StepContext context) {
    for (size_t i = get_global_id(0); i < (size_t)context.cage.size.vertices * SPREAD; i += get_global_size(0)) {
        int3 record = vertex_record(context, i / SPREAD);
        if (record.s0 == record.s2) context.target[i] = context.source[i];
    }
}

// Bit k if the patch's side k has any sharpness, and bit 4 + k if this patch is the one to write it.
INLINE int side_flags(StepContext context, int patch, int k) {
    int h = half_edge(context, patch, k), edge = side_of(context.cage, h) >> 1, owner = edge_record(context.cage, edge).s2;
    bool sharp = owner < 0 || semi_sharp_weights(context, edge);
    return PINWHEEL && k % 3 ? 0 : (sharp | (owner < 0 || owner == h) << 4) << k;
}

// Bit k if a tile touches the patch's side k.
INLINE int sides_touched(int2 origin, int n) {
    int far = SIDES == 3 ? origin.x + origin.y + TILE == n : (origin.x + TILE == n) | (origin.y + TILE == n) << 1;
    return (origin.y == 0) | far << 1 | (origin.x == 0) << (SIDES - 1);
}

KERNEL refine_tiles(FUSED_PARAMETERS, global const real *restrict source, long source_start, global real *restrict target,
                  long target_start, global const real *restrict spare) {
    local value larger[(TILE / 2 + 4) * PITCH], smaller[(TILE / 4 + 4) * PITCH];  // each with a row to spare
    local value corners[CORNER_POINTS * MOST_LEVELS * SPREAD];
    local int flags[4];
    StepContext context = FUSED_CONTEXT;
    int n = context.new.cells, bits = fused.levels - log_2(TILE), patch = get_group_id(0) >> 2 * bits;
    int2 origin = ((int2)(get_group_id(0), get_group_id(0) >> bits) & ((1 << bits) - 1)) * TILE;
    if (fused.has_unused) keep_unused(context);
    if (SIDES == 3 && origin.x + origin.y >= n) return;

    Tile old, new = {1, 1, 0, fused.levels & 1 ? larger : smaller};
    int own = TILE_ITEMS - 1 - get_local_id(0);
    if (own < 4) flags[own] = own < SIDES ? side_flags(at_level(context, levels, 0), patch, own) : 0;
    fetch_corners(fused, patch, spare, corners);
    if (PINWHEEL) place_middles(context, patch, new);
    barrier(CLK_LOCAL_MEM_FENCE);
    int all = flags[0] | flags[1] | flags[2] | flags[3], sharp = all & 15, owned = all >> 4 & sides_touched(origin, n);
    for (int level = 0;; ++level) {
        place_corners(new, corners + level * CORNER_POINTS * SPREAD);
        barrier(CLK_LOCAL_MEM_FENCE);
        int left = fused.levels - 1 - level;
        old = new, new.n *= 2, new.size = max(TILE >> left, 1), new.origin = origin >> left;
        new.points = left & 1 ? larger : smaller;
        if (!left) break;
        filter(old, new);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
        for (int k = 0; sharp >> k; ++k)
            if (sharp >> k & 1) refine_side(at_level(context, levels, level), patch, k, true, old, new, false);
    }
    StepContext last = at_level(context, levels, fused.levels - 1);
    write_tile(context, patch, old, origin);
#pragma unroll 1
    for (int k = 0; owned >> k; ++k)
        if (owned >> k & 1) refine_side(last, patch, k, sharp >> k & 1, old, new, true);
}
