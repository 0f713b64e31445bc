// The set of edges that are to be split (tessellate/splitting.py).
//
// An edge is named by the owners of its two ends, so that all triangles along it find it, in whichever cells they are.
// The lower of the two has a linked list of requests. The order of a list varies from run to run, and it may have an
// edge twice. But every search finds the same request for an edge, and no result depends on which that is.

#include "tessellate/samples.cl"
#include <subdivlab.tessellate.splitting:REQUEST>

// `first_requests` has the start of each sample's list, or NONE. After those, it has the number of requests, less 1.
#define REQUEST_PARAMETERS global int *first_requests, global Request *requests

INLINE void request_split(REQUEST_PARAMETERS, int sample_count, int owner, int other_owner) {
    int request = atomic_inc(first_requests + sample_count) + 1;
    requests[request].higher_end = max(owner, other_owner);
    requests[request].middle = INT_MAX;
    requests[request].next = atomic_xchg(first_requests + min(owner, other_owner), request);
}

INLINE int find_request(REQUEST_PARAMETERS, int owner, int other_owner) {
    int request = first_requests[min(owner, other_owner)];
    while (request != NONE && requests[request].higher_end != max(owner, other_owner)) request = requests[request].next;
    return request;
}
