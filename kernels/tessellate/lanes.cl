// Vector algebra for LANES samples or triangles at once: 16 on a CPU, and 1 on a GPU. limit/lanes.cl has the rules.
//
// In memory, what belongs to one sample is a row of eight numbers, which one instruction reads. In registers, each of
// those numbers is a vector with a lane for each sample. So reading and writing transpose.
//
//      a surfel        x  y  z    nx ny nz    u  v         a point with its normal, and its Ptex coordinates
//      its tangents    dP/du      dP/dv       -  -
//
// Constants: LANES; REAL; UV, which is REAL too.

#include "limit/lanes.cl"

typedef JOINED(REAL, 8) real8;
typedef LANES_OF(REAL) Reals;
typedef LANES_OF(int) Ints;

// ---- Conditions

// `condition ? yes : no` in each lane. A vector's condition must be as wide as what it selects.
#define AS_WIDE_AS_float int
#define AS_WIDE_AS_double long

INLINE reals choose(conditions condition, reals yes, reals no) {
#if LANES == 1
    return condition ? yes : no;
#else
    return select(no, yes, TO(JOINED(AS_WIDE_AS_, REAL), condition));
#endif
}

// Oclgrind gets `!` wrong for vectors.
#define NOT(condition) ((condition) == 0)

// The set of lanes in which a condition holds, with bit k for lane k.
INLINE int lanes_where(conditions condition) {
#if LANES == 1
    return condition ? 1 : 0;
#else
    int16 bits = condition & ((int16)1 << (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    int8 eight = bits.lo | bits.hi;
    int4 four = eight.lo | eight.hi;
    int2 two = four.lo | four.hi;
    return two.x | two.y;
#endif
}

// The lowest bit of a set that is not empty.
INLINE int first_of(uint set) { return 31 - clz(set & -set); }
INLINE int first_lane(int lanes) { return LANES == 1 ? 0 : first_of(lanes); }

// ---- Vectors

typedef struct {
    reals x, y, z;
} Vectors;

INLINE Vectors vectors_of(reals x, reals y, reals z) {
    Vectors vectors = {x, y, z};
    return vectors;
}

INLINE Vectors plus(Vectors a, Vectors b) { return vectors_of(a.x + b.x, a.y + b.y, a.z + b.z); }
INLINE Vectors minus(Vectors a, Vectors b) { return vectors_of(a.x - b.x, a.y - b.y, a.z - b.z); }
INLINE Vectors times(Vectors a, reals factor) { return vectors_of(a.x * factor, a.y * factor, a.z * factor); }
INLINE reals inners(Vectors a, Vectors b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE reals squares(Vectors a) { return inners(a, a); }
INLINE reals magnitudes(Vectors a) { return sqrt(squares(a)); }

INLINE Vectors crosses(Vectors a, Vectors b) {
    return vectors_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

INLINE Vectors choose_vectors(conditions condition, Vectors yes, Vectors no) {
    return vectors_of(choose(condition, yes.x, no.x), choose(condition, yes.y, no.y), choose(condition, yes.z, no.z));
}

INLINE reals largest_of_three(reals a, reals b, reals c) { return max(max(a, b), c); }
INLINE reals least_of_three(reals a, reals b, reals c) { return min(min(a, b), c); }

// ---- Rows of eight

typedef struct {
    reals n0, n1, n2, n3, n4, n5, n6, n7;
} Eight;

INLINE Eight eight_of(reals n0, reals n1, reals n2, reals n3, reals n4, reals n5, reals n6, reals n7) {
    Eight eight = {n0, n1, n2, n3, n4, n5, n6, n7};
    return eight;
}

#if LANES == 1

INLINE Eight read_rows(global const real8 *rows, const int *indices) {
    real8 row = rows[indices[0]];
    return eight_of(row.s0, row.s1, row.s2, row.s3, row.s4, row.s5, row.s6, row.s7);
}

INLINE void write_rows(global real8 *rows, Eight a) { *rows = (real8)(a.n0, a.n1, a.n2, a.n3, a.n4, a.n5, a.n6, a.n7); }

#else

// Take the 128 numbers as a deck of cards. Dealing it into two piles three times turns 16 rows of 8 into 8 rows of 16,
// and three riffles turn them back.
#define EVENS(a, b) ((reals)((a).even, (b).even))
#define ODDS(a, b) ((reals)((a).odd, (b).odd))

INLINE Eight dealt(Eight a) {
    return eight_of(EVENS(a.n0, a.n1), EVENS(a.n2, a.n3), EVENS(a.n4, a.n5), EVENS(a.n6, a.n7),
                    ODDS(a.n0, a.n1), ODDS(a.n2, a.n3), ODDS(a.n4, a.n5), ODDS(a.n6, a.n7));
}

INLINE reals zipped(real8 a, real8 b) { return ((reals)(a, b)).s08192a3b4c5d6e7f; }

INLINE Eight riffled(Eight a) {
    return eight_of(zipped(a.n0.lo, a.n4.lo), zipped(a.n0.hi, a.n4.hi), zipped(a.n1.lo, a.n5.lo),
                    zipped(a.n1.hi, a.n5.hi), zipped(a.n2.lo, a.n6.lo), zipped(a.n2.hi, a.n6.hi),
                    zipped(a.n3.lo, a.n7.lo), zipped(a.n3.hi, a.n7.hi));
}

#define TWO_ROWS(lane) ((reals)(rows[indices[lane]], rows[indices[lane + 1]]))

// Reads the row that each lane has the index of.
INLINE Eight read_rows(global const real8 *rows, const int *indices) {
    return dealt(dealt(dealt(eight_of(TWO_ROWS(0), TWO_ROWS(2), TWO_ROWS(4), TWO_ROWS(6), TWO_ROWS(8), TWO_ROWS(10),
                                      TWO_ROWS(12), TWO_ROWS(14)))));
}

// Writes LANES rows, one after another.
INLINE void write_rows(global real8 *rows, Eight lanes) {
    Eight pairs = riffled(riffled(riffled(lanes)));
    global REAL *numbers = (global REAL *)rows;
    vstore16(pairs.n0, 0, numbers);
    vstore16(pairs.n1, 1, numbers);
    vstore16(pairs.n2, 2, numbers);
    vstore16(pairs.n3, 3, numbers);
    vstore16(pairs.n4, 4, numbers);
    vstore16(pairs.n5, 5, numbers);
    vstore16(pairs.n6, 6, numbers);
    vstore16(pairs.n7, 7, numbers);
}

#endif

// ---- Surfels and tangents

typedef real8 Surfel;
#define POINT s012
#define NORMAL s345
#define PTEX_UV s67

typedef struct {
    Vectors point, normal;
    reals u, v;
} Surfels;

typedef struct {
    Vectors du, dv;
} Tangents;

INLINE Surfels surfels_at(global const Surfel *surfels, const int *indices) {
    Eight a = read_rows(surfels, indices);
    Surfels lanes = {{a.n0, a.n1, a.n2}, {a.n3, a.n4, a.n5}, a.n6, a.n7};
    return lanes;
}

INLINE Tangents tangents_at(global const real8 *tangents, const int *indices) {
    Eight a = read_rows(tangents, indices);
    Tangents lanes = {{a.n0, a.n1, a.n2}, {a.n3, a.n4, a.n5}};
    return lanes;
}
