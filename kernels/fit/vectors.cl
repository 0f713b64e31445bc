// Vectors of three wide numbers, and symmetric 3 × 3 matrices. An array has six numbers for each such matrix.
//
// Constant: WIDE.

typedef WIDE wide;
typedef JOINED(WIDE, 3) wide3;

typedef struct {
    wide3 diagonal;  // xx, yy, zz
    wide3 mixed;  // yz, zx, xy
} Symmetric;

INLINE wide inner3(wide3 a, wide3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

INLINE wide3 times_symmetric(Symmetric m, wide3 v) {
    return m.diagonal * v + m.mixed.zxy * v.yzx + m.mixed.yzx * v.zxy;
}

INLINE Symmetric read_symmetric(global const wide *matrices, long i) {
    Symmetric m = {vload3(2 * i, matrices), vload3(2 * i + 1, matrices)};
    return m;
}

INLINE void write_symmetric(global wide *matrices, long i, Symmetric m) {
    vstore3(m.diagonal, 2 * i, matrices);
    vstore3(m.mixed, 2 * i + 1, matrices);
}
