// Filling strips with triangles, once their samples are evaluated (tessellate/dicing.py). One work-item does one strip.
//
// A strip lies between two *chains* of samples that run the same way. Each triangle takes one step along one of them,
// and so there is a choice of two diagonals:
//
//      left    o-------o-------o---
//              | \   ?   /
//              |   \   /             The strip is convex in u and v, so either makes a true triangle there.
//              |   / ? \
//      right   o---------o-----o---

#include "tessellate/strips.cl"
#include "tessellate/targets.cl"

#define HARMLESS 0.5f  // a diagonal that uses no more than this share of the limits is as good as any other
#define ABOUT_AS_GOOD 1.01f

// ---- Choosing a diagonal

typedef struct {
    global const Surfel *surfels;
    real scale;
    real per_error, per_squared_length;
} Judge;

INLINE Judge judge_at(global const Surfel *surfels, TARGET_PARAMETERS, int face, real2 uv) {
    Limits limits = limits_at(targets, face_limits, face, uv);
    Judge judge = {surfels, targets.scale, 1 / (8 * limits.tolerance), 1 / (limits.max_edge * limits.max_edge)};
    return judge;
}

// The share of the limits that a diagonal uses, and its squared length.
INLINE real2 cost_of_step(Judge judge, Surfel step) {
    real3 chord = step.POINT * judge.scale;
    real3 turn = step.NORMAL;
    real squared_length = squared(chord);
    real for_error = fabs(inner(chord, turn)) * judge.per_error;
    return (real2)(largest_of(for_error, squared_length * judge.per_squared_length, HARMLESS), squared_length);
}

INLINE real2 cost_of(Judge judge, int start, int end) {
    return cost_of_step(judge, judge.surfels[end] - judge.surfels[start]);
}

// Of two that are about as good, this takes the first. Rounding would choose at random, which looks ragged, and which a
// CPU cannot predict.
INLINE bool is_cheaper(real2 cost, real2 other) {
    return cost.x == other.x ? cost.y <= ABOUT_AS_GOOD * other.y : cost.x <= ABOUT_AS_GOOD * other.x;
}

// ---- Strips between two chains

// Sample i is `first + i * stride`. But a side's last sample is the next side's first, and a column's samples are at
// the ends of rows, so there `first` is added to the start of row `i * stride`.
typedef struct {
    int first, last, stride, steps;
    global const int2 *row_starts;  // null, unless it is a column
} Chain;

INLINE int sample_of(Chain chain, int i) {
    if (chain.row_starts) return chain.first + chain.row_starts[i * chain.stride].x;
    return i == chain.steps ? chain.last : chain.first + i * chain.stride;
}

INLINE Chain chain_between(int first, int last) {
    Chain chain = {first, last, last < first ? -1 : 1, abs(last - first), 0};
    return chain;
}

INLINE Chain row_chain(global const int2 *row_start, int first_inner) {
    int samples = row_start[1].x - row_start[0].x;
    int first = first_inner + row_start[0].x;
    Chain chain = {first, first + samples - 1, 1, samples - 1, 0};
    return chain;
}

INLINE Chain side_chain(global const Cell *cell, global const int *arc_samples, int side) {
    if (side == APEX) return chain_between(side_start(cell, arc_samples, LEFT), side_start(cell, arc_samples, LEFT));
    int last = side_start(cell, arc_samples, (side + 1) % SIDES);
    Chain chain = {side_start(cell, arc_samples, side), last, 1, side_steps(cell, arc_samples, side), 0};
    return chain;
}

// The chain of inner samples that runs beside a side, the same way. `row_starts` is at the cell's first row.
INLINE Chain inner_chain(global const int2 *row_starts, int rows, int first_inner, int side) {
    if (side == BOTTOM) return row_chain(row_starts, first_inner);
    Chain up_the_right = {first_inner - 1, NONE, 1, rows - 1, row_starts + 1};  // each is just before the next row
    Chain down_the_left = {first_inner, NONE, -1, rows - 1, row_starts + rows - 1};
    if (side == RIGHT) return up_the_right;
    if (side == LEFT) return down_the_left;
    Chain top_row = row_chain(row_starts + rows - 1, first_inner);
    return chain_between(top_row.last, top_row.first);
}

INLINE real progress_of(Surfel surfel, real2 forward) { return surfel.s6 * forward.x + surfel.s7 * forward.y; }

