// Branch and bound over a surface: down its BVH, through the rings of tips, and into ever smaller cells.
//
// The search is the same for rays and for nearest points. It knows a query only by the functions that are declared
// below. rays.cl and nearest.cl each define those, and before they include this file, the struct `Query`. A search
// changes only its field `found`.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC; REAL_BYTES, the size of a REAL; PREFETCH.

#include "compute/prefetch.cl"
#include "query/tips.cl"

// Whatever is further than this does not matter. It shrinks as the query finds better points.
INLINE real limit_of(const Query *query);

// The distance below which the query cannot tell points apart.
INLINE real tolerance_of(const Query *query);

// For each of a node's children, the least limit at which it matters. None is negative.
INLINE real8 nearness_of_children(const Query *query, global const BvhNode *node);

// Looks at a leaf in the quick way that its slabs allow, and says whether that has settled it.
INLINE bool settle_leaf(Query *query, const BottomLevel *bottom, int sides, global const Cell *leaf);

// A piece in the query's own frame.
INLINE Piece seen_by(const Query *query, Piece piece);

// Looks at a cell of such a piece, and says how it must be divided. A cell `is_top` unless it came from dividing.
INLINE int visit_cell(Query *query, Piece piece, PieceId id, int sides, CellRange range, bool is_top);

// Whether anything within some slabs may matter.
INLINE bool is_near(const Query *query, Slabs slabs);

// Looks at an extraordinary vertex, which stands for a tip that is too small to divide.
INLINE void visit_vertex(Query *query, PieceId tangent_plane, real4 vertex);

// ---- Down a BVH
//
// A child's *rank* is the leading bits of its nearness, as an integer, with its lane in place of the last three. So the
// least of a node's ranks says both which child is the nearest, and whether that matters.

#define DEEPEST_BVH 12  // levels of nodes, as query/bvh.py limits them
#define NO_LEAF (-1)
#define LANE_MASK (NODE_WIDTH - 1)
#define LANES_IN_ORDER ((int8)(0, 1, 2, 3, 4, 5, 6, 7))
#define VISITED INT_MAX  // in place of a rank

#if REAL_BYTES == 8
#define LEADING_BITS(x) ((int)(as_long(x) >> 32))
#define LEADING_BITS_OF_EACH(x) convert_int8(as_long8(x) >> 32)
#else
#define LEADING_BITS as_int
#define LEADING_BITS_OF_EACH as_int8
#endif

// The nodes above the one at hand that still have children waiting.
typedef struct {
    int8 ranks[DEEPEST_BVH];
    int least_rank[DEEPEST_BVH];
    int node[DEEPEST_BVH];
} BvhStack;

// Where a search is. This is apart from the stack, so that it can stay in registers.
typedef struct {
    int8 ranks;
    int least_rank;
    int node;
    int height;  // of the stack
} BvhWalk;

INLINE int least_of(int8 ranks) {
    int4 four = min(ranks.lo, ranks.hi);
    four = min(four, four.zwxy);
    return min(four, four.yxwz).x;
}

INLINE void enter_node(BvhWalk *walk, global const BvhNode *nodes, int node, const Query *query) {
    walk->ranks = (LEADING_BITS_OF_EACH(nearness_of_children(query, nodes + node)) & ~LANE_MASK) | LANES_IN_ORDER;
    walk->least_rank = least_of(walk->ranks);
    walk->node = node;
}

// One length serves both kinds of child, which saves a branch.
INLINE void prefetch_child(global const BvhNode *nodes, global const Cell *cells, int child) {
    global const void *address = child < 0 ? (global const void *)(cells + ~child) : nodes + child;
    prefetch_bytes(address, sizeof(BvhNode));
}

// The next leaf that matters, roughly nearest first, or NO_LEAF when there are no more. If the leaves are `cells`, each
// child is fetched while the one before it is searched.
INLINE int next_leaf(BvhWalk *walk, BvhStack *stack, global const BvhNode *nodes, global const Cell *cells,
                     const Query *query) {
    int limit = LEADING_BITS(limit_of(query)) | LANE_MASK;
    while (true) {
        while (walk->least_rank > limit) {
            if (walk->height == 0) return NO_LEAF;
            int top = --walk->height;
            walk->ranks = stack->ranks[top];
            walk->least_rank = stack->least_rank[top];
            walk->node = stack->node[top];
        }
        int child = nodes[walk->node].children[walk->least_rank & LANE_MASK];
        walk->ranks = select(walk->ranks, (int8)VISITED, walk->ranks == walk->least_rank);
        walk->least_rank = least_of(walk->ranks);
        int following = nodes[walk->node].children[walk->least_rank & LANE_MASK];
        if (cells) prefetch_child(nodes, cells, following);
        if (child < 0) return ~child;

        // The node is always written, and is kept only if it still matters. A CPU would often guess a branch wrong.
        stack->ranks[walk->height] = walk->ranks;
        stack->least_rank[walk->height] = walk->least_rank;
        stack->node[walk->height] = walk->node;
        walk->height += walk->least_rank <= limit ? 1 : 0;
        enter_node(walk, nodes, child, query);
    }
}

// ---- Into a cell

#define DEEPEST_LEVEL 22  // along each side. A float cannot hold the middles of much smaller cells
// To the parts of one cell. It ends a search in which no bound tells the parts apart, and leaves the rest unseen.
#define MOST_VISITS (1 << 16)

