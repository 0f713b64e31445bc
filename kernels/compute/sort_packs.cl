// The steps of the sort (sort.cl) that one work-item takes in its registers.
//
// An element is an unsigned *word* that orders as its key does. With values, it also has its place in the input: in
// the word's low half, or beside a 64-bit key in a second word, its *tag*. So no two are equal, and the sort is stable.
// A *pack* is LANES neighbouring elements. A work-item holds 2**DEPTH packs, and so takes DEPTH steps for each time
// that it reads and writes them. All loops over them are unrolled, since registers cannot be indexed.
//
// Constants: KEY_BITS, PAIRS, LANE_BITS and DEPTH, which sort.cl explains.

#define LANES (1 << LANE_BITS)
#define HELD (1 << DEPTH)
#define TAGGED (PAIRS && KEY_BITS == 64)

#if KEY_BITS == 32 && !PAIRS
#define WORD uint
#define SIGNED_WORD int
#else
#define WORD ulong
#define SIGNED_WORD long
#endif
#define LARGEST_WORD (~(WORD)0)

// A LaneMask is what comparing two Words gives.
#if LANES == 8
typedef JOINED(WORD, 8) Words;
typedef JOINED(SIGNED_WORD, 8) LaneMask;
#else
typedef WORD Words;
typedef int LaneMask;
#endif

// A lane of a vector is true if all its bits are set.
INLINE LaneMask in_all_lanes(bool condition) { return (LaneMask)(condition ? ~0 : 0); }

// ------------------------------------------------------------------------------------------------------ Packs

#if TAGGED
typedef struct __attribute__((aligned(2 * sizeof(Words)))) {
    Words word, tag;
} Pack;

// These are & and |, and not && and ||, so that there is no branch.
INLINE LaneMask precedes(Pack a, Pack b) { return (a.word < b.word) | ((a.word == b.word) & (a.tag < b.tag)); }
INLINE Pack chosen(LaneMask mask, Pack a, Pack b) { return (Pack){mask ? a.word : b.word, mask ? a.tag : b.tag}; }
INLINE Pack padding(void) { return (Pack){(Words)LARGEST_WORD, (Words)LARGEST_WORD}; }
#else
typedef struct {
    Words word;
} Pack;

INLINE LaneMask precedes(Pack a, Pack b) { return a.word < b.word; }
INLINE Pack chosen(LaneMask mask, Pack a, Pack b) { return (Pack){mask ? a.word : b.word}; }
INLINE Pack padding(void) { return (Pack){(Words)LARGEST_WORD}; }
#endif

// A comparator in each lane.
INLINE void exchange(Pack *low, Pack *high) {
    Pack a = *low;
    Pack b = *high;
    LaneMask swapped = precedes(b, a);
    *low = chosen(swapped, b, a);
    *high = chosen(swapped, a, b);
    // A GPU has no 64-bit minimum and maximum, and would compare once for each. This gives whichever is not the lower.
    if (LANES == 1 && sizeof(WORD) == sizeof(ulong)) high->word = a.word ^ b.word ^ low->word;
}

// ------------------------------------------------------------------------------------------ Steps inside packs

// A step compares element i with element i ^ flip. For the step on some bit of i, a mirror step flips that bit and all
// those below it, and a halving step flips that bit alone.
INLINE int mirror_flip(int bit) { return (2 << bit) - 1; }
INLINE int halving_flip(int bit) { return 1 << bit; }
INLINE bool has_bit(uint number, int bit) { return (number >> bit & 1) != 0; }

#if LANES == 8
// Lane i of the result is lane i ^ flip of x.
INLINE Words flipped_words(Words x, int flip) {
    if (has_bit(flip, 0)) x = x.s10325476;
    if (has_bit(flip, 1)) x = x.s23016745;
    if (has_bit(flip, 2)) x = x.s45670123;
    return x;
}

INLINE Pack flipped(Pack pack, int flip) {
    pack.word = flipped_words(pack.word, flip);
#if TAGGED
    pack.tag = flipped_words(pack.tag, flip);
#endif
    return pack;
}

