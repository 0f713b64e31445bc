// Storing pieces and boxing their cells (query/forest.py). One work-item takes one piece, or one tip.
//
// Constants: those of cells.cl.

#include "query/cells.cl"

#define BOXED_RINGS 3  // of a tip. The rest of it is inside a ball
#define ANCHOR_SAMPLES 16

// A record's pieces are one regular patch, or a leaf's rings and then its tip. A last job marks where they end.
typedef struct {
    int surface, record;  // `record` is -1 for the one cell of a surface with no faces
    int level;  // of a regular patch's cells. Those of each ring are one level coarser than the one before
    int first_piece, first_cell;
} Job;

INLINE int ring_level(Job job, int matrix) { return max(job.level - matrix / 3 - 1, 0); }

// One work-item takes one surface. Its anchor is the point nearest to the origin in a box around a few of its control
// points. So it is about as near to the whole surface as that is large, and is 0 for most models.
KERNEL find_anchors(SOURCE_PARAMETERS, int count, global wide4 *anchors) {
    int number = get_global_id(0);
    if (number >= count) return;
    Surface surface = surfaces[number];
    int samples = min(surface.record_count, ANCHOR_SAMPLES);
    wide4 low = (wide4)INFINITY, high = -low;
    for (long k = 0; k < samples; ++k) {
        PatchRecord record = records[surface.records + k * surface.record_count / samples];
        long row = (long)surface.points + indices[surface.indices + record.first_index];
        wide4 point = (wide4)(vload3(row, points), 0);
        low = fmin(low, point), high = fmax(high, point);
    }
    wide4 anchor = fmin(fmax((wide4)0, low), high);
    anchors[number] = is_finite(AS_REAL4(anchor)) ? anchor : (wide4)0;
}

KERNEL box_cells(SOURCE_PARAMETERS, global const wide4 *anchors, global const Job *jobs, int job_count,
                 global Piece *pieces, global Cell *cells, global Box *boxes) {
    int number = get_global_id(0), found = 0;
    if (number >= jobs[job_count].first_piece) return;
    for (int end = job_count; end - found > 1;) {
        int middle = found + (end - found) / 2;
        if (jobs[middle].first_piece <= number) found = middle;
        else end = middle;
    }
    Forest forest = {SOURCES, anchors};
    Job job = jobs[found];
    int sides = surfaces[job.surface].sides, matrix = number - job.first_piece, next = job.first_cell;
    for (int earlier = 0; earlier < matrix; ++earlier) {
        int side = 1 << ring_level(job, earlier);
        next += sides == 4 ? side * side : side * (side + 1) / 2;
    }
    Cell cell = {{number, job.record, matrix}, TIP};
    if (job.record < 0) {
        cells[next] = cell, boxes[next] = no_box();
        return;
    }
    bool leaf = charts[surfaces[job.surface].records + job.record].x < 0;
    bool tip = leaf && number + 1 == jobs[found + 1].first_piece;
    int level = leaf ? ring_level(job, matrix) : job.level;
    Piece piece;
    work_out(&piece, &forest, job.surface, job.record, tip ? VERTEX : matrix);
    pieces[number] = piece;
    if (tip) {
        real4 vertex = piece.c[0];
        Box box = no_box();
        real reach = 0;
        for (int k = 0; k < 3 * BOXED_RINGS; ++k) {
            work_out(&piece, &forest, job.surface, job.record, matrix + k);
            box = joined(box, box_of_cell(piece, square_at(sides, 0, 0, 0)));
            if (k / 3 == BOXED_RINGS - 1) reach = fmax(reach, reach_of(piece, vertex, sides));
        }
        cells[next] = cell, boxes[next] = joined(box, box_around(vertex, (real4)reach));
        return;
    }
    for (int row = 0; row < 1 << level; ++row)
        for (int column = 0; column < 1 << level && !is_outside(sides, level, column, row); ++column) {
            cell.code = level << 24 | row << 12 | column;
            cells[next] = cell, boxes[next++] = box_of_cell(piece, square_at(sides, level, column, row));
        }
}
