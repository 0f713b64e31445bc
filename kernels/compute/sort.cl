// Batcher's bitonic sort (1968), in the form where every comparator puts the smaller element first.
//
// Stage s makes sorted runs of 2^s elements. Its first step mirrors each run, and the others halve the distance:
//
//     0 1 2 3 4 5 6 7      0 1 2 3 4 5 6 7      0 1 2 3 4 5 6 7
//     | | | '-' | | |      '-|-' | '-|-' |      '-' '-' '-' '-'
//     | | '-----' | |        '---'   '---'
//     | '---------' |
//     '-------------'
//
// A row is padded in thought with elements larger than any other. They never move, so any length works.
//
// An element is an unsigned word that orders as its key does. With values it also holds its place in the input, so
// no two are equal and the sort is stable; the last pass fetches each value from that place.
// A pack is LANES neighbouring elements. A work-item holds 2^DEPTH packs, and so takes DEPTH steps for each read and
// write. A work-group holds a tile in local memory: part of a long row, or several short rows.
//
// Constants: KEY_BITS (32, 64), SIGNED, FLOATING, PAIRS, VALUE and VALUE_WIDTH (a value is so many such units),
// LANE_BITS (0, 3), DEPTH, TILE_BITS (of the largest tile), RUN (how often a work-item of a global merge repeats),
// BATCH (elements fetched at once), REACH (the most steps between tiles that a local merge takes).

#include <subdivlab.compute.sort:SORT_SIZES>

#define LANES (1 << LANE_BITS)
#define HELD (1 << DEPTH)
#define TAGGED (PAIRS && KEY_BITS == 64)  // the place does not fit beside the key in one word
#define EACH_HELD(j) _Pragma("unroll") for (int j = 0; j < HELD; ++j)

#if KEY_BITS == 32
typedef uint Key;
#define FRACTION 0x7fffffu
#else
typedef ulong Key;
#define FRACTION 0xffffffffffffful
#endif
#define SIGN ((Key)1 << (KEY_BITS - 1))

#if KEY_BITS == 32 && !PAIRS
#define WORD uint
#else
#define WORD ulong
#endif
#if LANE_BITS
typedef JOINED(WORD, 8) Words;
#else
typedef WORD Words;
#endif

#if TAGGED
typedef struct __attribute__((aligned(2 * sizeof(Words)))) { Words word, tag; } Pack;
#define EACH_FIELD(DO) DO(word); DO(tag)
#define IF_TAGGED(statement) statement
#else
typedef struct { Words word; } Pack;
#define EACH_FIELD(DO) DO(word)
#define IF_TAGGED(statement)
#endif

// ---- Steps in registers

INLINE void exchange(Pack *low, Pack *high) {
    Pack a = *low, b = *high;
#if TAGGED
#define SWAPPED (b.word < a.word | (b.word == a.word & b.tag < a.tag))
#else
#define SWAPPED (b.word < a.word)
#endif
#define ORDER(field) low->field = SWAPPED ? b.field : a.field, high->field = SWAPPED ? a.field : b.field
    EACH_FIELD(ORDER);
    // A GPU has no 64-bit minimum and maximum, and would compare once for each.
    if (!LANE_BITS && sizeof(WORD) == 8) high->word = a.word ^ b.word ^ low->word;
}

#if LANE_BITS
// Lane i of the result is lane i ^ flip of x.
INLINE Words flipped_words(Words x, int flip) {
    if (flip & 1) x = x.s10325476;
    if (flip & 2) x = x.s23016745;
    return flip & 4 ? x.s45670123 : x;
}

INLINE Pack flipped(Pack x, int flip) {
#define FLIP(field) x.field = flipped_words(x.field, flip)
    EACH_FIELD(FLIP);
    return x;
}

// Compares lanes i and i ^ flip in each pack. `top` is the highest bit of `flip`.
INLINE void lane_step(Pack *x, int flip, WORD top) {
    EACH_HELD(j) {
        Pack low = x[j], high = flipped(low, flip);
        exchange(&low, &high);
#define KEEP(field) x[j].field = ((Words)(0, 1, 2, 3, 4, 5, 6, 7) & top) != 0 ? high.field : low.field
        EACH_FIELD(KEEP);
    }
}
#else
#define flipped(x, flip) (x)
#define lane_step(x, flip, top)
#endif

