// Types for code that takes LANES samples at once: 16 on a CPU, where they are vectors, and 1 on a GPU.
//
// Such code does not branch on a sample. It works out both cases and takes one in each lane with `pick`.
// A condition is 1 in a scalar but -1 in a vector, so it is only ever used to pick.
//
// Constants: LANES, 1 or 16; UV, the type of the samples' coordinates; REAL, the type of the results.

#if LANES == 1
#define MANY(type) type
#else
#define MANY(type) JOINED(type, LANES)
#endif

typedef UV coordinate;
typedef MANY(UV) coordinates;
typedef MANY(REAL) reals;
typedef MANY(float) floats;
typedef MANY(int) ints;
typedef MANY(int) conditions;

// Converts each lane to another type.
#define TO(type, x) JOINED(convert_, MANY(type))(x)

// A comparison of vectors is as wide as their type. This gives it the width of an int, so that it can pick ints.
#define WHERE(comparison) TO(int, comparison)

// `condition ? yes : no` in each lane. OpenCL C allows that very expression, but Oclgrind gets it wrong for vectors.
INLINE ints pick(conditions condition, ints yes, ints no) { return select(no, yes, condition); }

// Lanes that can be used `all` at once, or `each` by its number.
#define LANES_OF(type) union { MANY(type) all; type each[LANES]; }

// A float is [ sign: 1 bit | exponent + 127: 8 bits | fraction: 23 bits ]. Using those bits is much quicker than
// calling ilogb and ldexp.
#define FLOAT_FRACTION_BITS 23
#define FLOAT_EXPONENT_BIAS 127

// floor(log2(x)). It is -127 if x is zero or negative.
INLINE ints exponent_of(floats x) {
    ints bits = max(JOINED(as_, MANY(int))(x), (ints)0);
    return (bits >> FLOAT_FRACTION_BITS) - FLOAT_EXPONENT_BIAS;
}

INLINE floats power_of_two(ints exponent) {
    ints bits = (exponent + FLOAT_EXPONENT_BIAS) << FLOAT_FRACTION_BITS;
    return JOINED(as_, MANY(float))(bits);
}
