"""OpenSubdiv's tag lines in OBJ: `t NAME I/F/S`, then I integers, F floats and S words. Indices count from 0."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats import printing
from subdivlab.formats.contents import Contents
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.formats.lines import Lines
from subdivlab.formats.source import located
from subdivlab.mesh.arrays import Indices, Mask, Reals, checked_indices, marked, one_of
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import stated
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.rules.seams import LINEAR_MODES

_BOUNDARIES = ("none", "edge-and-corner", "edge-only")
_CREASINGS = {"normal": "uniform", "chaikin": "chaikin"}
_TRIANGLE_RULES = {"catmark": False, "smooth": True}
_EDITS = {
    "value": ("vertexedit", "value"),
    "corner": ("vertexedit", "sharpness"),
    "crease": ("edgeedit", "sharpness"),
    "hole": ("faceedit", "hole"),
}


class _Tag(NamedTuple):
    name: str
    integers: Indices
    reals: Reals
    words: list[str]


def read(lines: Lines, contents: Contents) -> None:
    """Apply tag lines, given without their `t`."""
    lines.require(lines.counts >= 2, "A tag needs a name and counts, such as 'crease 2/1/0'")
    names, forms = lines.words(0), lines.words(1)
    plain = (names == b"crease") & (forms == b"2/1/0") & (lines.counts == 5)  # there may be one for every edge
    creases = [np.column_stack(_plain(lines.where(plain, skip=2), 3))]
    plain_corners = (names == b"corner") & (forms == b"1/1/0") & (lines.counts == 4)
    corners = [np.column_stack(_plain(lines.where(plain_corners, skip=2), 2))]
    for line in np.flatnonzero(~plain & ~plain_corners).tolist():
        number = lines.numbers[line]
        tag = _parsed(lines.between(line, line + 1))
        with located(f"line {number}"):
            if tag.name in ("crease", "corner"):
                rows = _sharpness(tag)
                (creases if tag.name == "crease" else corners).append(np.c_[rows, np.full(len(rows), number)])
            else:
                _apply(tag, contents, f"line {number}")
    contents.options |= {"creases": _sharp(creases, contents), "corners": _sharp(corners, contents)}


def write(mesh: Mesh, edits: Iterable[StoredEdit]) -> Iterator[bytes]:
    """The tag lines of a mesh. One with no tags and the default options has none, since some readers remark on them."""
    rules, tags, holes, _ = stated(layout_of(mesh))
    uv, edits = mesh.attributes.get("uv"), list(edits)
    linear = uv.linear if isinstance(uv, FaceVarying) else "corners-plus1"
    usual = rules == Rules(mesh.scheme) and linear == "corners-plus1"
    if usual and not (len(tags.pairs) or len(tags.vertices) or len(holes) or edits):
        return
    yield _line("interpolateboundary", [_BOUNDARIES.index(rules.boundary)], [], [])
    yield _line("facevaryinginterpolateboundary", [LINEAR_MODES.index(linear)], [], [])
    yield _line("creasemethod", [], [], ["chaikin" if mesh.creasing == "chaikin" else "normal"])
    yield _line("smoothtriangles", [], [], ["smooth" if mesh.smooth_triangles else "catmark"])
    yield from printing.table(b"t crease 2/1/0 ", tags.pairs, tags.pair_sharpness, trim=True)
    yield from printing.table(b"t corner 1/1/0 ", tags.vertices, tags.vertex_sharpness, trim=True)
    if len(holes):
        yield _line("hole", holes.tolist(), [], [])
    for edit in edits:
        name, what = _EDITS[edit.kind]
        steps = np.insert(edit.paths, 0, edit.paths.shape[1], axis=1).ravel().tolist()
        yield _line(name, steps, edit.values.ravel().tolist(), [what] if what == "hole" else [edit.op, "P", what])


def holds(edit: StoredEdit) -> bool:
    """Whether a tag line can say this edit."""
    whole_points = edit.attribute is None and edit.values.shape[1] == 3 and (edit.paths[:, 0] != NO_FACE).all()
    return edit.kind != "value" or bool(whole_points)


def _line(name: str, integers: list[int], reals: list[float], words: list[str]) -> bytes:
    form = f"{len(integers)}/{len(reals)}/{len(words)}"
    return " ".join(["t", name, form, *map(repr, integers + reals), *words]).encode() + b"\n"


def _plain(lines: Lines, width: int) -> tuple[Reals, Indices]:
    return lines.reals().reshape(-1, width), lines.numbers


def _parsed(line: Lines) -> _Tag:
    name, form, *rest = line.data.split()
    counts = [int(count) if count.isdigit() and len(count) < 10 else -1 for count in form.split(b"/")]
    line.require(np.array([len(counts) == 3 and min(counts) >= 0]), "A tag's counts must be like 2/1/0")
    line.require(np.array([sum(counts) == len(rest)]), f"The tag's counts call for {sum(counts)} arguments")
    i, f = counts[0], counts[0] + counts[1]
    integers, reals = (Lines.of(b" ".join(part) + b"\n", line.numbers) for part in (rest[:i], rest[i:f]))
    title, *words = (word.decode(errors="replace") for word in [name.lower(), *rest[f:]])
    return _Tag(title, integers.integers(), reals.reals(), words)


def _sharpness(tag: _Tag) -> Reals:
    """Rows of the vertices and the sharpness of each crease or corner."""
    width = 2 if tag.name == "crease" else 1
    count, spare = divmod(len(tag.integers), width)
    if spare or len(tag.reals) not in (1, count):
        what = "pairs of vertices" if width == 2 else "vertices"
        raise MeshError(f"A {tag.name} tag needs {what}, and one sharpness or one for each.")
    return np.column_stack([tag.integers.reshape(-1, width), np.broadcast_to(tag.reals, count)])


def _sharp(tables: list[Any], contents: Contents) -> dict[Any, float]:
    """`creases` or `corners` from rows of vertices, sharpness and line number. Later lines win."""
    rows = np.concatenate(tables)
    rows = rows[rows[:, -1].argsort(kind="stable")]
    ends, sharpness, count = rows[:, :-2], rows[:, -2], len(contents.points)

    def require(good: Any, message: str) -> None:
        if not good.all():
            *vertices, value, line = rows[good.argmin()]
            named = " and ".join(f"{vertex:.16g}" for vertex in vertices)
            raise MeshError(f"line {int(line)}: {message.format(vertices=named, value=value)}")

    whole = (ends >= 0) & (ends < count) & (ends == np.round(ends))
    require(whole.all(axis=1), f"A tag names vertex {{vertices}}, but in tags they run from 0 to {count - 1}.")
    require(sharpness >= 0, "A sharpness must be 0 or more, not {value}.")
    vertices = np.sort(ends.astype(np.int64))
    if vertices.shape[1] == 1 or not len(rows):
        return dict(zip(vertices[:, 0].tolist(), sharpness.tolist(), strict=True))
    require(_are_edges(vertices, contents), "No edge joins the vertices {vertices}. Tags count vertices from 0.")
    return dict(zip(map(tuple, vertices.tolist()), sharpness.tolist(), strict=True))


def _are_edges(pairs: Indices, contents: Contents) -> Mask:
    """Which sorted pairs of vertices are a side of some face. This is far less work than the topology."""
    faces, count = contents.faces, len(contents.points)
    named, tails, heads = marked(pairs, count), faces.corners, faces.at_next(faces.corners)
    near = named[tails] & named[heads]
    sides = np.minimum(tails[near], heads[near]).astype(np.int64) * count + np.maximum(tails[near], heads[near])
    sides, wanted = np.r_[np.sort(sides), -1], pairs[:, 0] * count + pairs[:, 1]
    return sides[np.searchsorted(sides[:-1], wanted)] == wanted


def _apply(tag: _Tag, contents: Contents, place: str) -> None:
    options = contents.options
    if tag.name == "hole":
        holes = checked_indices(tag.integers, len(contents.faces), "A hole tag", "face")
        options.setdefault("holes", []).extend(holes.tolist())
    elif tag.name == "interpolateboundary":
        options["boundary"] = _choice(tag, tag.integers.tolist(), dict(enumerate(_BOUNDARIES)))
    elif tag.name == "facevaryinginterpolateboundary":
        linear = _choice(tag, tag.integers.tolist(), dict(enumerate(LINEAR_MODES)))
        if isinstance(uv := contents.attributes.get("uv"), FaceVarying):
            contents.attributes["uv"] = FaceVarying(uv.values, uv.indices, linear)
    elif tag.name == "creasemethod":
        options["creasing"] = _choice(tag, tag.words, _CREASINGS)
    elif tag.name == "smoothtriangles":
        options["smooth_triangles"] = _choice(tag, tag.words, _TRIANGLE_RULES)
    elif tag.name in ("vertexedit", "edgeedit", "faceedit"):
        contents.edits += (replace(edit, place=place) for edit in _edits(tag))
    else:
        raise MeshError(f"The tag {tag.name[:40]!r} is not known, and the surface may be wrong without it.")


def _choice(tag: _Tag, given: list[Any], choices: dict[Any, Any]) -> Any:
    if len(given) != 1 or given[0] not in choices:
        raise MeshError(f"The tag {tag.name} needs one of {', '.join(map(str, choices))}, not {given[:4]}.")
    return choices[given[0]]


def _edits(tag: _Tag) -> Iterator[StoredEdit]:
    """One edit for each run of paths of one length."""
    kinds = {what: kind for kind, (name, what) in _EDITS.items() if name == tag.name}
    words = ["set", "P", *tag.words] if tag.name == "faceedit" and len(tag.words) == 1 else tag.words
    if len(words) != 3 or words[1] != "P" or words[2] not in kinds:
        ending = "'hole'" if tag.name == "faceedit" else f"add, subtract or set, then P, then {' or '.join(kinds)}"
        raise MeshError(f"The tag {tag.name} must end in {ending}, not {' '.join(tag.words)[:60]!r}.")
    one_of(words[0], ("add", "subtract", "set"), "An edit's operation")
    kind, steps = kinds[words[2]], list(_paths(tag.integers.tolist()))
    width = {"value": 3, "hole": 0}.get(kind, 1)
    if len(tag.reals) < width * len(steps):
        raise MeshError(f"An edit of {len(steps)} paths needs {width * len(steps)} floats, not {len(tag.reals)}.")
    values = tag.reals[: width * len(steps)].reshape(len(steps), width) * (-1 if words[0] == "subtract" else 1)
    for _, group in groupby(steps, len):
        run = np.array(list(group))
        yield StoredEdit(kind, run, values[: len(run)], "set" if words[0] == "set" else "add")
        values = values[len(run) :]


def _paths(integers: list[int]) -> Iterator[list[int]]:
    at = 0
    while at < len(integers):
        length, path = integers[at], integers[at + 1 : at + 1 + integers[at]]
        if length < 1 or len(path) != length or min(path) < 0:
            raise MeshError(f"A path is its length and then so many numbers from 0 up, not {[length, *path[:20]]}.")
        yield path
        at += 1 + length