INLINE void mirror_step(Pack *x, int bit) {
    EACH_HELD(j) if (!(j >> bit & 1)) {
        int partner = j ^ ((2 << bit) - 1);
        Pack other = flipped(x[partner], 7);
        exchange(x + j, &other);
        x[partner] = flipped(other, 7);
    }
}

INLINE void halving_step(Pack *x, int bit) {
    EACH_HELD(j) if (!(j >> bit & 1)) exchange(x + j, x + (j | 1 << bit));
}

INLINE void halving_steps(Pack *x, int count) {
#pragma unroll
    for (int bit = DEPTH - 1; bit >= 0; --bit)
        if (bit < count) halving_step(x, bit);
}

// DEPTH steps of a stage, on packs that lie far apart.
INLINE void fused_steps(Pack *x, bool mirrored) {
    if (mirrored) mirror_step(x, DEPTH - 1);
    else halving_step(x, DEPTH - 1);
    halving_steps(x, DEPTH - 1);
}

// The end of a stage, on neighbouring packs: `count` steps between them, then those inside each.
INLINE void last_steps(Pack *x, int count) {
    halving_steps(x, count);
    lane_step(x, 4, 4);
    lane_step(x, 2, 2);
    lane_step(x, 1, 1);
}

// As many of the first `stages` as fit in neighbouring packs.
INLINE void first_stages(Pack *x, int stages) {
    if (stages > 0) { lane_step(x, 1, 1); }
    if (stages > 1) { lane_step(x, 3, 2); lane_step(x, 1, 1); }
    if (stages > 2) { lane_step(x, 7, 4); lane_step(x, 2, 2); lane_step(x, 1, 1); }
#pragma unroll
    for (int bit = 0; bit < DEPTH; ++bit)
        if (bit + LANE_BITS < stages) {
            mirror_step(x, bit);
            last_steps(x, bit);
        }
}

// A work-item's pack j is j << shift after this place. A mirror step's upper half counts backwards.
INLINE uint held_from(uint item, int j, int shift, bool mirrored) {
    uint below = (1u << shift) - 1, first = (item & ~below) << DEPTH | (item & below);
    return mirrored && j >= HELD / 2 ? first ^ below : first;
}

// ---- Steps in local memory

#define SLOT(pack) ((pack) + ((pack) >> DEPTH))  // the gaps spread a work-item's packs over the memory's banks
#define TILE_SLOTS SLOT(1 << (TILE_BITS - LANE_BITS))
#define ELEMENT(field, at) ((local WORD *)&tile[SLOT((at) >> LANE_BITS)].field)[(at) & (LANES - 1)]
#define SHARED(i, count) for (uint i = get_local_id(0); i < (count); i += get_local_size(0))
#define HELD_SLOT(j, shift, mirrored) (SLOT(held_from(item, j, shift, mirrored)) + SLOT((uint)j << (shift)))
#define IN_REGISTERS(shift, mirrored, steps)                      \
    SHARED(item, packs >> DEPTH) {                                \
        Pack x[HELD];                                             \
        EACH_HELD(j) x[j] = tile[HELD_SLOT(j, shift, mirrored)];  \
        steps;                                                    \
        EACH_HELD(j) tile[HELD_SLOT(j, shift, mirrored)] = x[j];  \
    }                                                             \
    barrier(CLK_LOCAL_MEM_FENCE)

// The last `steps` of a stage.
INLINE void merge_tile(local Pack *tile, uint packs, int steps, bool mirrored) {
    for (steps -= LANE_BITS; steps > DEPTH; steps -= DEPTH, mirrored = false) {
        IN_REGISTERS(steps - DEPTH, mirrored, fused_steps(x, mirrored));
    }
    IN_REGISTERS(0, false, last_steps(x, steps));
}

// ---- From keys to words, and back

// Subtracting FRACTION takes NaNs with the sign bit from below -infinity round to the top.
INLINE Key encoded(Key key) {
    return FLOATING ? (key & SIGN ? ~key : key ^ SIGN) - FRACTION : SIGNED ? key ^ SIGN : key;
}

INLINE Key decoded(Key word) {
    if (FLOATING) word += FRACTION;
    return FLOATING ? (word & SIGN ? word ^ SIGN : ~word) : SIGNED ? word ^ SIGN : word;
}

// Zeros tie with each other, and so do NaNs, although their bits differ.
INLINE bool is_zero(Key key) { return FLOATING && !(key & ~SIGN); }
INLINE bool is_nan(Key key) { return FLOATING && (key & ~SIGN) > (~SIGN & ~FRACTION); }

