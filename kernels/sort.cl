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
// LANE_BITS (0, 3), DEPTH, TILE_BITS (of the largest tile), RUN (how often a work-item of a global merge repeats).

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

typedef struct {
    long rows, length;
    long tiles;  // in a row
    long row_bits, tile_bits, descending;
} Job;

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

// Where a work-item's pack j is, when its packs are 2^shift apart. A mirror step's upper half counts backwards.
INLINE uint held_at(uint item, int j, int shift, bool mirrored) {
    uint below = (1u << shift) - 1, first = (item & ~below) << DEPTH | (item & below);
    return (mirrored && j >= HELD / 2 ? first ^ below : first) + ((uint)j << shift);
}

// ---- Steps in local memory

#define SLOT(pack) ((pack) + ((pack) >> DEPTH))  // the gaps spread a work-item's packs over the memory's banks
#define TILE_SLOTS SLOT(1 << (TILE_BITS - LANE_BITS))
#define ELEMENT(field, at) ((local WORD *)&tile[SLOT((at) >> LANE_BITS)].field)[(at) & (LANES - 1)]
#define SHARED(i, count) for (uint i = get_local_id(0); i < (count); i += get_local_size(0))
#define IN_REGISTERS(shift, mirrored, steps)                                  \
    SHARED(item, packs >> DEPTH) {                                            \
        Pack x[HELD];                                                         \
        EACH_HELD(j) x[j] = tile[SLOT(held_at(item, j, shift, mirrored))];    \
        steps;                                                                \
        EACH_HELD(j) tile[SLOT(held_at(item, j, shift, mirrored))] = x[j];    \
    }                                                                         \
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

// Element `at` of this work-group's tile is at this row, and at this place in the row.
INLINE long row_of(Job job, uint at) {
    long first = (uint)get_group_id(0) / (uint)job.tiles;
    return (first << max(job.tile_bits - job.row_bits, 0L)) + (at >> (int)job.row_bits);
}

INLINE uint place_of(Job job, uint at) {
    return ((uint)get_group_id(0) % (uint)job.tiles << job.tile_bits) + (at & ((1u << (int)job.row_bits) - 1));
}

INLINE void read_input(local Pack *tile, Job job, global const Key *keys) {
    SHARED(at, 1u << job.tile_bits) {
        long row = row_of(job, at);
        uint place = place_of(job, at);
        bool real = row < job.rows && place < job.length;
        Key key = real ? keys[row * job.length + place] : 0;
        if (PAIRS) key = is_zero(key) ? 0 : is_nan(key) ? ~SIGN : key;
        WORD word = encoded(key);
        if (PAIRS && !TAGGED) word = (ulong)word << 32 | place;
        ELEMENT(word, at) = real ? word : ~(WORD)0;
        IF_TAGGED(ELEMENT(tag, at) = place);
    }
}

INLINE void write_output(local Pack *tile, Job job, global const Key *keys, global const VALUE *values,
                         global Key *sorted_keys, global VALUE *sorted_values) {
    SHARED(at, 1u << job.tile_bits) {
        long row = row_of(job, at);
        uint place = place_of(job, at);
        if (row >= job.rows || place >= job.length) continue;
        WORD word = ELEMENT(word, at);
        Key key = decoded(PAIRS && !TAGGED ? (ulong)word >> 32 : word);
        long to = row * job.length + (job.descending ? job.length - 1 - place : place);
        if (PAIRS) {
            IF_TAGGED(word = ELEMENT(tag, at));
            long from = row * job.length + (uint)word;
            if (is_zero(key) || is_nan(key)) key = keys[from];
            for (int unit = 0; unit < VALUE_WIDTH; ++unit)
                sorted_values[to * VALUE_WIDTH + unit] = values[from * VALUE_WIDTH + unit];
        }
        sorted_keys[to] = key;
    }
}

// ---- The passes. Between them, tiles lie one after another in `work`.

#define ARRAYS                                                                                   \
    global const Key *keys, long key_start, global const VALUE *values, long value_start,        \
    global Key *sorted_keys, global VALUE *sorted_values
#define WRITE_TILE                                                                               \
    if (last) write_output(tile, job, keys + key_start, values + value_start, sorted_keys, sorted_values); \
    else SHARED(pack, packs) work[get_group_id(0) * packs + pack] = tile[SLOT(pack)]

// The first `stages`, which stay inside a tile.
KERNEL local_sort(Job job, int stages, int last, global Pack *work, ARRAYS) {
    local Pack tile[TILE_SLOTS];
    uint packs = 1u << (job.tile_bits - LANE_BITS);
    read_input(tile, job, keys + key_start);
    barrier(CLK_LOCAL_MEM_FENCE);
    IN_REGISTERS(0, false, first_stages(x, stages));
    for (int stage = LANE_BITS + DEPTH + 1; stage <= stages; ++stage) merge_tile(tile, packs, stage, true);
    WRITE_TILE;
}

// The first DEPTH of the `steps` that remain of a stage. Each row takes `groups` work-groups.
KERNEL global_merge(Job job, int steps, int mirrored, global Pack *work, uint groups) {
    uint packs = job.tiles << (job.tile_bits - LANE_BITS), group = get_group_id(0);
    uint first = (group % groups * get_local_size(0) + get_local_id(0)) * RUN;
    int shift = steps - LANE_BITS - DEPTH;
    work += (size_t)(group / groups) * packs;
    Pack padding;
#define LARGEST(field) padding.field = ~(WORD)0
    EACH_FIELD(LARGEST);
    for (uint item = first; item < first + RUN && held_at(item, 0, shift, false) < packs; ++item) {
        Pack x[HELD];
        EACH_HELD(j) {
            uint at = held_at(item, j, shift, mirrored);
            x[j] = padding;
            if (at < packs) x[j] = work[at];
        }
        fused_steps(x, mirrored);
        EACH_HELD(j) {
            uint at = held_at(item, j, shift, mirrored);
            if (at < packs) work[at] = x[j];
        }
    }
}

// The last `steps` of a stage, which stay inside a tile.
KERNEL local_merge(Job job, int steps, int last, global Pack *work, ARRAYS) {
    local Pack tile[TILE_SLOTS];
    uint packs = 1u << (job.tile_bits - LANE_BITS);
    SHARED(item, packs >> DEPTH) {
        Pack x[HELD];
        EACH_HELD(j) x[j] = work[get_group_id(0) * packs + item + j * (packs >> DEPTH)];
        EACH_HELD(j) tile[SLOT(item + j * (packs >> DEPTH))] = x[j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    merge_tile(tile, packs, steps, false);
    WRITE_TILE;
}
