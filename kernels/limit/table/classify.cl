// Deciding which faces of a part are patches, and of what kind (limit/table/builder.py). One work-item takes one face.
//
//      kind of patch      its corners
//      regular            are all settled and regular
//      extraordinary      are all settled, and one is not regular
//      single-crease      would be those of a regular quad, but for a straight semi-sharp crease along one side
//
// Any other face is split, and then *wants* its vertices: split.cl keeps all that touches those.
//
// Constants: those of fans.cl; HIGH_VALENCE_POINTS, the length of such a patch's list of control points.

#include "limit/table/fans.cl"
#include <subdivlab.limit.bases.regular:TriangleCase>
#include <subdivlab.limit.table.edited:FaceMark>
#include <subdivlab.limit.table.entries:EntryKind>
#include <subdivlab.limit.table.patches:PATCH_PARAM>

#define REGULAR_VALENCE (SIDES == 3 ? 6 : 4)

// Which kind of regular corner one is, if any.
enum { IN_SHEET, ON_CREASE, AT_SHARP_CORNER, IRREGULAR };

typedef struct {
    int kind;  // an EntryKind, without a corner
    int turn;  // the corner from which the control points are listed
    int basis;  // as limit/table/matrices.py numbers them
    int listed_points;  // of an extraordinary patch
} Verdict;

#define SPLIT ((Verdict){NODE, 0, 0, 0})

INLINE int final_rule_at(const Part *part, int h) { return final_rule_of(part, part->vertices[part->corners[h]]); }

INLINE int regularity_of(Fan fan, int rule) {
    if (fan.shape == CLOSED && rule == SMOOTH && fan.faces == REGULAR_VALENCE) return IN_SHEET;
    if (fan.shape == OPEN && rule == CREASE && fan.faces == REGULAR_VALENCE / 2) return ON_CREASE;
    return rule == CORNER && fan.faces == 1 ? AT_SHARP_CORNER : IRREGULAR;
}

// ---- Regular patches

// Where a triangle is in the fan of a regular corner.
INLINE int triangle_case_of(Fan fan) {
    if (fan.shape == CLOSED) return INSIDE;
    if (fan.faces == 1) return ALONE;
    if (fan.position == 0) return FIRST;
    return fan.position == fan.faces - 1 ? LAST : MIDDLE;
}

// One corner's digit in the code of `mirror_matrix` (limit/bases/regular.py).
#define MIRROR_BASE (SIDES == 4 ? 2 : ALONE + 1)
INLINE int mirror_digit_of(Fan fan) {
    bool leaves_along_sharp_edge = fan.shape != CLOSED && fan.position == 0;
    if (SIDES == 4) return leaves_along_sharp_edge ? 1 : 0;
    return triangle_case_of(fan);
}

// ---- Extraordinary patches

// Around an extraordinary patch, only the creases that leave its vertex may pass.
INLINE bool is_isolated(const Part *part, int face, int turn, const int *regularity) {
    int h = turned_corner(part, face, turn, 0);
    int wanted_after = is_infinitely_sharp(part, part->sides[h]) ? ON_CREASE : IN_SHEET;
    int wanted_before = is_infinitely_sharp(part, side_behind(part, h)) ? ON_CREASE : IN_SHEET;
    if (regularity[(turn + 1) % SIDES] != wanted_after) return false;
    if (regularity[(turn + SIDES - 1) % SIDES] != wanted_before) return false;
    return SIDES == 3 || regularity[(turn + 2) % SIDES] == IN_SHEET;
}

INLINE Verdict extraordinary_verdict(const Part *part, int h, int turn, Fan fan) {
    if (has_high_valence(fan)) {
        int along_x = is_infinitely_sharp(part, part->sides[h]) ? SHARP_ALONG_X : 0;
        int along_y = is_infinitely_sharp(part, side_behind(part, h)) ? SHARP_ALONG_Y : 0;
        return (Verdict){EXTRAORDINARY, turn, FIRST_HIGH_VALENCE_BASIS + along_x + along_y, HIGH_VALENCE_POINTS};
    }
    int rule = final_rule_at(part, h);
    int sector = (fan.faces * (OPEN + 1) + fan.shape) * (CORNER + 1) + rule;
    int basis = FIRST_SECTOR_BASIS + sector * MOST_FACES_OTHERWISE + fan.position;
    return (Verdict){EXTRAORDINARY, turn, basis, ring_size(fan, rule) + OUTER_COUNT};
}

// ---- Single-crease patches

// What is left of a side's finite sharpness, under the uniform rule. It is infinite for an infinitely sharp one.
INLINE real sharpness_of(const Part *part, int side) {
    int cage_edge = cage_edge_under(part, side);
    if (cage_edge == NONE) return 0;
    if (is_infinitely_sharp(part, side)) return INFINITY;
    return fmax(part->weights[part->rules.tags_at + cage_edge] - part->rules.step, 0);
}

