// Branch and bound over a surface: down its BVH, through the rings of tips, and into ever smaller cells.
//
// The search is the same for rays and for nearest points. It knows a query only by the functions that are declared
// below. rays.cl and nearest.cl each define the struct and those functions, so a program includes one of the two.
//
// Constants: REAL, WIDE, GIVEN; QUARTIC; SPLINE_RINGS, WIDTH.

#include "query/surfaces.cl"

typedef struct Query Query;

// Whatever is further than this does not matter. It shrinks as the query finds better points.
INLINE real limit_of(const Query *query);

// The distance below which the query cannot tell points apart.
INLINE real tolerance_of(const Query *query);

// For each of a node's four children, the least limit at which it matters.
INLINE real4 nearness_of_children(const Query *query, global const BvhNode *node);

// A piece in the query's own frame.
INLINE Piece seen_by(const Query *query, Piece piece);

// Looks at a cell of such a piece, and says whether it must be divided. A cell `is_top` unless it came from dividing.
INLINE bool visit_cell(Query *query, Piece piece, PieceId id, int sides, CellSquare square, bool is_top);

// Looks at what is left of a tip, which is within `reach` of its vertex, and says whether that still matters.
INLINE bool visit_tip(Query *query, PieceId tangent_plane, real4 vertex, real reach, bool is_last);

// ---- Down a BVH

// A node leaves three children waiting, and uses up two bits of a Morton code of up to 48, or of an index of 31.
#define STACK_SIZE 120
#define NO_LEAF (-1)

typedef struct {
    int index;  // a node, or the complement of a leaf
    real nearness;
} BvhChild;

// The children that wait their turn. Its height is a variable apart, so that it can stay in a register.
typedef struct {
    int index[STACK_SIZE];
    real nearness[STACK_SIZE];
} BvhStack;

// Returns the stack's height.
INLINE int start_at(BvhStack *stack, int root) {
    stack->index[0] = root;
    stack->nearness[0] = -ENDLESS;
    return 1;
}

// The child is always written, and is kept only if it matters. A CPU would often guess a branch here wrong.
INLINE void push_if_near(BvhStack *stack, int *height, BvhChild child, real limit) {
    stack->index[*height] = child.index;
    stack->nearness[*height] = child.nearness;
    *height += child.nearness <= limit ? 1 : 0;
}

INLINE void put_nearer_first(BvhChild *a, BvhChild *b) {
    bool swap = b->nearness < a->nearness;
    BvhChild nearer = {swap ? b->index : a->index, LESSER(b->nearness, a->nearness)};
    BvhChild further = {swap ? a->index : b->index, GREATER(a->nearness, b->nearness)};
    *a = nearer;
    *b = further;
}

// A sorting network.
INLINE void sort_four(BvhChild *a, BvhChild *b, BvhChild *c, BvhChild *d) {
    put_nearer_first(a, b);
    put_nearer_first(c, d);
    put_nearer_first(a, c);
    put_nearer_first(b, d);
    put_nearer_first(b, c);
}

// Follows the nearest child down to a leaf, and leaves the others on the stack. It may come to NO_LEAF.
INLINE int nearest_leaf_under(int index, BvhStack *stack, int *height, global const BvhNode *nodes,
                              const Query *query) {
    real limit = limit_of(query);
    while (index >= 0) {
        global const BvhNode *node = nodes + index;
        real4 nearness = nearness_of_children(query, node);
        BvhChild first = {node->children[0], nearness.s0};
        BvhChild second = {node->children[1], nearness.s1};
        BvhChild third = {node->children[2], nearness.s2};
        BvhChild fourth = {node->children[3], nearness.s3};
        sort_four(&first, &second, &third, &fourth);
        if (!(first.nearness <= limit)) return NO_LEAF;
        push_if_near(stack, height, fourth, limit);
        push_if_near(stack, height, third, limit);
        push_if_near(stack, height, second, limit);
        index = first.index;
    }
    return ~index;
}

