// Preconditioned conjugate gradients (fit/solver.py). The vectors have a row of three numbers for each vertex.
//
// No scalar leaves the device. An inner product is left in parts, one from each work-group, and the kernel that needs
// it adds those up. All launches have the same size, and all sums have a fixed order.
//
// Constants: WIDE; GROUP, a power of two.

#include "compute/dispatch.cl"
#include "fit/vectors.cl"

// The sum of what all work-items of the group have. Each of them gets it.
INLINE wide group_sum(wide own, local wide *sums) {
    int item = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);  // others may still be reading the sum before
    sums[item] = own;
    for (int reach = GROUP / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < reach) sums[item] += sums[item + reach];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return sums[0];
}

INLINE void write_part(global wide *parts, wide own, local wide *sums) {
    wide part = group_sum(own, sums);
    if (get_local_id(0) == 0) parts[get_group_id(0)] = part;
}

INLINE wide sum_of_parts(global const wide *parts, local wide *sums) {
    wide own = 0;
    for (size_t part = get_local_id(0); part < get_num_groups(0); part += GROUP) own += parts[part];
    return group_sum(own, sums);
}

// The preconditioner has a symmetric block for each row. With none, it is the identity.
INLINE wide3 preconditioned(global const wide *blocks, long row, wide3 residual) {
    return blocks ? times_symmetric(read_symmetric(blocks, row), residual) : residual;
}

// A residual's *square* is its inner product with its preconditioned self.
KERNEL start_solving(int rows, global const wide *blocks, global const wide *right_side, global wide *solution,
                     global wide *residual, global wide *direction, global wide *square_parts,
                     global wide *earlier_square) {
    local wide sums[GROUP];
    wide square = 0;
    SL_FOR_RANGE(row, rows) {
        wide3 r = vload3(row, right_side);
        vstore3((wide3)0, row, solution);
        vstore3((wide3)0, row, direction);
        vstore3(r, row, residual);
        square += inner3(r, preconditioned(blocks, row, r));
    }
    write_part(square_parts, square, sums);
    if (get_global_id(0) == 0) *earlier_square = 0;
}

// ---- One round is these three, with the matrix's `product` made from the `direction` after the first

KERNEL choose_direction(int rows, global const wide *blocks, global const wide *residual,
                        global const wide *square_parts, global const wide *earlier_square, global wide *direction) {
    local wide sums[GROUP];
    wide square = sum_of_parts(square_parts, sums);
    wide kept = *earlier_square > 0 ? square / *earlier_square : 0;
    SL_FOR_RANGE(row, rows) {
        wide3 downhill = preconditioned(blocks, row, vload3(row, residual));
        vstore3(downhill + kept * vload3(row, direction), row, direction);
    }
}

// This also keeps the square, whose parts the next kernel overwrites.
KERNEL measure_curvature(int rows, global const wide *direction, global const wide *product,
                         global const wide *square_parts, global wide *earlier_square, global wide *curvature_parts) {
    local wide sums[GROUP];
    wide curvature = 0;
    SL_FOR_RANGE(row, rows) curvature += inner3(vload3(row, direction), vload3(row, product));
    write_part(curvature_parts, curvature, sums);
    wide square = sum_of_parts(square_parts, sums);
    if (get_global_id(0) == 0) *earlier_square = square;
}

// Once the square is `small_enough` this stands still. Under a singular matrix, it would else follow rounding errors.
KERNEL go_along(int rows, global const wide *blocks, global const wide *direction, global const wide *product,
                global const wide *earlier_square, global const wide *small_enough,
                global const wide *curvature_parts, global wide *solution, global wide *residual,
                global wide *square_parts) {
    local wide sums[GROUP];
    wide curvature = sum_of_parts(curvature_parts, sums);
    wide distance = curvature > 0 && *earlier_square > *small_enough ? *earlier_square / curvature : 0;
    wide square = 0;
    SL_FOR_RANGE(row, rows) {
        wide3 r = vload3(row, residual) - distance * vload3(row, product);
        vstore3(vload3(row, solution) + distance * vload3(row, direction), row, solution);
        vstore3(r, row, residual);
        square += inner3(r, preconditioned(blocks, row, r));
    }
    write_part(square_parts, square, sums);
}