// The part of the input that this work-group's tile stands for.
typedef struct {
    long start;   // of its first row
    uint rows;    // that are real
    uint places;  // the place of its first element in a row
    uint length, row_bits, items;
} Window;

INLINE Window window_of(SortSizes sizes) {
    uint group = get_group_id(0), tiles = sizes.tiles, row_shift = max(sizes.tile_bits - sizes.row_bits, 0L);
    long row = (long)(group / tiles) << row_shift;
    return (Window){row * sizes.length, min(sizes.rows - row, 1L << row_shift), group % tiles << sizes.tile_bits,
                    sizes.length,       sizes.row_bits,                         (1u << sizes.tile_bits) / BATCH};
}

// Elements come and go BATCH at a time, with all reads before any write, so that their waits for memory overlap.
#define EACH_IN_BATCH(j) _Pragma("unroll") for (int j = 0; j < BATCH; ++j)
#define LOCATE(j)                                                                                  \
    uint at = LANE_BITS ? item * BATCH + j : item + j * window.items, row = at >> window.row_bits; \
    uint row_start = row * window.length, place = window.places + (at - (row << window.row_bits)); \
    bool real = row < window.rows && place < window.length

INLINE void read_input(local Pack *tile, Window window, global const Key *keys) {
    keys += window.start;
    SHARED(item, window.items) {
        Key read[BATCH];
        EACH_IN_BATCH(j) {
            LOCATE(j);
            read[j] = keys[real ? row_start + place : 0];
        }
        EACH_IN_BATCH(j) {
            LOCATE(j);
            WORD word = encoded(PAIRS && is_zero(read[j]) ? 0 : PAIRS && is_nan(read[j]) ? ~SIGN : read[j]);
            if (PAIRS && !TAGGED) word = (ulong)word << 32 | place;
            ELEMENT(word, at) = real ? word : ~(WORD)0;
            IF_TAGGED(ELEMENT(tag, at) = place);
        }
    }
}

INLINE void write_output(local Pack *tile, Window window, bool descending, global const Key *keys,
                         global const VALUE *values, global Key *sorted_keys, global VALUE *sorted_values) {
    const size_t width = PAIRS ? VALUE_WIDTH : 0;
    keys += window.start, values += window.start * width;
    sorted_keys += window.start, sorted_values += window.start * width;
    SHARED(item, window.items) {
        uint from[BATCH];
        VALUE first_units[BATCH];
        EACH_IN_BATCH(j) {
            LOCATE(j);
            uint origin = ELEMENT(word, at);
            IF_TAGGED(origin = ELEMENT(tag, at));
            from[j] = real ? row_start + origin : 0;
            if (width) first_units[j] = values[from[j] * width];
        }
        EACH_IN_BATCH(j) {
            LOCATE(j);
            if (!real) continue;
            WORD word = ELEMENT(word, at);
            Key key = decoded(PAIRS && !TAGGED ? (ulong)word >> 32 : word);
            uint to = row_start + (descending ? window.length - 1 - place : place);
            if (PAIRS && (is_zero(key) || is_nan(key))) key = keys[from[j]];
            sorted_keys[to] = key;
            if (width) sorted_values[to * width] = first_units[j];
            for (size_t unit = 1; unit < width; ++unit)
                sorted_values[to * width + unit] = values[from[j] * width + unit];
        }
    }
}

// ---- The passes. Between them, tiles lie one after another in a work buffer.

INLINE Pack pack_or_padding(global const Pack *row, uint at, uint packs) {
    Pack x = row[at < packs ? at : 0];
#define PAD(field) x.field = at < packs ? x.field : ~(WORD)0
    EACH_FIELD(PAD);
    return x;
}

// What pack `at` of a row is after `reach` steps between tiles. Each of the tiles involved works out its own part,
// which repeats some reads but saves a launch.
INLINE Pack after_steps(global const Pack *row, uint at, uint packs, int reach, bool mirrored) {
    const int shift = TILE_BITS - LANE_BITS;
    Pack x[1 << REACH];
#pragma unroll
    for (int j = 0; j < 1 << REACH; ++j)
        if (j < 1 << reach) {
            uint other = at ^ (uint)j << shift, middle = 1u << reach >> 1;
            bool across = mirrored && j & middle;
            x[j] = pack_or_padding(row, across ? other ^ ((middle << shift) - 1) : other, packs);
            if (across) x[j] = flipped(x[j], 7);
        }
#pragma unroll
    for (int bit = REACH - 1; bit >= 0; --bit)
#pragma unroll
        for (int j = 0; j < 1 << REACH >> 1; ++j)
            if (bit < reach && j < 1 << bit) {
                exchange(x + j, x + j + (1 << bit));
                if (at >> shift >> bit & 1) x[j] = x[j + (1 << bit)];
            }
    return x[0];
}

