"""Reading OpenSubdiv's tag lines, which tags.py describes."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import StoredEdit
from subdivlab.formats.obj.tags import BOUNDARY_MODES, EDIT_TAGS
from subdivlab.formats.source import QUOTED_LINE, QUOTED_WORD, located, on_lines
from subdivlab.formats.text.lines import Lines
from subdivlab.formats.validation import add_creases, as_integers
from subdivlab.mesh.arrays import Indices, Mask, Reals, checked_indices, one_of
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.layout import corner_dictionary
from subdivlab.mesh.rules.seams import LINEAR_MODES

_CREASINGS = {"normal": "uniform", "chaikin": "chaikin"}
_SMOOTH_TRIANGLES = {"catmark": False, "smooth": True}
_KEYWORD_OF_TAG = {  # that of `load` which replaces what the tag says
    "hole": "holes",
    "interpolateboundary": "boundary",
    "facevaryinginterpolateboundary": "linear",
    "creasemethod": "creasing",
    "smoothtriangles": "smooth_triangles",
    "vertexedit": "edits",
    "edgeedit": "edits",
    "faceedit": "edits",
}
_HEAD_WORDS = 2  # a tag's name and its counts
_MOST_COUNT_DIGITS = 9
_QUOTED_ARGUMENTS = 4
_QUOTED_PATH_STEPS = 20


class _TagLine(NamedTuple):
    name: str
    integers: Indices
    reals: Reals
    words: list[str]
    line_number: int


class _SharpRows(NamedTuple):
    """A row for each crease, or for each corner."""

    vertices: Reals  # (n, 2) or (n, 1). They are read as reals, and not yet checked
    sharpness: Reals
    line_numbers: Indices


def apply_tags(lines: Lines, contents: Contents) -> None:
    """Add what tag lines say to `contents`. The lines are given without their `t`."""
    lines.require(lines.word_counts >= _HEAD_WORDS, "A tag needs a name and counts, such as 'crease 2/1/0'")

    # Every edge may have a line of its own, so those with one crease or one corner are read together.
    names = lines.keywords(0)
    counts = lines.keywords(1)
    argument_counts = lines.word_counts - _HEAD_WORDS
    is_one_crease = (names == b"crease") & (counts == b"2/1/0") & (argument_counts == 3)
    is_one_corner = (names == b"corner") & (counts == b"1/1/0") & (argument_counts == 2)
    sharp_tags: dict[str, list[_TagLine]] = {"crease": [], "corner": []}
    for line in np.flatnonzero(~is_one_crease & ~is_one_corner).tolist():
        tag = _parsed(lines.between(line, line + 1))
        place = f"line {tag.line_number}"
        if tag.name in sharp_tags:
            sharp_tags[tag.name].append(tag)
        elif tag.name in _KEYWORD_OF_TAG:
            with contents.deferring_errors(_KEYWORD_OF_TAG[tag.name], place):
                _apply_other_tag(tag, contents)
        else:
            name = tag.name[:QUOTED_WORD]
            raise MeshError(f"{place}: The tag {name!r} is not known, and the surface may be wrong without it.")

    with contents.deferring_errors("creases"):
        rows = _sharp_rows(lines.where(is_one_crease, skip=_HEAD_WORDS), sharp_tags["crease"], vertices_per_row=2)
        place_of_row = on_lines(rows.line_numbers)
        pairs = as_integers(rows.vertices.ravel(), lambda number: place_of_row(number // 2)).reshape(-1, 2)
        add_creases(contents, pairs, rows.sharpness, place_of_row)
    with contents.deferring_errors("corners"):
        rows = _sharp_rows(lines.where(is_one_corner, skip=_HEAD_WORDS), sharp_tags["corner"], vertices_per_row=1)
        contents.options["corners"] = _corners(rows, len(contents.points))


def _parsed(line: Lines) -> _TagLine:
    name, counts_word, *arguments = line.data.split()
    counts = counts_word.split(b"/")
    if len(counts) != 3 or not all(count.isdigit() and len(count) <= _MOST_COUNT_DIGITS for count in counts):
        line.refuse(0, "A tag's counts must be like 2/1/0")
    integer_count, real_count, word_count = map(int, counts)
    number_count = integer_count + real_count
    if len(arguments) != number_count + word_count:
        line.refuse(0, f"The tag's counts call for {number_count + word_count} arguments")

    def as_line(words: list[bytes]) -> Lines:
        return Lines.of(b" ".join(words) + b"\n", line.line_numbers)

    return _TagLine(
        name=name.lower().decode(errors="replace"),
        integers=as_line(arguments[:integer_count]).integers(),
        reals=as_line(arguments[integer_count:number_count]).reals(),
        words=[word.decode(errors="replace") for word in arguments[number_count:]],
        line_number=int(line.line_numbers[0]),
    )


# Creases and corners


def _sharp_rows(single_rows: Lines, tags: list[_TagLine], vertices_per_row: int) -> _SharpRows:
    """The creases, or the corners, of the lines that have one each and of the other `tags`."""
    groups = [_one_row_per_line(single_rows, vertices_per_row)]
    for tag in tags:
        with located(f"line {tag.line_number}"):
            groups.append(_rows_of_tag(tag, vertices_per_row))
    rows = _in_file_order(groups)
    _require(rows, rows.sharpness >= 0, "A sharpness must be 0 or more, not {sharpness}.")
    return rows


def _one_row_per_line(arguments: Lines, vertices_per_row: int) -> _SharpRows:
    table = arguments.reals().reshape(-1, vertices_per_row + 1)
    return _SharpRows(table[:, :-1], table[:, -1], arguments.line_numbers)


def _rows_of_tag(tag: _TagLine, vertices_per_row: int) -> _SharpRows:
    count, left_over = divmod(len(tag.integers), vertices_per_row)
    if left_over or len(tag.reals) not in (1, count):
        what = "pairs of vertices" if tag.name == "crease" else "vertices"
        raise MeshError(f"A {tag.name} tag needs {what}, and one sharpness or one for each.")
    vertices = tag.integers.reshape(-1, vertices_per_row).astype(np.float64)
    return _SharpRows(vertices, np.broadcast_to(tag.reals, count), np.full(count, tag.line_number))


def _in_file_order(groups: list[_SharpRows]) -> _SharpRows:
    """All rows, sorted by line, so that the later of two for one edge or vertex wins."""
    vertices = np.concatenate([rows.vertices for rows in groups])
    sharpness = np.concatenate([rows.sharpness for rows in groups])
    line_numbers = np.concatenate([rows.line_numbers for rows in groups])
    order = line_numbers.argsort(kind="stable")
    return _SharpRows(vertices[order], sharpness[order], line_numbers[order])


def _corners(rows: _SharpRows, vertex_count: int) -> dict[int, float]:
    vertices = rows.vertices.ravel()
    exists = (vertices >= 0) & (vertices < vertex_count) & (vertices == np.round(vertices))
    _require(rows, exists, f"A tag names vertex {{vertices}}, but in tags they run from 0 to {vertex_count - 1}.")
    return corner_dictionary(vertices.astype(np.int64), rows.sharpness)


def _require(rows: _SharpRows, good: Mask, template: str) -> None:
    """Refuse the first row that is not `good`. The message's template may name its {vertices} and {sharpness}."""
    if good.all():
        return
    row = good.argmin()
    vertices = " and ".join(f"{vertex:.16g}" for vertex in rows.vertices[row])
    message = template.format(vertices=vertices, sharpness=rows.sharpness[row])
    raise MeshError(f"line {rows.line_numbers[row]}: {message}")


