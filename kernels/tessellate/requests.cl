// The set of edges that are to be split (tessellate/splitting.py).
//
// An edge is named by two samples, on which all triangles along it agree, in whichever cells they are. The lower of the
// two has a linked list of requests. The order of a list varies from run to run, and it may have an edge twice. But
// every search finds the same request for an edge, and no result depends on which that is.

#include "tessellate/samples.cl"
#include <subdivlab.tessellate.splitting:FACE_LOG>
#include <subdivlab.tessellate.splitting:REQUEST>
#include <subdivlab.tessellate.splitting:TALLY>

// `requests` has room for all edges of all triangles, and is filled from its start. A sample's entry in
// `first_requests` starts its list.
//
// Two small arrays tell quickly where there is no request. `face_logs` has the last round in which each Ptex face had
// a requested edge, and `end_rounds` the lowest byte of the last in which each owner was an end of one.
#define REQUEST_PARAMETERS global Request *requests, global Tally *tally, global FaceLog *face_logs, int this_round
#define REQUEST_ARGUMENTS requests, tally, face_logs, this_round

// A set of a triangle's edges, with bit k for edge k.
typedef int Edges;

INLINE int place_of_largest(const real *values) {
    if (values[0] >= values[1] && values[0] >= values[2]) return 0;
    return values[1] >= values[2] ? 1 : 2;
}

INLINE Edges edge_of_largest(const real *values) { return 1 << place_of_largest(values); }

// The edge with the largest error, and any other that is about as bad, and too large by itself.
INLINE Edges edges_with_most(const real *errors, real tolerance) {
    real threshold = GREATER(tolerance, errors[place_of_largest(errors)] / 2);
    Edges edges = edge_of_largest(errors);
    for (int edge = 0; edge < 3; ++edge)
        if (errors[edge] > threshold) edges |= 1 << edge;
    return edges;
}

// The name of a triangle's edge, with the lower sample first. Along an arc, it is the owners of the ends. Inside a
// cell, a sample on an arc stands for itself: a face that has a vertex twice may join one sample to both copies of it.
INLINE int2 name_of_edge(SAMPLE_PARAMETERS, int start, int end) {
    bool is_inside = arc_along(SAMPLE_ARGUMENTS, start, end) == NONE;
    int a = is_inside && sample_arcs[start] != NONE ? start : owners[start];
    int b = is_inside && sample_arcs[end] != NONE ? end : owners[end];
    return (int2)(min(a, b), max(a, b));
}

// This is `atomic_xchg`, before which Intel's driver for CPUs would put a slow fence.
INLINE int put_first(global int *first, int request) {
    int expected = NONE;
    for (int found; (found = atomic_cmpxchg(first, expected, request)) != expected;) expected = found;
    return expected;
}

INLINE void request_splits(REQUEST_PARAMETERS, SAMPLE_PARAMETERS, global const int *triangles, int triangle,
                           Edges edges) {
    if (!edges) return;
    int next_free = atomic_add(&tally->requests, popcount(edges));
    for (int k = 0; k < 3; ++k) {
        if (!(edges & 1 << k)) continue;
        int request = next_free++;
        int start = triangles[3 * triangle + k];
        int end = triangles[3 * triangle + NEXT(k)];
        int2 name = name_of_edge(SAMPLE_ARGUMENTS, start, end);
        requests[request].lower_end = name.x;
        requests[request].higher_end = name.y;
        requests[request].middle = INT_MAX;
        requests[request].next = put_first(first_requests + name.x, request);

        end_rounds[owners[start]] = end_rounds[owners[end]] = this_round;
        face_logs[faces[start]].last_round = this_round;
        int arc = arc_along(SAMPLE_ARGUMENTS, start, end);
        if (arc == NONE) continue;
        for (int twin = arcs[arc].twin; twin != arc; twin = arcs[twin].twin)
            face_logs[faces[arc_samples[twin]]].last_round = this_round;
    }
}

// The request for a triangle's edge, or NONE.
INLINE int find_request(global const Request *requests, SAMPLE_PARAMETERS, int start, int end) {
    int2 name = name_of_edge(SAMPLE_ARGUMENTS, start, end);
    int request = first_requests[name.x];
    while (request != NONE && requests[request].higher_end != name.y) request = requests[request].next;
    return request;
}
