// Batcher's bitonic sort (1968), in the form where every comparator puts the smaller element first (compute/sort.py).
//
// Stage s makes sorted runs of 2**s elements. Its first step mirrors each run, and the others halve the distance:
//
//     0 1 2 3 4 5 6 7      0 1 2 3 4 5 6 7      0 1 2 3 4 5 6 7
//     | | | '-' | | |      '-|-' | '-|-' |      '-' '-' '-' '-'
//     | | '-----' | |        '---'   '---'
//     | '---------' |
//     '-------------'
//
// A row is padded in thought with elements larger than any other. They never move, so any length works.
//
// A work-item holds some *packs* of elements in registers (sort_packs.cl). A work-group holds a *tile* in local memory
// (sort_tiles.cl): part of a long row, or several short rows. Each kernel here is one kind of pass, and between passes
// the tiles lie one after another in a work buffer. Values do not move until the last pass fetches them.
//
// Constants. Those from LANE_BITS on are the fields of SortTuning in compute/tuning.py:
//     KEY_BITS, SIGNED, FLOATING  the keys' type
//     PAIRS                       whether there are values
//     VALUE, VALUE_WIDTH          a value is moved as VALUE_WIDTH units of the type VALUE
//     ELEMENT_BYTES               of an element in a work buffer
//     LOCAL_BYTES                 the device's local memory
//     TILE_BITS                   the largest tile has 2**TILE_BITS elements
//     LANE_BITS                   a pack has 2**LANE_BITS elements: 1 or 8
//     DEPTH                       the steps that a work-item takes in registers
//     RUN                         how often a work-item of a global merge repeats
//     REACH                       the most steps between tiles that a local merge takes, up to 3
//     BATCH                       the elements or packs that are fetched at once

#include "compute/sort_tiles.cl"

// Write a tile to the work buffer `merged`. A pass that has none is the last, and writes the results.
INLINE void write_tile(local Pack *tile, uint packs, SortSizes sizes, global Pack *merged, SortArrays arrays) {
    if (merged) {
        for (uint pack = get_local_id(0); pack < packs; pack += get_local_size(0)) {
            merged[get_group_id(0) * packs + pack] = tile[WITH_GAPS(pack)];
        }
    } else {
        write_output(tile, extent_of_tile(sizes), sizes.descending, arrays);
    }
}

// The first `stages`, which stay inside a tile. A work-group does one tile.
KERNEL local_sort(SortSizes sizes, int stages, global Pack *merged, global const Key *keys, long key_start,
                  global const VALUE *values, long value_start, global Key *sorted_keys, global VALUE *sorted_values) {
    local Pack tile[TILE_ROOM];
    SortArrays arrays = {keys + key_start, values + value_start, sorted_keys, sorted_values};
    uint packs = 1u << (sizes.tile_bits - LANE_BITS);
    read_input(tile, extent_of_tile(sizes), arrays.keys);
    barrier(CLK_LOCAL_MEM_FENCE);
    begin_tile(tile, packs, stages);
    for (int stage = LANE_BITS + DEPTH + 1; stage <= stages; ++stage) merge_tile(tile, packs, stage, true);
    write_tile(tile, packs, sizes, merged, arrays);
}

// The first DEPTH of the `steps` that remain of a stage, in place. Each row takes `groups` work-groups.
KERNEL global_merge(SortSizes sizes, int steps, int mirrored, uint groups, global Pack *work) {
    uint packs_in_row = sizes.tiles << TILE_PACK_BITS;
    uint group = get_group_id(0);
    global Pack *row = work + (size_t)(group / groups) * packs_in_row;
    uint first_item = (group % groups * get_local_size(0) + get_local_id(0)) * RUN;
    int shift = steps - LANE_BITS - DEPTH;
    for (uint item = first_item; item < first_item + RUN; ++item) {
        if (held_pack(item, 0, shift, false) >= packs_in_row) break;  // from here on there is only padding
        Pack held[HELD];
#pragma unroll
        for (int j = 0; j < HELD; ++j) {
            uint pack = held_pack(item, j, shift, mirrored);
            held[j] = padding();
            if (pack < packs_in_row) held[j] = row[pack];
        }
        distant_steps(held, mirrored);
#pragma unroll
        for (int j = 0; j < HELD; ++j) {
            uint pack = held_pack(item, j, shift, mirrored);
            if (pack < packs_in_row) row[pack] = held[j];
        }
    }
}

// The tiles of one row in a work buffer.
typedef struct {
    global const Pack *packs;
    uint count;
} WorkRow;

