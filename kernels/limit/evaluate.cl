// The limit surface at (face, u, v) samples. One work-item takes BATCH samples: it finds all their patches, and then
// evaluates them, so that a CPU has time to fetch the polynomials.
//
// Constants: those of polynomials.cl and quadtree.cl; GROUP; BATCH; PREFETCH; WANTED, with a bit for each output below.

#include "limit/quadtree.cl"
#include <subdivlab.limit.launch:SAMPLES>

enum { POINTS, DU, DV, DUU, DUV, DVV, NORMALS, MEAN, GAUSSIAN, PRINCIPAL, PATCH, OUTPUTS };
#define WANTS(output) ((WANTED >> (output)) & 1)
#define WANTS_CURVATURE (WANTS(MEAN) || WANTS(GAUSSIAN) || WANTS(PRINCIPAL))

typedef struct {
    real4 value, first, half_second;
} Curve;

typedef struct {
    real4 point, du, dv, duu, duv, dvv;
} Jet;

INLINE real4 coefficient(const Polynomial *p, int i) {
    if (PITCH == 4) return p->vectors[i];
    const real *c = p->numbers + i * PITCH;
    return (real4)(c[0], c[PITCH > 1], c[PITCH > 2 ? 2 : 0], 0);
}

// Horner's rule, with two derivatives, for a polynomial of degree 0 to 4.
INLINE Curve horner(int degree, real x, real4 c0, real4 c1, real4 c2, real4 c3, real4 c4) {
    real4 c[] = {c0, c1, c2, c3, c4};
    Curve f = {c[degree], (real4)0, (real4)0};
    if (degree >= 1) f.first = f.value, f.value = f.value * x + c[degree - 1];
    if (degree >= 2) f.half_second = f.first, f.first = f.first * x + f.value, f.value = f.value * x + c[degree - 2];
#define ROUND(i) \
    f.half_second = f.half_second * x + f.first, f.first = f.first * x + f.value, f.value = f.value * x + c[i]
    if (degree >= 3) ROUND(degree - 3);
    if (degree >= 4) ROUND(0);
    return f;
}

// The terms in t**j, as a polynomial in s.
INLINE Curve terms(const Polynomial *p, int j, real s) {
    int first = SIDES == 4 ? 4 * j : j * (11 - j) / 2;
#define C(i) coefficient(p, min(first + i, 15))
    return horner(BILINEAR ? 1 : SIDES == 4 ? 3 : 4 - j, s, C(0), C(1), C(2), C(3), C(4));
}

INLINE Jet jet_of(const Polynomial *p, Place at) {
    Curve r0 = terms(p, 0, at.s), r1 = terms(p, 1, at.s), r2 = terms(p, 2, at.s), r3 = terms(p, 3, at.s);
    Curve r4 = SIDES == 3 ? terms(p, 4, at.s) : r3;
#define IN_T(part, lost) \
    horner(BILINEAR ? 1 : SIDES == 4 ? 3 : 4 - lost, at.t, r0.part, r1.part, r2.part, r3.part, r4.part)
    Curve f = IN_T(value, 0), by_s = IN_T(first, 1);
    real4 ss = 2 * IN_T(half_second, 2).value, st = by_s.first, tt = 2 * f.half_second, j = at.jacobian;
    real4 s_u = j.s0 * ss + j.s1 * st, t_u = j.s0 * st + j.s1 * tt;
    real4 s_v = j.s2 * ss + j.s3 * st, t_v = j.s2 * st + j.s3 * tt;
    Jet jet = {f.value, j.s0 * by_s.value + j.s1 * f.first, j.s2 * by_s.value + j.s3 * f.first,
               j.s0 * s_u + j.s1 * t_u, j.s2 * s_u + j.s3 * t_u, j.s2 * s_v + j.s3 * t_v};
    return jet;
}

// The table comes in parts, which keeps it in registers on the usual way.
static __attribute__((noinline)) void work_out(Polynomial *p, global const PatchRecord *records, global const int *indices,
                                               global const wide16 *matrices, global const wide *points, int record,
                                               int matrix, int chunk) {
    PatchData table = {records, indices, matrices, points};
    if (record >= 0) *p = polynomial(table, record, matrix, chunk);
    for (int i = 0; record < 0 && i < 4 * PITCH; ++i) p->vectors[i] = NAN;
}