// One part of a cell, in a grid of 2^levels. The last bits of the two masks say how its parent was divided, and so on.
typedef struct {
    int2 place;
    int2 levels;
    ulong halved_s, halved_t;
} CellPath;

INLINE bool is_odd(int number) { return (number & 1) != 0; }
INLINE bool is_whole(const CellPath *path) { return path->levels.x + path->levels.y == 0; }
INLINE int2 last_halving(const CellPath *path) { return (int2)(path->halved_s & 1, path->halved_t & 1); }

INLINE void go_to_first_part(CellPath *path, int division) {
    path->halved_s = path->halved_s << 1 | ((division & HALVE_S) != 0 ? 1 : 0);
    path->halved_t = path->halved_t << 1 | ((division & HALVE_T) != 0 ? 1 : 0);
    path->place <<= last_halving(path);
    path->levels += last_halving(path);
}

// Parts come row by row. Returns false when all are done.
INLINE bool go_to_next_part(CellPath *path) {
    while (!is_whole(path)) {
        int2 halving = last_halving(path);
        if (halving.x == 1 && !is_odd(path->place.x)) {
            ++path->place.x;
            return true;
        }
        if (halving.y == 1 && !is_odd(path->place.y)) {
            path->place += (int2)(-halving.x, 1);
            return true;
        }
        path->place >>= halving;
        path->levels -= halving;
        path->halved_s >>= 1;
        path->halved_t >>= 1;
    }
    return false;
}

// Depth first through the parts of a cell. A part's path says what comes next, so this needs no stack.
INLINE void search_cell(Query *query, Piece piece, PieceId id, int sides, CellRange top) {
    Piece seen = seen_by(query, piece);
    CellPath path = {(int2)0, (int2)0, 0, 0};
    for (int visits = 0; visits < MOST_VISITS; ++visits) {
        // Halved cells are always quartered, so only a square part can be on the long side, or beyond it.
        int2 counts = (int2)1 << path.levels;
        bool of_triangle = top.halved && counts.x == counts.y;
        int division = KEEP_WHOLE;
        if (!of_triangle || path.place.x + path.place.y < counts.x) {
            CellRange part = cell_in_grid(path.place, counts, of_triangle);
            part.middle = in_piece(top, 2 * part.middle - 1);
            part.radius *= 2 * top.radius;
            division = visit_cell(query, seen, id, sides, part, is_whole(&path));
        }
        int possible = (path.levels.x < DEEPEST_LEVEL ? HALVE_S : 0) | (path.levels.y < DEEPEST_LEVEL ? HALVE_T : 0);
        if (division != KEEP_WHOLE) division = (division & possible) != 0 ? division & possible : possible;
        if (division != KEEP_WHOLE) go_to_first_part(&path, division);
        else if (!go_to_next_part(&path)) return;
    }
}

// ---- Over a surface

// A leaf is one cell, or a tip, which is searched ring by ring. Both go through one loop, so that the program holds
// only one copy of `search_cell`, which is most of its code.
static __attribute__((noinline)) void search_leaf(Query *query, const BottomLevel *bottom, int surface, int leaf) {
    SurfaceHeader header = bottom->headers[surface];
    PieceId own = bottom->cells ? bottom->cells[leaf].piece : piece_in_surface(header, leaf);
    CellRange top = bottom->cells ? range_of(bottom->cells + leaf, header.sides) : whole_piece(header.sides);
    PieceId id = is_tip(own) ? (PieceId){NOT_STORED, own.record, PATCHES_PER_RING * header.stored_rings} : own;
    bool needs_bounds = is_tip(own) && !bottom->cells;
    while (id.number != TANGENT_PLANE) {
        if (needs_bounds) {
            TipBounds tip;
            bound_tip(&tip, bottom, surface, id.record, id.number / PATCHES_PER_RING);
            if (!is_near(query, slabs_of_tip(&tip))) return;
            real room_for_rounding = 2 * ROUNDING_ROOM * largest(furthest_from_origin(tip.box));
            if (longest_side(tip.box) - room_for_rounding <= tolerance_of(query) / 2) break;
        }
        search_cell(query, piece_of(bottom, surface, id), id, header.sides, top);
        if (!is_tip(own)) return;
        ++id.number;
        needs_bounds = id.number % PATCHES_PER_RING == 0;
    }
    visit_vertex(query, own, piece_of(bottom, surface, own).c[CONSTANT]);
}

INLINE void search_surface(Query *query, const BottomLevel *bottom, int surface) {
    int sides = bottom->headers[surface].sides;
    BvhStack stack;
    BvhWalk walk = {.height = 0};
    enter_node(&walk, bottom->nodes, surface, query);
    while (true) {
        int leaf = next_leaf(&walk, &stack, bottom->nodes, bottom->cells, query);
        if (leaf == NO_LEAF) return;
        if (bottom->pieces) prefetch_bytes(bottom->pieces + bottom->cells[leaf].piece.stored, sizeof(Piece));
        if (bottom->cells && settle_leaf(query, bottom, sides, bottom->cells + leaf)) continue;

        // This is a real call, so it gets copies. The query itself can then stay in registers.
        Query in_memory = *query;
        BottomLevel arrays = *bottom;
        search_leaf(&in_memory, &arrays, surface, leaf);
        query->found = in_memory.found;
    }
}
