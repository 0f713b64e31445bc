// A tile of the sort (sort.cl) in local memory: its steps, and its way from the input and to the output.
//
// The work-items of a group take turns at the items of each loop here, so a group may have any size.
//
// Constants: all those of sort.cl, which explains them, but RUN and REACH.

#include "compute/checks.cl"
#include "compute/sort_keys.cl"
#include "compute/sort_packs.cl"
#include <subdivlab.compute.sort:SORT_SIZES>

// Where a pack is in local memory. A gap after every HELD packs spreads those of a work-item over the memory's banks.
#define WITH_GAPS(pack) ((pack) + ((pack) >> DEPTH))

#define TILE_PACK_BITS (TILE_BITS - LANE_BITS)
#define TILE_PACKS (1u << TILE_PACK_BITS)  // of the largest tile
#define TILE_ROOM WITH_GAPS(TILE_PACKS)

COMPILE_TIME_CHECK(an_element_has_the_size_that_python_allows, sizeof(Pack) == LANES * ELEMENT_BYTES);
COMPILE_TIME_CHECK(a_tile_fits_in_local_memory, TILE_ROOM * sizeof(Pack) <= LOCAL_BYTES);

// ------------------------------------------------------------------------------------------------------ Steps

// This is WITH_GAPS(held_pack(...)), as two terms that have no bits in common. The second is the same for all items.
INLINE uint held_place(uint item, int j, int shift, bool mirrored) {
    uint base = held_base(item, j, shift, mirrored);
    return WITH_GAPS(base) + WITH_GAPS((uint)j << shift);
}

INLINE void take_packs(Pack *held, local const Pack *tile, uint item, int shift, bool mirrored) {
#pragma unroll
    for (int j = 0; j < HELD; ++j) held[j] = tile[held_place(item, j, shift, mirrored)];
}

INLINE void return_packs(const Pack *held, local Pack *tile, uint item, int shift, bool mirrored) {
#pragma unroll
    for (int j = 0; j < HELD; ++j) tile[held_place(item, j, shift, mirrored)] = held[j];
}

