// The limit surface at (face, u, v) samples. limit/launch.py launches this, for each frame of the data.
//
// One work-item takes BATCH samples, in two passes. The first locates them all, LANES at a time, and asks for their
// polynomials to be fetched. The second evaluates them one by one. By then a CPU has those polynomials in its cache.
//
//      locate.cl      finds each sample's patch (quadtree.cl), and its polynomial in that patch (rings.cl)
//      store.cl       has that polynomial stored, or works it out (polynomials.cl)
//      jets.cl        evaluates it with its derivatives, and curvature.cl gives the normal and the curvatures
//      surface.cl     takes a sample through those steps
//      outputs.cl     writes what is wanted
//
// Constants: BATCH, a multiple of LANES; PREFETCH; FACE and UV, the types of the samples' arrays; SIDES, of a face;
// BILINEAR, if all patches are.

#include "limit/outputs.cl"
#include "limit/surface.cl"
#include <subdivlab.limit.launch:ARRAY_OFFSETS>

// ---- Keeping the samples

// Writes a copy of samples. Those with no patch become misses, since a bad 64-bit face may wrap to a good int.
INLINE void copy_samples(const SampleLanes *samples, const LocationLanes *locations, global int *faces,
                         global coordinate *uvs, int left) {
    LANES_OF(int) face;
    face.all = pick(locations->record.all == ABSENT, ABSENT, TO(int, samples->face.all));
#if LANES > 1
    if (left >= LANES) {
        coordinates first_half, second_half;
        first_half.even = samples->u.all.lo;
        first_half.odd = samples->v.all.lo;
        second_half.even = samples->u.all.hi;
        second_half.odd = samples->v.all.hi;
        vstore16(face.all, 0, faces);
        vstore16(first_half, 0, uvs);
        vstore16(second_half, 1, uvs);
        return;
    }
#endif
    for (int lane = 0; lane < min(left, LANES); ++lane) {
        faces[lane] = face.each[lane];
        uvs[2 * lane] = samples->u.each[lane];
        uvs[2 * lane + 1] = samples->v.each[lane];
    }
}

// ---- The kernel

// The rows of one frame follow those of the frame before.
INLINE OutputArray output_array(global real *buffer, ArrayOffsets offsets, int output, local real *gathered) {
    long step = offsets.output_steps[output];
    long start = offsets.output_starts[output] + get_global_id(1) * offsets.rows_in_frame * step;
    OutputArray array = {buffer + start, step, gathered};
    return array;
}

// `kept_faces` and `kept_uvs`, unless null, get a copy of the samples. An output that is not wanted is null.
KERNEL evaluate(PATCH_DATA_PARAMETERS, PatchCounts counts, global const Polynomial *restrict stored,
                global const uint *restrict top, global const uint *restrict entries, long sample_count,
                ArrayOffsets offsets, global const FACE *faces, global const coordinate *uvs, global int *kept_faces,
                global coordinate *kept_uvs, global real *out_points, global real *out_du, global real *out_dv,
                global real *out_duu, global real *out_duv, global real *out_dvv, global real *out_normals,
                global real *out_mean_curvature, global real *out_gaussian_curvature,
                global real *out_principal_curvatures, global int *out_patch) {
    local real gathered_points[GATHERED_NUMBERS];
    local real gathered_du[GATHERED_NUMBERS];
    local real gathered_dv[GATHERED_NUMBERS];
    points += first_number_of_frame(counts);
    stored += first_stored_of_frame(counts);
    PatchedSurface surface = {{entries, top, counts.top_depth}, counts, {records, indices, matrices, points}, stored};
    OutputArrays out;
    out.points = output_array(out_points, offsets, POINTS, gathered_points);
    out.du = output_array(out_du, offsets, DU, gathered_du);
    out.dv = output_array(out_dv, offsets, DV, gathered_dv);
    out.duu = output_array(out_duu, offsets, DUU, 0);
    out.duv = output_array(out_duv, offsets, DUV, 0);
    out.dvv = output_array(out_dvv, offsets, DVV, 0);
    out.normals = output_array(out_normals, offsets, NORMALS, 0);
    out.mean_curvature = output_array(out_mean_curvature, offsets, MEAN_CURVATURE, 0);
    out.gaussian_curvature = output_array(out_gaussian_curvature, offsets, GAUSSIAN_CURVATURE, 0);
    out.principal_curvatures = output_array(out_principal_curvatures, offsets, PRINCIPAL_CURVATURES, 0);

    // This work-item's samples. The loops test BATCH as well as `count`, so that they vanish if BATCH is 1.
    long first = get_global_id(0) * BATCH;
    int count = clamp(sample_count - first, 0L, (long)BATCH);
    faces += offsets.face_start + first;
    uvs += offsets.uv_start + 2 * first;

    LocationLanes located[BATCH / LANES];
    for (int i = 0; i < BATCH && i < count; i += LANES) {
        SampleLanes samples;
        read_samples(&samples, faces + i, uvs + 2 * i, count - i);
        LocationLanes *locations = &located[i / LANES];
        locate(locations, surface.tree, records, counts, &samples);
        prefetch_polynomials(stored, locations);
        if (kept_faces && get_global_id(1) == 0)
            copy_samples(&samples, locations, kept_faces + first + i, kept_uvs + 2 * (first + i), count - i);
    }

    for (uint i = 0; i < BATCH && i < (uint)count; ++i) {
        long sample = first + i;
        Location at = location_in_lane(&located[i / LANES], i % LANES);
        if (WANTS(PATCH)) out_patch[offsets.output_starts[PATCH] + sample * offsets.output_steps[PATCH]] = at.record;
        if (WANTS_ONLY(PATCH)) continue;
        for (int chunk = 0; chunk < CHUNKS; ++chunk) {
            SurfaceJet jet = jet_at(surface, at, chunk);
            write_jet(out, sample, chunk, jet);
            if (WANTS_SHAPE) write_shape(out, sample, shape_near(surface, jet, faces + i, uvs + 2 * i));
        }
    }

#if GATHERS
    barrier(CLK_LOCAL_MEM_FENCE);
    if (WANTS(POINTS)) write_gathered(out.points, sample_count);
    if (WANTS(DU)) write_gathered(out.du, sample_count);
    if (WANTS(DV)) write_gathered(out.dv, sample_count);
#endif
}