// A pass that has nowhere to put its tiles is the last, and writes the result.
#define ARRAYS                                                                                    \
    global Pack *merged, global const Key *keys, long key_start, global const VALUE *values,      \
    long value_start, global Key *sorted_keys, global VALUE *sorted_values
#define WRITE_TILE                                                                                \
    if (merged) SHARED(pack, packs) merged[get_group_id(0) * packs + pack] = tile[SLOT(pack)];    \
    else write_output(tile, window_of(sizes), sizes.descending, keys + key_start, values + value_start,     \
                      sorted_keys, sorted_values)

// The first `stages`, which stay inside a tile.
KERNEL local_sort(SortSizes sizes, int stages, ARRAYS) {
    local Pack tile[TILE_SLOTS];
    uint packs = 1u << (sizes.tile_bits - LANE_BITS);
    read_input(tile, window_of(sizes), keys + key_start);
    barrier(CLK_LOCAL_MEM_FENCE);
    IN_REGISTERS(0, false, first_stages(x, stages));
    for (int stage = LANE_BITS + DEPTH + 1; stage <= stages; ++stage) merge_tile(tile, packs, stage, true);
    WRITE_TILE;
}

// The first DEPTH of the `steps` that remain of a stage. Each row takes `groups` work-groups.
KERNEL global_merge(SortSizes sizes, int steps, int mirrored, uint groups, global Pack *work) {
    uint packs = sizes.tiles << (TILE_BITS - LANE_BITS), group = get_group_id(0);
    uint first = (group % groups * get_local_size(0) + get_local_id(0)) * RUN;
    int shift = steps - LANE_BITS - DEPTH;
    work += (size_t)(group / groups) * packs;
    for (uint item = first; item < first + RUN && held_from(item, 0, shift, false) < packs; ++item) {
        Pack x[HELD];
        EACH_HELD(j) {
            uint at = held_from(item, j, shift, mirrored) + ((uint)j << shift);
#define LARGEST(field) x[j].field = ~(WORD)0
            EACH_FIELD(LARGEST);
            if (at < packs) x[j] = work[at];
        }
        fused_steps(x, mirrored);
        EACH_HELD(j) {
            uint at = held_from(item, j, shift, mirrored) + ((uint)j << shift);
            if (at < packs) work[at] = x[j];
        }
    }
}

#define READ_TILE(reach)                                                                                           \
    _Pragma("unroll 1") SHARED(item, packs / BATCH) {                                                              \
        Pack x[BATCH];                                                                                             \
        EACH_IN_BATCH(j) x[j] = after_steps(work, first + item + j * (packs / BATCH), tiles * packs, reach, mirrored); \
        EACH_IN_BATCH(j) tile[SLOT(item + j * (packs / BATCH))] = x[j];                                            \
    }

// The last `steps` of a stage. If some of them reach other tiles, `merged` must not be `work`.
KERNEL local_merge(SortSizes sizes, int steps, int mirrored, global const Pack *work, ARRAYS) {
    local Pack tile[TILE_SLOTS];
    const uint packs = 1u << (TILE_BITS - LANE_BITS);
    uint tiles = sizes.tiles, first = (uint)get_group_id(0) % tiles * packs;
    work += get_group_id(0) * packs - first;
    if (REACH >= 3 && steps == TILE_BITS + 3) READ_TILE(3)
    else if (REACH >= 2 && steps == TILE_BITS + 2) READ_TILE(2)
    else if (REACH >= 1 && steps == TILE_BITS + 1) READ_TILE(1)
    else SHARED(item, packs >> DEPTH) {
        Pack x[HELD];
        EACH_HELD(j) x[j] = work[first + item + j * (packs >> DEPTH)];
        EACH_HELD(j) tile[SLOT(item + j * (packs >> DEPTH))] = x[j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    merge_tile(tile, packs, min(steps, TILE_BITS), false);
    WRITE_TILE;
}
