"""Reading OpenSubdiv's tag lines, which tags.py describes."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import StoredEdit
from subdivlab.formats.obj.tags import BOUNDARY_MODES, EDIT_TAGS
from subdivlab.formats.source import QUOTED_LINE, QUOTED_WORD, located
from subdivlab.formats.text.lines import Lines
from subdivlab.mesh.arrays import Indices, Mask, Reals, checked_indices, marked, one_of
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.rules.seams import LINEAR_MODES

_CREASINGS = {"normal": "uniform", "chaikin": "chaikin"}
_SMOOTH_TRIANGLES = {"catmark": False, "smooth": True}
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
    creases = [_one_row_per_line(lines.where(is_one_crease, skip=_HEAD_WORDS), vertices_per_row=2)]
    corners = [_one_row_per_line(lines.where(is_one_corner, skip=_HEAD_WORDS), vertices_per_row=1)]

    for line in np.flatnonzero(~is_one_crease & ~is_one_corner).tolist():
        tag = _parsed(lines.between(line, line + 1))
        with located(f"line {tag.line_number}"):
            if tag.name == "crease":
                creases.append(_rows_of_tag(tag, vertices_per_row=2))
            elif tag.name == "corner":
                corners.append(_rows_of_tag(tag, vertices_per_row=1))
            else:
                _apply_other_tag(tag, contents)
    contents.options["creases"] = _creases(_in_file_order(creases), contents)
    contents.options["corners"] = _corners(_in_file_order(corners), contents)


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


def _creases(rows: _SharpRows, contents: Contents) -> dict[tuple[int, int], float]:
    pairs = np.sort(_checked_vertices(rows, len(contents.points)))
    if len(pairs):
        _require(
            rows, _are_edges(pairs, contents), "No edge joins the vertices {vertices}. Tags count vertices from 0."
        )
    return dict(zip(map(tuple, pairs.tolist()), rows.sharpness.tolist(), strict=True))


def _corners(rows: _SharpRows, contents: Contents) -> dict[int, float]:
    vertices = _checked_vertices(rows, len(contents.points)).ravel()
    return dict(zip(vertices.tolist(), rows.sharpness.tolist(), strict=True))


def _checked_vertices(rows: _SharpRows, vertex_count: int) -> Indices:
    """The rows' vertices as integers, once they and the sharpness have been checked."""
    exists = (rows.vertices >= 0) & (rows.vertices < vertex_count) & (rows.vertices == np.round(rows.vertices))
    last = vertex_count - 1
    _require(rows, exists.all(axis=1), f"A tag names vertex {{vertices}}, but in tags they run from 0 to {last}.")
    _require(rows, rows.sharpness >= 0, "A sharpness must be 0 or more, not {sharpness}.")
    return rows.vertices.astype(np.int64)


def _require(rows: _SharpRows, good: Mask, template: str) -> None:
    """Refuse the first row that is not `good`. The message's template may name its {vertices} and {sharpness}."""
    if good.all():
        return
    row = good.argmin()
    vertices = " and ".join(f"{vertex:.16g}" for vertex in rows.vertices[row])
    message = template.format(vertices=vertices, sharpness=rows.sharpness[row])
    raise MeshError(f"line {rows.line_numbers[row]}: {message}")


def _are_edges(pairs: Indices, contents: Contents) -> Mask:
    """Which sorted pairs of vertices are an edge of some face. This is far less work than building the topology."""
    vertex_count = len(contents.points)
    tails = contents.faces.corners
    heads = contents.faces.at_next(tails)
    is_named = marked(pairs, vertex_count)
    may_match = is_named[tails] & is_named[heads]
    lower = np.minimum(tails[may_match], heads[may_match]).astype(np.int64)
    higher = np.maximum(tails[may_match], heads[may_match])

    # Each pair becomes one integer, to be found by binary search.
    edge_keys = np.sort(lower * vertex_count + higher)
    wanted_keys = pairs[:, 0] * vertex_count + pairs[:, 1]
    positions = np.searchsorted(edge_keys, wanted_keys)
    return np.append(edge_keys, -1)[positions] == wanted_keys  # a search may end past the last key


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
        case _:
            raise MeshError(
                f"The tag {tag.name[:QUOTED_WORD]!r} is not known, and the surface may be wrong without it."
            )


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
