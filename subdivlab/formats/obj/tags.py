"""OpenSubdiv's tag lines: their vocabulary, and writing them. tag_reading.py reads them.

`t NAME I/F/S` is followed by I integers, F floats and S words. Indices count from 0.

    t crease 2/1/0 4 7 2.5                             the edge from vertex 4 to 7 has sharpness 2.5
    t vertexedit 4/3/3 3 5 1 0 0 0 9 add P value       add (0, 0, 9) at the path of length 3: face 5, child 1, corner 0
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from subdivlab.formats.attributes import DEFAULT_LINEAR
from subdivlab.formats.edits import NO_FACE, StoredEdit
from subdivlab.formats.text import printing
from subdivlab.mesh.attributes import FaceVarying
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import stated
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.rules.seams import LINEAR_MODES


class EditTag(NamedTuple):
    """How a tag line says one kind of edit."""

    name: str
    last_word: str
    floats_per_path: int


EDIT_TAGS = {  # by `StoredEdit.kind`
    "value": EditTag("vertexedit", "value", 3),
    "corner": EditTag("vertexedit", "sharpness", 1),
    "crease": EditTag("edgeedit", "sharpness", 1),
    "hole": EditTag("faceedit", "hole", 0),
}
BOUNDARY_MODES = ("none", "edge-and-corner", "edge-only")  # in the order of the tag's numbers


def can_hold(edit: StoredEdit) -> bool:
    """Whether a tag line can say this edit. Of values, it can say only whole points, at vertices that faces use."""
    if edit.kind != "value":
        return True
    moves_whole_points = edit.attribute is None and edit.values.shape[1] == EDIT_TAGS["value"].floats_per_path
    return moves_whole_points and bool((edit.paths[:, 0] != NO_FACE).all())


def write(mesh: Mesh, edits: list[StoredEdit]) -> Iterator[bytes]:
    """The tag lines of a mesh. One with no tags and the default options has none, since some readers remark on them."""
    statement = stated(layout_of(mesh))
    tags = statement.tags
    uv = mesh.attributes.get("uv")
    linear = uv.linear if isinstance(uv, FaceVarying) else DEFAULT_LINEAR
    has_default_options = statement.rules == Rules(mesh.scheme) and linear == DEFAULT_LINEAR
    has_tags = len(tags.pairs) > 0 or len(tags.vertices) > 0 or len(statement.holes) > 0
    if has_default_options and not has_tags and not edits:
        return

    yield _tag_line("interpolateboundary", integers=[BOUNDARY_MODES.index(statement.rules.boundary)])
    yield _tag_line("facevaryinginterpolateboundary", integers=[LINEAR_MODES.index(linear)])
    yield _tag_line("creasemethod", words=["chaikin" if mesh.creasing == "chaikin" else "normal"])
    yield _tag_line("smoothtriangles", words=["smooth" if mesh.smooth_triangles else "catmark"])
    yield from printing.table(b"t crease 2/1/0 ", tags.pairs, tags.pair_sharpness, trim=True)
    yield from printing.table(b"t corner 1/1/0 ", tags.vertices, tags.vertex_sharpness, trim=True)
    if len(statement.holes):
        yield _tag_line("hole", integers=statement.holes.tolist())
    for edit in edits:
        yield _edit_line(edit)


def _edit_line(edit: StoredEdit) -> bytes:
    tag = EDIT_TAGS[edit.kind]
    path_length = edit.paths.shape[1]
    paths_with_lengths = np.insert(edit.paths, 0, path_length, axis=1)
    words = [tag.last_word] if edit.kind == "hole" else [edit.op, "P", tag.last_word]
    return _tag_line(tag.name, paths_with_lengths.ravel().tolist(), edit.values.ravel().tolist(), words)


def _tag_line(name: str, integers: Sequence[int] = (), reals: Sequence[float] = (), words: Sequence[str] = ()) -> bytes:
    counts = f"{len(integers)}/{len(reals)}/{len(words)}"
    return " ".join(["t", name, counts, *map(repr, integers), *map(repr, reals), *words]).encode() + b"\n"