// The next leaf that matters, roughly nearest first, or NO_LEAF when there are no more.
INLINE int next_leaf(BvhStack *stack, int *height, global const BvhNode *nodes, const Query *query) {
    while (*height > 0) {
        --*height;
        if (!(stack->nearness[*height] <= limit_of(query))) continue;  // the limit has shrunk since it was pushed
        int leaf = nearest_leaf_under(stack->index[*height], stack, height, nodes, query);
        if (leaf != NO_LEAF) return leaf;
    }
    return NO_LEAF;
}

// ---- Into a cell

#define DEEPEST_LEVEL 22  // a float cannot hold the middles of much smaller cells
// To the parts of one cell. It ends a search in which no bound tells the parts apart, and leaves the rest unseen.
#define MOST_VISITS (1 << 16)

INLINE bool is_odd(int number) { return (number & 1) != 0; }

INLINE CellIndex first_quarter_of(CellIndex cell) {
    CellIndex quarter = {cell.level + 1, 2 * cell.column, 2 * cell.row};
    return quarter;
}

INLINE CellIndex parent_of(CellIndex cell) {
    CellIndex parent = {cell.level - 1, cell.column / 2, cell.row / 2};
    return parent;
}

// A cell's quarters come row by row.
INLINE bool is_last_quarter(CellIndex cell) { return is_odd(cell.column & cell.row); }

INLINE CellIndex next_quarter(CellIndex cell) {
    bool ends_row = is_odd(cell.column);
    CellIndex next = {cell.level, ends_row ? cell.column - 1 : cell.column + 1, ends_row ? cell.row + 1 : cell.row};
    return next;
}

// Depth first through the quadtree under a cell. A cell's index says what comes next, so this needs no stack.
INLINE void search_cell(Query *query, Piece piece, PieceId id, int sides, CellIndex top) {
    Piece seen = seen_by(query, piece);
    CellIndex cell = top;
    for (int visits = 0; visits < MOST_VISITS; ++visits) {
        bool divide = !is_outside(sides, cell) &&
                      visit_cell(query, seen, id, sides, square_of(sides, cell), cell.level == top.level);
        if (divide && cell.level < DEEPEST_LEVEL) {
            cell = first_quarter_of(cell);
            continue;
        }
        while (cell.level > top.level && is_last_quarter(cell)) cell = parent_of(cell);
        if (cell.level == top.level) return;
        cell = next_quarter(cell);
    }
}

// ---- Over a surface

// A leaf is one cell, or a tip, which is searched ring by ring. Both go through one loop, so that the program holds
// only one copy of `search_cell`, which is most of its code.
INLINE void search_leaf(Query *query, const BottomLevel *bottom, int surface, int sides, Cell leaf) {
    bool is_tip = leaf.level == TIP;
    CellIndex top = {is_tip ? 0 : leaf.level, leaf.column, leaf.row};
    PieceId id = {is_tip ? NOT_STORED : leaf.piece.stored, leaf.piece.record, leaf.piece.number};

    // These are for a tip.
    PieceId tangent_plane = {leaf.piece.stored, leaf.piece.record, TANGENT_PLANE};
    real4 vertex = bottom->pieces[tangent_plane.stored].c[CONSTANT];
    real reach = 0;  // of this ring's pieces so far

    while (true) {
        Piece piece = piece_of(bottom, surface, id);
        if (is_tip) reach = fmax(reach, reach_of(piece, vertex, sides));
        search_cell(query, piece, id, sides, top);
        if (!is_tip) return;

        ++id.number;
        bool ring_is_done = id.number % PATCHES_PER_RING == 0;
        if (ring_is_done) {
            bool is_last = id.number == TANGENT_PLANE || reach <= tolerance_of(query);
            bool rest_matters = visit_tip(query, tangent_plane, vertex, reach, is_last);
            if (is_last || !rest_matters) return;
            reach = 0;
        }
    }
}

INLINE void search_surface(Query *query, const BottomLevel *bottom, int surface) {
    int sides = bottom->headers[surface].sides;
    BvhStack stack;
    int height = start_at(&stack, bottom->headers[surface].root);
    while (true) {
        int leaf = next_leaf(&stack, &height, bottom->nodes, query);
        if (leaf == NO_LEAF) return;
        search_leaf(query, bottom, surface, sides, bottom->cells[leaf]);
    }
}