// A step between the lanes of each pack. Of each pair, the lane that has `bit` keeps the larger element.
INLINE void lane_step(Pack *held, int bit, int flip) {
    LaneMask is_upper = ((Words)(0, 1, 2, 3, 4, 5, 6, 7) & (WORD)halving_flip(bit)) != 0;
#pragma unroll
    for (int j = 0; j < HELD; ++j) {
        Pack low = held[j];
        Pack high = flipped(low, flip);
        exchange(&low, &high);
        held[j] = chosen(is_upper, high, low);
    }
}
#else
// A pack of one element has no lanes to flip or to compare.
INLINE Pack flipped(Pack pack, int flip) { return pack; }
INLINE void lane_step(Pack *held, int bit, int flip) {}
#endif

INLINE Pack backwards(Pack pack) { return flipped(pack, LANES - 1); }
INLINE void lane_mirror_step(Pack *held, int bit) { lane_step(held, bit, mirror_flip(bit)); }
INLINE void lane_halving_step(Pack *held, int bit) { lane_step(held, bit, halving_flip(bit)); }

// ----------------------------------------------------------------------------------------- Steps between packs

// Here `bit` is one of a pack's number among those held. Mirroring a run mirrors the lanes of its packs too.
INLINE void mirror_step(Pack *held, int bit) {
#pragma unroll
    for (int j = 0; j < HELD; ++j) {
        if (has_bit(j, bit)) continue;
        int partner = j ^ mirror_flip(bit);
        Pack upper = backwards(held[partner]);
        exchange(&held[j], &upper);
        held[partner] = backwards(upper);
    }
}

INLINE void halving_step(Pack *held, int bit) {
#pragma unroll
    for (int j = 0; j < HELD; ++j) {
        if (!has_bit(j, bit)) exchange(&held[j], &held[j | halving_flip(bit)]);
    }
}

// The halving steps on the lowest `count` bits, from the highest of them down.
INLINE void halving_steps(Pack *held, int count) {
#pragma unroll
    for (int bit = DEPTH - 1; bit >= 0; --bit) {
        if (bit < count) halving_step(held, bit);
    }
}

// DEPTH steps of a stage, on packs that lie far apart. If they are its first, they are `mirrored`.
INLINE void distant_steps(Pack *held, bool mirrored) {
    if (mirrored) mirror_step(held, DEPTH - 1);
    else halving_step(held, DEPTH - 1);
    halving_steps(held, DEPTH - 1);
}

// The end of a stage, on neighbouring packs: `count` steps between them, and then those inside each.
INLINE void last_steps(Pack *held, int count) {
    halving_steps(held, count);
    lane_halving_step(held, 2);
    lane_halving_step(held, 1);
    lane_halving_step(held, 0);
}

// As many of the first `stages` as fit in neighbouring packs.
INLINE void first_stages(Pack *held, int stages) {
    if (stages >= 1) {
        lane_mirror_step(held, 0);
    }
    if (stages >= 2) {
        lane_mirror_step(held, 1);
        lane_halving_step(held, 0);
    }
    if (stages >= 3) {
        lane_mirror_step(held, 2);
        lane_halving_step(held, 1);
        lane_halving_step(held, 0);
    }
#pragma unroll
    for (int bit = 0; bit < DEPTH; ++bit) {
        if (LANE_BITS + bit < stages) {
            mirror_step(held, bit);
            last_steps(held, bit);
        }
    }
}

// Which packs a work-item holds, for the steps on the DEPTH bits from bit `shift` up. The number of its pack j is its
// own number with j put in at that place:
//
//     [ the high bits of `item` | j | the low `shift` bits of `item` ]
//
// This gives that number with zeros for j. For a mirror step, the upper half of the packs has the low bits flipped.
INLINE uint held_base(uint item, int j, int shift, bool mirrored) {
    uint low_bits = (1u << shift) - 1;
    uint base = (item & ~low_bits) << DEPTH | (item & low_bits);
    return mirrored && j >= HELD / 2 ? base ^ low_bits : base;
}

INLINE uint held_pack(uint item, int j, int shift, bool mirrored) {
    return held_base(item, j, shift, mirrored) + ((uint)j << shift);
}