// It reads some pack in any case, since a branch would keep the reads of a batch from overlapping.
INLINE Pack pack_or_padding(WorkRow row, uint pack) {
    bool exists = pack < row.count;
    Pack read = row.packs[exists ? pack : 0];
    return chosen(in_all_lanes(exists), read, padding());
}

// What a pack of a row is after `reach` steps between tiles, where `reach` is a constant. It depends on one pack in
// each of 2**reach tiles. Each of those tiles works out its own, which repeats some reads but saves a launch.
INLINE Pack after_steps_between_tiles(WorkRow row, uint pack, int reach, bool mirrored) {
    // Candidate j is in the tile whose number differs from this one's in the bits of j. If the first step is
    // `mirrored`, the upper half of the candidates are instead the mirror partners of the lower half.
    Pack candidates[1 << REACH];
    uint half_count = (1u << reach) / 2;
#pragma unroll
    for (int j = 0; j < 1 << REACH; ++j) {
        if (j >= 1 << reach) continue;
        uint other = pack ^ ((uint)j << TILE_PACK_BITS);
        bool across_mirror = mirrored && (j & half_count) != 0;
        if (across_mirror) other ^= (half_count << TILE_PACK_BITS) - 1;
        candidates[j] = pack_or_padding(row, other);
        if (across_mirror) candidates[j] = backwards(candidates[j]);
    }
    // Each step halves the candidates. Of each pair, the one on this tile's side of the comparator remains.
    uint tile = pack >> TILE_PACK_BITS;
#pragma unroll
    for (int bit = REACH - 1; bit >= 0; --bit) {
        int distance = 1 << bit;
#pragma unroll
        for (int j = 0; j < (1 << REACH) / 2; ++j) {
            if (bit >= reach || j >= distance) continue;
            exchange(&candidates[j], &candidates[j + distance]);
            if (has_bit(tile, bit)) candidates[j] = candidates[j + distance];
        }
    }
    return candidates[0];
}

// Read the tile that starts at pack `first` of a row, as it is after `reach` steps between tiles.
INLINE void read_tile_after_steps(local Pack *tile, WorkRow row, uint first, int reach, bool mirrored) {
    const uint batches = TILE_PACKS / BATCH;
#pragma unroll 1
    for (uint batch = get_local_id(0); batch < batches; batch += get_local_size(0)) {
        Pack read[BATCH];
#pragma unroll
        for (int j = 0; j < BATCH; ++j) {
            read[j] = after_steps_between_tiles(row, first + batch + j * batches, reach, mirrored);
        }
#pragma unroll
        for (int j = 0; j < BATCH; ++j) tile[WITH_GAPS(batch + j * batches)] = read[j];
    }
}

// Read that tile as it is. This needs no registers for candidates, so a batch is as many packs as a work-item holds.
INLINE void read_tile(local Pack *tile, WorkRow row, uint first) {
    const uint batches = TILE_PACKS / HELD;
    for (uint batch = get_local_id(0); batch < batches; batch += get_local_size(0)) {
        Pack read[HELD];
#pragma unroll
        for (int j = 0; j < HELD; ++j) read[j] = row.packs[first + batch + j * batches];
#pragma unroll
        for (int j = 0; j < HELD; ++j) tile[WITH_GAPS(batch + j * batches)] = read[j];
    }
}

// The last `steps` of a stage, with a work-group for each tile. If some reach other tiles, `merged` must not be `work`.
KERNEL local_merge(SortSizes sizes, int steps, int mirrored, global const Pack *work, global Pack *merged,
                   global const Key *keys, long key_start, global const VALUE *values, long value_start,
                   global Key *sorted_keys, global VALUE *sorted_values) {
    local Pack tile[TILE_ROOM];
    SortArrays arrays = {keys + key_start, values + value_start, sorted_keys, sorted_values};
    uint tiles_in_row = sizes.tiles;
    uint first = (uint)get_group_id(0) % tiles_in_row * TILE_PACKS;
    WorkRow row = {.packs = work + (get_group_id(0) * TILE_PACKS - first), .count = tiles_in_row * TILE_PACKS};

    // Each reach gets code of its own, in which it is a constant.
    int reach = steps - TILE_BITS;
    if (REACH >= 3 && reach == 3) read_tile_after_steps(tile, row, first, 3, mirrored);
    else if (REACH >= 2 && reach == 2) read_tile_after_steps(tile, row, first, 2, mirrored);
    else if (REACH >= 1 && reach == 1) read_tile_after_steps(tile, row, first, 1, mirrored);
    else read_tile(tile, row, first);
    barrier(CLK_LOCAL_MEM_FENCE);
    merge_tile(tile, TILE_PACKS, min(steps, TILE_BITS), false);
    write_tile(tile, TILE_PACKS, sizes, merged, arrays);
}
