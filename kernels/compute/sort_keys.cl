// The keys of the sort (sort.cl) as unsigned numbers that have the same order.
//
// Constants: KEY_BITS, 32 or 64; SIGNED and FLOATING, which say what those bits are.

#if KEY_BITS == 32
typedef uint Key;
#define FRACTION_BITS (FLT_MANT_DIG - 1)
#else
typedef ulong Key;
#define FRACTION_BITS 52  // of a double, which the device need not have
#endif

// The three fields of a float (IEEE 754).
#define SIGN ((Key)1 << (KEY_BITS - 1))
#define FRACTION (((Key)1 << FRACTION_BITS) - 1)
#define EXPONENT (~SIGN & ~FRACTION)

// Flipping the sign bit puts negative numbers first. Negative floats also grow downward, so their other bits are
// flipped too. That leaves the NaNs that have the sign bit below -infinity. There are FRACTION of them, so subtracting
// that takes them round to the top.
INLINE Key encoded(Key key) {
    if (FLOATING) return (key & SIGN ? ~key : key ^ SIGN) - FRACTION;
    return SIGNED ? key ^ SIGN : key;
}

INLINE Key decoded(Key code) {
    if (FLOATING) {
        Key flipped = code + FRACTION;
        return flipped & SIGN ? flipped ^ SIGN : ~flipped;
    }
    return SIGNED ? code ^ SIGN : code;
}

INLINE bool is_zero(Key key) { return FLOATING && (key & ~SIGN) == 0; }
INLINE bool is_nan(Key key) { return FLOATING && (key & ~SIGN) > EXPONENT; }

// Zeros tie with each other, and so do NaNs, although their bits differ. This gives each kind one pattern.
INLINE Key canonical(Key key) {
    if (is_zero(key)) return 0;
    return is_nan(key) ? EXPONENT | FRACTION : key;
}