# Holes, options and edits


def _apply_other_tag(tag: _TagLine, contents: Contents) -> None:
    options = contents.options
    match tag.name:
        case "hole":
            holes = checked_indices(tag.integers, len(contents.faces), "A hole tag", "face")
            options.setdefault("holes", []).extend(holes.tolist())
        case "interpolateboundary":
            options["boundary"] = _choice(tag, tag.integers.tolist(), dict(enumerate(BOUNDARY_MODES)))
        case "facevaryinginterpolateboundary":
            linear = _choice(tag, tag.integers.tolist(), dict(enumerate(LINEAR_MODES)))
            uv = contents.attributes.get("uv")
            if isinstance(uv, FaceVarying):
                contents.attributes["uv"] = FaceVarying(uv.values, uv.indices, linear)
        case "creasemethod":
            options["creasing"] = _choice(tag, tag.words, _CREASINGS)
        case "smoothtriangles":
            options["smooth_triangles"] = _choice(tag, tag.words, _SMOOTH_TRIANGLES)
        case "vertexedit" | "edgeedit" | "faceedit":
            contents.edits.extend(_edits(tag))


def _choice(tag: _TagLine, arguments: list[Any], meanings: dict[Any, Any]) -> Any:
    """The meaning of a tag's one argument."""
    if len(arguments) != 1 or arguments[0] not in meanings:
        allowed = ", ".join(map(str, meanings))
        raise MeshError(f"The tag {tag.name} needs one of {allowed}, not {arguments[:_QUOTED_ARGUMENTS]}.")
    return meanings[arguments[0]]


def _edits(tag: _TagLine) -> Iterator[StoredEdit]:
    """One edit for each run of paths of one length, since an edit has one level."""
    operation, kind = _operation_and_kind(tag)
    paths = list(_paths(tag.integers.tolist()))
    width = EDIT_TAGS[kind].floats_per_path
    needed = width * len(paths)
    if len(tag.reals) < needed:
        raise MeshError(f"An edit of {len(paths)} paths needs {needed} floats, not {len(tag.reals)}.")
    values = tag.reals[:needed].reshape(len(paths), width)
    if operation == "subtract":
        operation = "add"
        values = -values

    start = 0
    for _, group in groupby(paths, len):
        run = np.array(list(group))
        stop = start + len(run)
        yield StoredEdit(kind, run, values[start:stop], operation, place=f"line {tag.line_number}")
        start = stop


def _operation_and_kind(tag: _TagLine) -> tuple[str, str]:
    """What an edit's words say. They are like `add P value`, where P is RenderMan's name for the points."""
    kind_of_word = {edit_tag.last_word: kind for kind, edit_tag in EDIT_TAGS.items() if edit_tag.name == tag.name}
    match tag.words:
        case ["hole"] if tag.name == "faceedit":
            return "set", "hole"
        case [operation, "P", last_word] if last_word in kind_of_word:
            one_of(operation, ("add", "subtract", "set"), "An edit's operation")
            return operation, kind_of_word[last_word]
    ending = "'hole'" if tag.name == "faceedit" else f"add, subtract or set, then P, then {' or '.join(kind_of_word)}"
    raise MeshError(f"The tag {tag.name} must end in {ending}, not {' '.join(tag.words)[:QUOTED_LINE]!r}.")


def _paths(integers: list[int]) -> Iterator[list[int]]:
    """The paths in a list where each comes after its length."""
    at = 0
    while at < len(integers):
        length = integers[at]
        path = integers[at + 1 : at + 1 + length]
        if length < 1 or len(path) != length or min(path) < 0:
            quote = [length, *path[:_QUOTED_PATH_STEPS]]
            raise MeshError(f"A path is its length and then so many numbers from 0 up, not {quote}.")
        yield path
        at += 1 + length