// Whether a crease of some sharpness leaves a corner of valence 4 and goes straight on, with nothing else sharp there.
INLINE bool crease_runs_through(const Part *part, int h, real sharpness) {
    int vertex = part->corners[h];
    if (is_on_polygon(part, vertex) || rule_weights_of(part, part->vertices[vertex]).corner > 0) return false;
    for (int spoke = 0; spoke < 4; ++spoke) {
        if (sharpness_of(part, part->sides[h]) != (spoke % 2 == 0 ? sharpness : 0)) return false;
        h = ahead(part, h);
    }
    return true;
}

// For a quad whose corners will all be IN_SHEET. Bit k of `unsettled` is set if corner k is not settled yet.
INLINE Verdict single_crease_verdict(const Part *part, int face, int unsettled) {
    for (int turn = 0; turn < 4; ++turn) {
        int ends = 1 << turn | 1 << (turn + 1) % 4;
        if (unsettled != ends) continue;
        int start = turned_corner(part, face, turn, 0);
        int end = ahead(part, turned_corner(part, face, turn, 1));  // the corner that leads back along the crease
        real sharpness = sharpness_of(part, part->sides[start]);
        if (sharpness > 0 && crease_runs_through(part, start, sharpness) && crease_runs_through(part, end, sharpness)) {
            return (Verdict){SINGLE_CREASE, turn, FIRST_SINGLE_CREASE_BASIS + (int)ceil(sharpness) - 1, 0};
        }
    }
    return SPLIT;
}

// ---- Any face

INLINE Verdict verdict_on(const Part *part, int face) {
    if (size_of(part, face) != SIDES) return SPLIT;
    if (part->rules.is_linear) return (Verdict){REGULAR, 0, LINEAR_BASIS, 0};

    int regularity[SIDES];
    int unsettled = 0;
    int irregular_count = 0;
    int mirror_code = 0;
    int turn = 0;  // the irregular corner, whose fan is kept
    Fan irregular_fan = {0};
    for (int k = SIDES - 1; k >= 0; --k) {
        int h = turned_corner(part, face, 0, k);
        Fan fan = fan_of(part, h, MOST_FACES_IF_CLOSED);
        regularity[k] = regularity_of(fan, final_rule_at(part, h));
        mirror_code = MIRROR_BASE * mirror_code + mirror_digit_of(fan);
        if (!is_settled(part, part->corners[h])) unsettled |= 1 << k;
        if (regularity[k] == IRREGULAR) {
            ++irregular_count;
            turn = k;
            irregular_fan = fan;
        }
    }

    if (unsettled != 0) {
        bool is_in_sheet = irregular_count == 0 && mirror_code == 0;
        bool has_even_creases = part->rules.tags_at != NONE;
        return SIDES == 4 && is_in_sheet && has_even_creases ? single_crease_verdict(part, face, unsettled) : SPLIT;
    }
    if (irregular_count == 0) return (Verdict){REGULAR, 0, mirror_code, 0};
    if (irregular_count > 1 || !is_isolated(part, face, turn, regularity)) return SPLIT;
    return extraordinary_verdict(part, turned_corner(part, face, turn, 0), turn, irregular_fan);
}

// This fills in the kind and the corner of each face's `params`. A face with no Ptex face is only a neighbour.
// `wanted` has a flag for each vertex, and a last one for all of them. `used` has one for each basis.
// Work-items that write to the same flag write the same value.
KERNEL classify_faces(PART_PARAMETERS, global const uchar *marks, global PatchParam *params, global short *bases,
                      global int4 *patch_counts, global uchar *wanted, global uchar *used) {
    int face = get_global_id(0);
    if (face >= count.faces) return;
    Part part = {PART_ARGUMENTS};
    int mark = marks ? marks[face] : 0;
    bool is_held = (mark & HELD) != 0;

    Verdict verdict = {HOLE, 0, 0, 0};
    if (params[face].face != NONE && (mark & HIDDEN) == 0) verdict = is_held ? SPLIT : verdict_on(&part, face);
    params[face].kind = verdict.kind;
    params[face].corner = verdict.turn;
    bases[face] = verdict.basis;

    int4 counts = (int4)(0, 0, 0, verdict.listed_points);
    if (verdict.kind == REGULAR) counts.s0 = 1;
    if (verdict.kind == SINGLE_CREASE) counts.s1 = 1;
    if (verdict.kind == EXTRAORDINARY) counts.s2 = 1;
    patch_counts[face] = counts;

    if (verdict.kind != HOLE && verdict.kind != NODE) used[verdict.basis] = true;
    if (verdict.kind == NODE || is_held) {
        for (int h = first_corner_of(&part, face); h < first_corner_of(&part, face + 1); ++h) wanted[corners[h]] = true;
        wanted[count.vertices] = true;
    }
}
