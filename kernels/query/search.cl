// Branch and bound over a surface: down its hierarchy, through the rings of tips, and into ever smaller cells.
//
// A file before this one says what is sought. It defines `Query`, whose `limit` shrinks as better places are found, and
//
//     nearness(query, node)                       for each child, the least `limit` at which it matters
//     seen_by(query, piece)                       the piece in the query's own frame
//     visit_cell(query, piece, name, ...)         whether the cell must be divided
//     visit_tip(query, name, vertex, reach, last) whether what is left of a tip, within `reach` of its vertex, matters

#define STACK 120  // three for every two bits of a Morton code and an index
#define DEEPEST 22
#define MOST_VISITS (1 << 16)  // to the parts of one cell

typedef struct {
    int nodes[STACK];
    real nearness[STACK];
} Stack;

INLINE int start_at(Stack *stack, int root) {
    stack->nodes[0] = root, stack->nearness[0] = -ENDLESS;
    return 1;
}

// The next leaf that matters, roughly nearest first, or -1.
INLINE int next_leaf(Stack *stack, int *height, global const Node *nodes, const Query *query) {
    while (*height) {
        --*height;
        if (!(stack->nearness[*height] <= query->limit)) continue;
        for (int at = stack->nodes[*height];;) {
            if (at < 0) return ~at;
            global const Node *node = nodes + at;
            real4 near = nearness(query, node);
            real a = near.x, b = near.y, c = near.z, d = near.w;
            int A = node->children[0], B = node->children[1], C = node->children[2], D = node->children[3];
#define ORDER(x, X, y, Y) { bool swap = y < x; real z = LESSER(y, x); int Z = swap ? Y : X; \
                            y = GREATER(x, y), Y = swap ? X : Y, x = z, X = Z; }
            ORDER(a, A, b, B) ORDER(c, C, d, D) ORDER(a, A, c, C) ORDER(b, B, d, D) ORDER(b, B, c, C)
            if (!(a <= query->limit)) break;
#define PUSH(x, X) stack->nodes[*height] = X, stack->nearness[*height] = x, *height += x <= query->limit;
            PUSH(d, D) PUSH(c, C) PUSH(b, B)
            at = A;
        }
    }
    return -1;
}

// Depth first through a quadtree, which needs no stack.
INLINE void search_cell(Query *query, Piece piece, Name name, int sides, int code) {
    int top = code >> 24, level = top, row = code >> 12 & 4095, column = code & 4095;
    piece = seen_by(query, piece);
    for (int visits = 0; visits < MOST_VISITS; ++visits) {
        bool divide = !is_outside(sides, level, column, row) &&
                      visit_cell(query, piece, name, sides, square_at(sides, level, column, row), level == top);
        if (divide && level < DEEPEST) {
            ++level, column *= 2, row *= 2;
            continue;
        }
        while (level > top && column & row & 1) --level, column /= 2, row /= 2;
        if (level == top) return;
        row += column & 1, column ^= 1;
    }
}

INLINE void search_surface(Query *query, const Forest *forest, int surface) {
    Stack stack;
    int height = start_at(&stack, forest->surfaces[surface].root), sides = forest->surfaces[surface].sides;
    for (int leaf; (leaf = next_leaf(&stack, &height, forest->nodes, query)) >= 0;) {
        Cell cell = forest->cells[leaf];
        bool tip = cell.code == TIP;
        Name name = {tip ? -1 : cell.name.piece, cell.name.record, cell.name.matrix};
        real4 vertex = forest->pieces[cell.name.piece].c[0];
        for (real reach = 0;;) {
            Piece piece = piece_named(forest, surface, name);
            if (tip) reach = fmax(reach, reach_of(piece, vertex, sides));
            search_cell(query, piece, name, sides, tip ? 0 : cell.code);
            if (!tip) break;
            if (++name.matrix % 3) continue;
            Name plane = {cell.name.piece, name.record, VERTEX};
            bool last = name.matrix == VERTEX || reach <= query->tolerance;
            if (!visit_tip(query, plane, vertex, reach, last) || last) break;
            reach = 0;
        }
    }
}
