// Storing pieces and boxing their cells (query/forest.py). One work-item takes one piece, or one tip.
//
// Constants: those of cells.cl.

#define BOXED_RINGS 3  // of a tip. The rest of it is inside a ball

typedef struct {
    int surface, record, matrix, level, first_cell;  // `record` is -1 for the one cell of a surface with no faces
} Job;

KERNEL box_cells(SOURCE_PARAMETERS, global const Job *jobs, int count, global Piece *pieces, global Cell *cells,
                 global Box *boxes) {
    int number = get_global_id(0);
    if (number >= count) return;
    Forest forest = {SOURCES};
    Job job = jobs[number];
    Cell cell = {{number, job.record, job.matrix}, TIP};
    int sides = surfaces[job.surface].sides, next = job.first_cell;
    if (job.record < 0) {
        cells[next] = cell, boxes[next] = no_box();
        return;
    }
    Piece piece;
    work_out(&piece, &forest, job.surface, job.record, job.level == TIP ? VERTEX : job.matrix);
    pieces[number] = piece;
    if (job.level == TIP) {
        real4 vertex = piece.c[0];
        Box box = no_box();
        real reach = 0;
        for (int k = 0; k < 3 * BOXED_RINGS; ++k) {
            work_out(&piece, &forest, job.surface, job.record, job.matrix + k);
            box = joined(box, box_of_cell(piece, square_at(sides, 0, 0, 0)));
            if (k / 3 == BOXED_RINGS - 1) reach = fmax(reach, reach_of(piece, vertex, sides));
        }
        cells[next] = cell, boxes[next] = joined(box, box_around(vertex, (real4)reach));
        return;
    }
    for (int row = 0; row < 1 << job.level; ++row)
        for (int column = 0; column < 1 << job.level && !is_outside(sides, job.level, column, row); ++column) {
            cell.code = job.level << 24 | row << 12 | column;
            cells[next] = cell, boxes[next++] = box_of_cell(piece, square_at(sides, job.level, column, row));
        }
}
