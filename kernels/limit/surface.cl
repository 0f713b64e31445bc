// The limit surface at one sample, for the kernels that evaluate it: evaluate.cl, and tessellate/evaluate.cl.
//
// Constants: LANES; PREFETCH; FACE and UV, the types of the samples' arrays; SIDES, of a face.

#include "compute/prefetch.cl"
#include "limit/curvature.cl"

// All that describes the surface.
typedef struct {
    Quadtree tree;
    PatchCounts counts;
    PatchData data;
    global const Polynomial *stored;
} PatchedSurface;

// ---- Getting a sample's polynomial

#define USED_BYTES (BILINEAR ? sizeof(Polynomial) / 2 : sizeof(Polynomial))  // a bilinear patch has only two rows

INLINE void prefetch_polynomials(global const Polynomial *stored, const LocationLanes *locations) {
    for (int lane = 0; lane < LANES; ++lane) {
        int place = max(locations->stored.each[lane], 0);  // fetching the first for nothing is cheaper than a branch
        prefetch_bytes(stored + (size_t)place * CHUNKS, USED_BYTES);
    }
}

// Works out a polynomial that is not stored. With no patch, it is all NaN.
//
// This is rare, so it is not inlined. It takes a PatchData in parts, since a struct would have to be put in memory for
// the call, and that would slow the usual way too.
static __attribute__((noinline)) void work_out_polynomial(Polynomial *p, PATCH_DATA_PARAMETERS, int record, int number,
                                                          int chunk) {
    if (record == ABSENT) {
        for (int i = 0; i < POLYNOMIAL_VECTORS; ++i) p->vectors[i] = NAN;
        return;
    }
    PatchData data = {records, indices, matrices, points};
    if (LANES > 1) {
        *p = polynomial_of(data, record, number, chunk);
        return;
    }
    // A GPU keeps enough registers for this function in every work-item. With the sums of all columns at once, those
    // would leave room for too few work-items to hide the usual way's waits for memory.
#pragma unroll 1
    for (int in_chunk = 0; in_chunk < PITCH; ++in_chunk) {
        int column = min(CHUNK_COLUMNS * chunk + in_chunk, WIDTH - 1);
        Coefficients sums;
        find_coefficients(&sums, data, record, number, column, 1);
        set_column(p, in_chunk, sums.of[0]);
    }
}

INLINE SurfaceJet jet_at(PatchedSurface surface, Location at, int chunk) {
    Polynomial p;  // its address goes to no real call, so it can stay in registers
#define COPY_FROM_SOURCE(i, unused) \
    if (i < POLYNOMIAL_VECTORS) p.vectors[i] = source->vectors[i];
    if (at.stored != ABSENT) {
        global const Polynomial *source = surface.stored + (size_t)at.stored * CHUNKS + chunk;
        UNROLLED_16(COPY_FROM_SOURCE)
    } else {
        Polynomial worked;
        PatchData data = surface.data;
        work_out_polynomial(&worked, data.records, data.indices, data.matrices, data.points, at.record, at.number,
                            chunk);
        // Without `volatile`, a CPU's compiler merges the two copies, and juggles a pointer for each vector.
        volatile Polynomial *source = &worked;
        UNROLLED_16(COPY_FROM_SOURCE)
    }
    return jet_of(&p, at);
}

// ---- Where the cage is collapsed, du and dv span no plane. The shape is then taken from a little way off.

// How far to go toward the middle of the face, as a share of the way: at first about the square root of the precision.
#define FIRST_SHARE (sizeof(real) == sizeof(float) ? 0x1p-13f : 0x1p-25f)
#define SHARE_GROWTH 16

INLINE SurfaceJet jet_toward_middle(PatchedSurface surface, FACE face, coordinate u, coordinate v, coordinate share) {
    coordinate middle = SIDES == 4 ? 0.5f : 0.3f;  // any point well inside will do
    SampleLanes moved;
    moved.face.all = face;
    moved.u.all = mix(u, middle, share);
    moved.v.all = mix(v, middle, share);
    LocationLanes locations;
    locate(&locations, surface.tree, surface.data.records, surface.counts, &moved);
    return jet_at(surface, location_in_lane(&locations, 0), 0);
}

// The shape at a sample, whose jet is given. It is NaN for a miss, and flat if the face has no shape to offer.
INLINE LocalShape shape_near(PatchedSurface surface, SurfaceJet jet, global const FACE *face,
                             global const coordinate *uv) {
    for (coordinate share = FIRST_SHARE;; share *= SHARE_GROWTH) {
        LocalShape shape = shape_of(jet);
        if (shape.is_defined || isnan(jet.point.x)) return shape;

        if (share > 1) break;  // the last try went half of the way
        jet = jet_toward_middle(surface, *face, uv[0], uv[1], share);
        bool in_hole = isnan(jet.point.x);
        if (in_hole) break;
    }
    LocalShape flat = {.is_defined = true, .normal = (real3)(0, 0, 1), .mean = 0, .gaussian = 0, .spread = 0};
    return flat;
}