// `pole` is the cell's pole, or NONE. A column runs straight toward it, so only the column's top may be joined to it.
INLINE void stitch_chains(Judge judge, Chain right, Chain left, int pole, global int *triangles) {
    global const Surfel *surfels = judge.surfels;
    int on_right = sample_of(right, 0);
    int on_left = sample_of(left, 0);
    int next_right = sample_of(right, min(1, right.steps));
    int next_left = sample_of(left, min(1, left.steps));
    real2 forward = surfels[sample_of(right, right.steps)].PTEX_UV - surfels[on_right].PTEX_UV;
    // The four surfels stay in registers. On a GPU, each read is a wait, and has a cache line of its own.
    Surfel at_right = surfels[on_right];
    Surfel at_left = surfels[on_left];
    Surfel ahead_right = surfels[next_right];
    Surfel ahead_left = surfels[next_left];
    int right_steps = 0;
    int left_steps = 0;
    for (int triangle = 0; triangle < right.steps + left.steps; ++triangle) {
        Surfel if_right = ahead_right - at_left;
        Surfel if_left = ahead_left - at_right;

        // A chain that has fallen a whole step behind must catch up.
        bool steps_right;
        if (left_steps == left.steps) steps_right = true;
        else if (right_steps == right.steps) steps_right = false;
        else if (on_right == pole) steps_right = true;
        else if (next_right == pole) steps_right = false;
        else if (progress_of(if_right, forward) < 0) steps_right = true;
        else if (progress_of(if_left, forward) < 0) steps_right = false;
        else steps_right = is_cheaper(cost_of_step(judge, if_right), cost_of_step(judge, if_left));

        triangles[3 * triangle] = on_right;
        triangles[3 * triangle + 2] = on_left;
        if (steps_right) {
            triangles[3 * triangle + 1] = on_right = next_right;
            next_right = sample_of(right, min(++right_steps + 1, right.steps));
            at_right = ahead_right;
            ahead_right = surfels[next_right];
        } else {
            triangles[3 * triangle + 1] = on_left = next_left;
            next_left = sample_of(left, min(++left_steps + 1, left.steps));
            at_left = ahead_left;
            ahead_left = surfels[next_left];
        }
    }
}

// ---- Cells with no inner samples

// Whether two of the samples round a cell lie on one side, where a diagonal would leave a triangle with no area.
INLINE bool share_a_side(global const Cell *cell, global const int *arc_samples, int a, int b) {
    int lower = min(a, b);
    int higher = max(a, b);
    for (int side = 0; side < SIDES; ++side)
        if (lower >= side_start(cell, arc_samples, side) && higher <= side_start(cell, arc_samples, side + 1))
            return true;
    return lower == side_start(cell, arc_samples, 0) && higher >= side_start(cell, arc_samples, LEFT);
}

// Cuts off a corner, and goes on from there both ways round.
INLINE void stitch_outline(Judge judge, global const Cell *cell, global const int *arc_samples, global int *triangles) {
    int first = side_start(cell, arc_samples, 0);
    int last = side_start(cell, arc_samples, SIDES) - 1;
#define AFTER(sample) ((sample) == last ? first : (sample) + 1)
#define BEFORE(sample) ((sample) == first ? last : (sample) - 1)

    int tip = NONE;
    real2 least_cost = 0;
    for (int side = 0; side < SIDES; ++side) {
        int corner = side_start(cell, arc_samples, side);
        if (share_a_side(cell, arc_samples, BEFORE(corner), AFTER(corner))) continue;
        real2 cost = cost_of(judge, BEFORE(corner), AFTER(corner));
        if (tip == NONE || !is_cheaper(least_cost, cost)) {
            tip = corner;
            least_cost = cost;
        }
    }
    if (tip == NONE) tip = first;  // the cell is one triangle
    int on_right = AFTER(tip);
    int on_left = BEFORE(tip);
    vstore3((int3)(tip, on_right, on_left), 0, triangles);

    for (int triangle = 1; triangle < last - first - 1; ++triangle) {
        int next_right = AFTER(on_right);
        int next_left = BEFORE(on_left);
        bool steps_right;
        if (share_a_side(cell, arc_samples, on_right, next_left)) steps_right = true;
        else if (share_a_side(cell, arc_samples, next_right, on_left)) steps_right = false;
        else steps_right = is_cheaper(cost_of(judge, next_right, on_left), cost_of(judge, on_right, next_left));

        vstore3((int3)(on_right, steps_right ? next_right : next_left, on_left), triangle, triangles);
        if (steps_right) on_right = next_right;
        else on_left = next_left;
    }
}

// ---- The kernel

KERNEL stitch_strips(int count, STRIP_PARAMETERS, global const int2 *strip_starts, int first_inner, SAMPLE_PARAMETERS,
                     TARGET_PARAMETERS, global int *triangles) {
    int strip = get_global_id(0);
    if (strip >= count) return;
    int index = strip_cells[strip];
    global const Cell *cell = cells + index;
    Plan plan = plans[index];
    triangles += 3 * (size_t)strip_starts[strip].y;
    Judge judge = judge_at(surfels, targets, face_limits, cell->face, uv_in_cell(cell, 0.5f, 0.5f));
    if (plan.inner_rows == 0) {
        stitch_outline(judge, cell, arc_samples, triangles);
        return;
    }

    int side = side_of_strip(plan, strip - cell_strips[index]);
    if (side == NONE) {
        Chain below = row_chain(strip_starts + strip, first_inner);
        stitch_chains(judge, below, row_chain(strip_starts + strip + 1, first_inner), NONE, triangles);
    } else {
        Chain inside = inner_chain(strip_starts + cell_strips[index], plan.inner_rows, first_inner, side);
        int top_left = side_start(cell, arc_samples, LEFT);
        int pole = features[top_left] & POLE ? top_left : NONE;
        stitch_chains(judge, side_chain(cell, arc_samples, side), inside, pole, triangles);
    }
}