// As many of the first `stages` as a work-item can take alone.
INLINE void begin_tile(local Pack *tile, uint packs, int stages) {
    for (uint item = get_local_id(0); item < packs / HELD; item += get_local_size(0)) {
        Pack held[HELD];
        take_packs(held, tile, item, 0, false);
        first_stages(held, stages);
        return_packs(held, tile, item, 0, false);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The last `steps` of a stage. If they are all of it, they are `mirrored`.
INLINE void merge_tile(local Pack *tile, uint packs, int steps, bool mirrored) {
    int steps_between_packs = steps - LANE_BITS;
    while (steps_between_packs > DEPTH) {
        int shift = steps_between_packs - DEPTH;
        for (uint item = get_local_id(0); item < packs / HELD; item += get_local_size(0)) {
            Pack held[HELD];
            take_packs(held, tile, item, shift, mirrored);
            distant_steps(held, mirrored);
            return_packs(held, tile, item, shift, mirrored);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        steps_between_packs -= DEPTH;
        mirrored = false;
    }
    for (uint item = get_local_id(0); item < packs / HELD; item += get_local_size(0)) {
        Pack held[HELD];
        take_packs(held, tile, item, 0, false);
        last_steps(held, steps_between_packs);
        return_packs(held, tile, item, 0, false);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// -------------------------------------------------------------------------------------------- Single elements

#define PLACE_BITS 32  // at the low end of a word that has both a key and a place

INLINE local Pack *pack_with(local Pack *tile, uint element) { return tile + WITH_GAPS(element / LANES); }
INLINE local WORD *lane_of(local Words *words, uint element) { return (local WORD *)words + element % LANES; }

// Put a key and its place in its row into a tile, or padding if the element does not exist.
INLINE void put_element(local Pack *tile, uint element, Key key, uint place, bool exists) {
    WORD word = encoded(PAIRS ? canonical(key) : key);
    if (PAIRS && !TAGGED) word = (ulong)word << PLACE_BITS | place;
    *lane_of(&pack_with(tile, element)->word, element) = exists ? word : LARGEST_WORD;
#if TAGGED
    *lane_of(&pack_with(tile, element)->tag, element) = place;
#endif
}

INLINE Key key_of(local Pack *tile, uint element) {
    WORD word = *lane_of(&pack_with(tile, element)->word, element);
    return decoded(PAIRS && !TAGGED ? (ulong)word >> PLACE_BITS : word);
}

// The place in its row that an element had in the input, if there are values.
INLINE uint input_place_of(local Pack *tile, uint element) {
#if TAGGED
    return *lane_of(&pack_with(tile, element)->tag, element);
#else
    return *lane_of(&pack_with(tile, element)->word, element);  // its low half
#endif
}

// -------------------------------------------------------------------------------------------- Input and output

// The part of the input that this work-group's tile stands for.
typedef struct {
    long start;        // the index of the first key of its first row
    uint rows;         // that exist
    uint first_place;  // of its first element, in its row
    uint row_length;
    uint row_bits;     // a row is padded to 2**row_bits elements
    uint batches;      // of BATCH elements
} TileExtent;

INLINE TileExtent extent_of_tile(SortSizes sizes) {
    uint tile = get_group_id(0);
    uint tiles_in_row = sizes.tiles;
    uint row_count_bits = max(sizes.tile_bits - sizes.row_bits, 0L);  // a tile has room for 2**this rows
    long first_row = (long)(tile / tiles_in_row) << row_count_bits;
    return (TileExtent){
        .start = first_row * sizes.length,
        .rows = min(sizes.rows - first_row, 1L << row_count_bits),
        .first_place = (tile % tiles_in_row) << sizes.tile_bits,
        .row_length = sizes.length,
        .row_bits = sizes.row_bits,
        .batches = (1u << sizes.tile_bits) / BATCH,
    };
}

// Where an element of a tile belongs.
typedef struct {
    uint in_tile;
    uint row_start;  // from the start of the extent
    uint in_row;
    bool exists;  // or is padding
} ElementPlace;

// Element j of a batch. With vectors, as on a CPU, a batch is a run of elements. Without, neighbouring work-items take
// neighbouring elements.
INLINE ElementPlace element_place(TileExtent extent, uint batch, int j) {
    uint in_tile = LANES > 1 ? batch * BATCH + j : batch + j * extent.batches;
    uint row = in_tile >> extent.row_bits;
    uint in_row = extent.first_place + (in_tile - (row << extent.row_bits));
    return (ElementPlace){
        .in_tile = in_tile,
        .row_start = row * extent.row_length,
        .in_row = in_row,
        .exists = row < extent.rows && in_row < extent.row_length,
    };
}

// Elements come and go in batches, with all reads before any write, so that their waits for memory overlap. For the
// same reason, padding reads the extent's first element and does not branch round the read.
INLINE void read_input(local Pack *tile, TileExtent extent, global const Key *keys) {
    keys += extent.start;
    for (uint batch = get_local_id(0); batch < extent.batches; batch += get_local_size(0)) {
        Key read[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; ++j) {
            ElementPlace place = element_place(extent, batch, j);
            read[j] = keys[place.exists ? place.row_start + place.in_row : 0];
        }
#pragma unroll
        for (int j = 0; j < BATCH; ++j) {
            ElementPlace place = element_place(extent, batch, j);
            put_element(tile, place.in_tile, read[j], place.in_row, place.exists);
        }
    }
}

// The caller's arrays, and the results.
typedef struct {
    global const Key *keys;
    global const VALUE *values;
    global Key *sorted_keys;
    global VALUE *sorted_values;
} SortArrays;

#define VALUE_UNITS ((size_t)(PAIRS ? VALUE_WIDTH : 0))

INLINE SortArrays arrays_from(SortArrays arrays, long start) {
    arrays.keys += start;
    arrays.values += start * VALUE_UNITS;
    arrays.sorted_keys += start;
    arrays.sorted_values += start * VALUE_UNITS;
    return arrays;
}

// Write the element that was at `from` in the input. The first unit of its value has been read already.
INLINE void write_element(SortArrays arrays, uint from, uint to, Key key, VALUE first_unit) {
    bool lost_its_bits = PAIRS && (is_zero(key) || is_nan(key));  // to `canonical`
    if (lost_its_bits) key = arrays.keys[from];
    arrays.sorted_keys[to] = key;
    if (VALUE_UNITS > 0) arrays.sorted_values[to * VALUE_UNITS] = first_unit;
    for (size_t unit = 1; unit < VALUE_UNITS; ++unit) {
        arrays.sorted_values[to * VALUE_UNITS + unit] = arrays.values[from * VALUE_UNITS + unit];
    }
}

INLINE void write_output(local Pack *tile, TileExtent extent, bool descending, SortArrays whole_arrays) {
    SortArrays arrays = arrays_from(whole_arrays, extent.start);
    for (uint batch = get_local_id(0); batch < extent.batches; batch += get_local_size(0)) {
        uint from[BATCH];
        VALUE first_units[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; ++j) {
            ElementPlace place = element_place(extent, batch, j);
            uint input_place = input_place_of(tile, place.in_tile);
            from[j] = place.exists ? place.row_start + input_place : 0;
            first_units[j] = VALUE_UNITS > 0 ? arrays.values[from[j] * VALUE_UNITS] : 0;
        }
#pragma unroll
        for (int j = 0; j < BATCH; ++j) {
            ElementPlace place = element_place(extent, batch, j);
            if (!place.exists) continue;
            uint to = place.row_start + (descending ? extent.row_length - 1 - place.in_row : place.in_row);
            write_element(arrays, from[j], to, key_of(tile, place.in_tile), first_units[j]);
        }
    }
}
