// The weights of subdivision. No other kernel file spells one.
//
// Those that depend on a vertex's valence or on sharpness are not here. They arrive in a buffer, from
// mesh/rules/weights.py and mesh/rules/creases.py.
//
// These are macros, which need the type `real` and the constant SIDES.

// The cubic B-spline (Lane and Riesenfeld 1980), which is also the crease rule. A regular grid of Catmull and Clark
// (1978) is this curve along x and then along y.
//
//     1/2 --- * --- 1/2          1/8 --- 6/8 --- 1/8
#define MIDPOINT_END ((real)1 / 2)
#define SPLINE_CENTRE ((real)6 / 8)
#define SPLINE_NEIGHBOUR ((real)1 / 8)

// Loop (1987), on an edge and at a vertex of valence 6.
//
//            1/8                   1/16   1/16
//     3/8 --- * --- 3/8         1/16  10/16  1/16
//            1/8                   1/16   1/16
#define LOOP_EDGE_END ((real)3 / 8)
#define LOOP_EDGE_OPPOSITE ((real)1 / 8)
#define LOOP_CENTRE ((real)10 / 16)
#define LOOP_NEIGHBOUR ((real)1 / 16)

// Catmull and Clark (1978): an edge's point is the mean of its two ends and its two face points. OpenSubdiv's
// smooth-triangle rule (sdc/catmarkScheme.h) gives the point of a triangle more.
#define EDGE_FACE_POINT ((real)1 / 4)
#define EDGE_SMOOTH_TRIANGLE ((real)47 / 100)

// Those below follow from those above. They are binary fractions, so they are exact.

// A corner's weight in the point of its quad.
#define QUAD_CORNER (MIDPOINT_END * MIDPOINT_END)

// The weight by valence of a regular vertex, which is 1/16 in both schemes. In a grid of quads, the far corner of a
// quad reaches the vertex only through that quad's point.
#define REGULAR_NEIGHBOUR (SIDES == 3 ? LOOP_NEIGHBOUR : SPLINE_NEIGHBOUR * SPLINE_NEIGHBOUR / QUAD_CORNER)
