// The set of edges that are to be split (tessellate/splitting.py).
//
// An edge is named by the owners of its two ends, so that all triangles along it find it, in whichever cells they are.
// The lower of the two has a linked list of requests. The order of a list varies from run to run, and it may have an
// edge twice. But every search finds the same request for an edge, and no result depends on which that is.

#include "tessellate/samples.cl"
#include <subdivlab.tessellate.splitting:REQUEST>

// `heads` has each sample's first request, after a mark for each Ptex face that has such an edge. So one fill with
// NONE empties the set. The request for edge k of triangle t is number 3 t + k.
#define REQUEST_PARAMETERS global int *heads, int face_count, global Request *requests
#define REQUEST_ARGUMENTS heads, face_count, requests
#define MARKED 0

INLINE global int *face_marks(REQUEST_PARAMETERS) { return heads; }
INLINE global int *first_requests(REQUEST_PARAMETERS) { return heads + face_count; }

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

INLINE void request_splits(REQUEST_PARAMETERS, SAMPLE_PARAMETERS, global const int *triangles, int triangle,
                           Edges edges) {
    for (int k = 0; k < 3; ++k) {
        if (!(edges & 1 << k)) continue;
        int request = 3 * triangle + k;
        int start = triangles[request];
        int end = triangles[3 * triangle + NEXT(k)];
        global int *first = first_requests(REQUEST_ARGUMENTS) + min(owners[start], owners[end]);
        requests[request].higher_end = max(owners[start], owners[end]);
        requests[request].middle = INT_MAX;
        requests[request].next = atomic_xchg(first, request);

        face_marks(REQUEST_ARGUMENTS)[faces[start]] = MARKED;
        int arc = arc_along(sample_arcs, arcs, arc_samples, start, end);
        if (arc == NONE) continue;
        for (int twin = arcs[arc].twin; twin != arc; twin = arcs[twin].twin)
            face_marks(REQUEST_ARGUMENTS)[faces[arc_samples[twin]]] = MARKED;
    }
}

INLINE int find_request(REQUEST_PARAMETERS, int owner, int other_owner) {
    int request = first_requests(REQUEST_ARGUMENTS)[min(owner, other_owner)];
    while (request != NONE && requests[request].higher_end != max(owner, other_owner)) request = requests[request].next;
    return request;
}