// OpenCL's own prefetch does nothing on PoCL and Intel's CPU driver, but they have Clang's.
INLINE void fetch_ahead(global const Polynomial *p) {
#if PREFETCH
#define LINE(i) \
    if (64 * i < sizeof(Polynomial) >> BILINEAR) __builtin_prefetch((private const char *)(size_t)p + 64 * i);
    LINE(0) LINE(1) LINE(2) LINE(3) LINE(4) LINE(5) LINE(6) LINE(7)
#endif
}

// Compilers for CPUs would keep a loop here, and with it a copy in memory.
#define COPY_ONE(i, from) if (i < 4 * PITCH) p.vectors[i] = (from).vectors[i];
#define COPY_FOUR(i, from) COPY_ONE(i, from) COPY_ONE(i + 1, from) COPY_ONE(i + 2, from) COPY_ONE(i + 3, from)
#define COPY(from) COPY_FOUR(0, from) COPY_FOUR(4, from) COPY_FOUR(8, from) COPY_FOUR(12, from)

INLINE Jet jet_at(PatchData table, global const Polynomial *stored, Place at, int chunk) {
    Polynomial p, worked;
    if (at.stored >= 0) {
        COPY(stored[(size_t)at.stored * CHUNKS + chunk])
    } else {
        work_out(&worked, table.records, table.indices, table.matrices, table.points, at.record, at.matrix, chunk);
        COPY(worked)
    }
    return jet_of(&p, at);
}

typedef struct {
    real3 normal;
    real mean, gaussian, spread;  // the principal curvatures are mean +- spread
} Shape;

// Whether du and dv span a plane. A sphere with outward normals has positive curvature.
INLINE bool shape_of(Shape *shape, Jet jet) {
    real3 size = fmax(fabs(jet.du.xyz), fabs(jet.dv.xyz));
    real scale = 1 / fmax(size.x, fmax(size.y, size.z));
    real3 u = jet.du.xyz * scale, v = jet.dv.xyz * scale, normal = cross(u, v);
    real area = sqrt(dot(normal, normal)), e = dot(u, u), f = dot(u, v);
    shape->normal = normal / area;
    // The second fundamental form in an orthonormal frame whose first axis is du.
    real l = -dot(jet.duu.xyz * scale, shape->normal), m = -dot(jet.duv.xyz * scale, shape->normal);
    real n = -dot(jet.dvv.xyz * scale, shape->normal), lean = f / e;
    real a = l / e * scale, b = (m - lean * l) / area * scale;
    real c = (n - lean * (2 * m - lean * l)) * e / (area * area) * scale;
    shape->mean = (a + c) / 2, shape->gaussian = a * c - b * b, shape->spread = hypot((a - c) / 2, b);
    return area > 16 * (sizeof(real) == 4 ? FLT_EPSILON : FLT_EPSILON * FLT_EPSILON);
}

INLINE void put(global real *row, int chunk, real4 x) {
    int count = min(WIDTH - 4 * chunk, 4);
    row += 4 * chunk;
    if (count == 4) vstore4(x, 0, row);
    else if (count == 3) vstore3(x.xyz, 0, row);
    else if (count == 2) vstore2(x.xy, 0, row);
    else *row = x.x;
}

// A GPU writes rows of three at half speed, unless its work-group gathers them and writes them in order.
#define GATHERED (BATCH == 1 && WIDTH == 3)

INLINE void scatter(Samples samples, int output, local const real *gathered, global real *array) {
    long first = get_group_id(0) * GROUP;
    array += samples.starts[output] + first * samples.steps[output];
#pragma unroll
    for (uint round = 0, i = get_local_id(0); round < 3 * WANTS(output); ++round, i += GROUP)
        if (first + i / 3 < samples.count) array[i / 3 * samples.steps[output] + i % 3] = gathered[i];
}

// `kept_faces` and `kept_uvs`, unless null, get a copy of the coordinates.
KERNEL evaluate(TABLE_PARAMETERS, global const Polynomial *restrict stored, global const uint *restrict top,
                global const uint *restrict entries, Samples samples, global const FACE *faces,
                global const coordinate *uvs, global int *kept_faces, global coordinate *kept_uvs, global real *point,
                global real *du, global real *dv, global real *duu, global real *duv, global real *dvv,
                global real *normal, global real *mean, global real *gaussian, global real *principal,
                global int *patch) {
    local real gathered[DV + 1][GATHERED ? 3 * GROUP : 3];
    PatchData table = {records, indices, matrices, points};
    long first = get_global_id(0) * BATCH;
    int count = clamp(samples.count - first, 0L, (long)BATCH);
    faces += samples.face_start + first, uvs += samples.uv_start + 2 * first;
    Places places[BATCH / LANES];
    Coordinates at;
    for (int start = 0; start < BATCH && start < count; start += LANES) {
        read_coordinates(&at, faces + start, uvs + 2 * start, count - start);
        Places *found = places + start / LANES;
        locate(found, counts, top, entries, &at);
        for (int lane = 0; lane < LANES; ++lane)
            fetch_ahead(stored + (size_t)max(found->stored.each[lane], 0) * CHUNKS);
        if (!kept_faces) continue;
        at.face.all |= TO(FACE, found->record.all >> 31);  // so that a face out of range stays so as an int
        write_coordinates(&at, kept_faces + first + start, kept_uvs + 2 * (first + start), count - start);
    }
#define ROW(output, array) (array + samples.starts[output] + (first + i) * samples.steps[output])
    for (int i = 0; i < BATCH && i < count; ++i) {
        Place place = place_of(places + (uint)i / LANES, (uint)i % LANES);
        if (WANTS(PATCH)) *ROW(PATCH, patch) = place.record;
        for (int chunk = 0; chunk < CHUNKS && WANTED != 1 << PATCH; ++chunk) {
            Jet jet = jet_at(table, stored, place, chunk);
#define PUT(output, array, x) \
    GATHERED ? vstore3(x.xyz, get_local_id(0), gathered[output]) : put(ROW(output, array), chunk, x)
            if (WANTS(POINTS)) PUT(POINTS, point, jet.point);
            if (WANTS(DU)) PUT(DU, du, jet.du);
            if (WANTS(DV)) PUT(DV, dv, jet.dv);
            if (WANTS(DUU)) put(ROW(DUU, duu), chunk, jet.duu);
            if (WANTS(DUV)) put(ROW(DUV, duv), chunk, jet.duv);
            if (WANTS(DVV)) put(ROW(DVV, dvv), chunk, jet.dvv);
            if (!WANTS(NORMALS) && !WANTS_CURVATURE) continue;

            // Where the cage is collapsed, take the shape from a little way toward the middle of the face.
            Shape shape, flat = {(real3)(0, 0, 1), 0, 0, 0};
            coordinate way = sizeof(real) == 4 ? 0x1p-13f : 0x1p-25f;
            for (; !shape_of(&shape, jet) && !isnan(jet.point.x); way *= 16) {
                Places inner;
                coordinate middle = SIDES == 4 ? 0.5f : 0.3f, share = min(way, (coordinate)1);
                at.face.each[0] = faces[i];
                at.u.each[0] = mix(uvs[2 * i], middle, share), at.v.each[0] = mix(uvs[2 * i + 1], middle, share);
                locate(&inner, counts, top, entries, &at);
                jet = jet_at(table, stored, place_of(&inner, 0), 0);
                if (way > 1 || isnan(jet.point.x)) {
                    shape = flat;
                    break;
                }
            }
            if (WANTS(NORMALS)) vstore3(shape.normal, 0, ROW(NORMALS, normal));
            if (WANTS(MEAN)) *ROW(MEAN, mean) = shape.mean;
            if (WANTS(GAUSSIAN)) *ROW(GAUSSIAN, gaussian) = shape.gaussian;
            real4 extremes = shape.mean + (real4)(1, -1, 0, 0) * shape.spread;
            if (WANTS(PRINCIPAL)) vstore2(extremes.xy, 0, ROW(PRINCIPAL, principal));
        }
    }
#if GATHERED
    barrier(CLK_LOCAL_MEM_FENCE);
    scatter(samples, POINTS, gathered[POINTS], point);
    scatter(samples, DU, gathered[DU], du), scatter(samples, DV, gathered[DV], dv);
#endif
}
