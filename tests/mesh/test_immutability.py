import copy
import pickle
from collections.abc import Mapping

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.mesh.polygons import Polygons

MADE_ANEW = {"creases", "corners", "holes"}  # a mesh's plain dictionaries and list


def given_arrays():
    polygons = sl.shapes.cone(4).polygons
    arrays = {"points": sl.shapes.cone(4).points, "corners": polygons.corners, "sizes": polygons.sizes}
    arrays |= {"rows": np.arange(5.0), "indices": np.arange(16, dtype=np.int32) % 5, "some": np.array([1, 2])}
    return {name: array.copy() for name, array in arrays.items()}


def everything(points, corners, sizes, rows, indices, some):
    attributes = {"a": rows, "b": sl.Varying(rows), "c": sl.PerFace(rows), "d": sl.FaceVarying(rows, indices)}
    edits = [
        sl.Edit(2, some, points[0]),
        sl.Edit.at_paths([[0, 1, 2, 0]], points[0]),
        sl.SharpnessEdit(2, corners={2: 3}),
        sl.HoleEdit(2, some),
    ]
    faces = Polygons(corners, sizes)
    cage = sl.Mesh(points, faces, creases={(0, 1): 3}, holes=some, attributes=attributes, edits=edits)
    plain = cage.replace(edits=[])
    derived = [cage.subdivide(0), cage.subdivide(1), plain.tiles(2)[0], plain.triangulated(), cage.normals()]
    return cage, faces, faces[1:], faces.with_corners(corners), *edits, *derived


def arrays_within(thing):
    """Every array that public attributes lead to. On the way, nothing may let itself be set or deleted."""
    if isinstance(thing, np.ndarray):
        yield thing
    elif isinstance(thing, Mapping):
        with pytest.raises(TypeError):
            thing["key"] = 0
        yield from arrays_within(tuple(thing.values()))
    elif isinstance(thing, tuple):
        for item in thing:
            yield from arrays_within(item)
    elif not isinstance(thing, int | float | str | None):
        assert type(thing).__module__.startswith("subdivlab")
        for name in [name for name in dir(thing) if not name.startswith("_")]:
            value = getattr(thing, name)
            with pytest.raises(AttributeError):
                setattr(thing, name, value)
            with pytest.raises(AttributeError):
                delattr(thing, name)
            if isinstance(thing, sl.Mesh) and name in MADE_ANEW:
                assert getattr(thing, name) is not value
            elif not callable(value):
                yield from arrays_within(value)


@pytest.mark.parametrize("passed", [lambda x: x, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x, 4))])
def test_nothing_that_a_mesh_holds_or_hands_out_can_be_changed(passed):
    given = given_arrays()
    things = everything(**given)
    list(arrays_within(things))  # so that all caches are full
    arrays = list(arrays_within(passed(things)))
    assert len(arrays) > 100
    for array in arrays:
        assert not array.flags.writeable
        assert not any(np.shares_memory(array, own) for own in given.values())
    assert all(own.flags.writeable for own in given.values())


def test_a_sharpness_edit_is_equal_to_its_copies_and_ignores_its_dictionaries():
    corners = {2: 3}
    edit = sl.SharpnessEdit(1, {(0, 1): 2}, corners)
    corners[2] = 0
    assert edit == copy.deepcopy(edit) == pickle.loads(pickle.dumps(edit)) != sl.SharpnessEdit(1, {(0, 1): 2}, corners)
    assert edit.corners == {2: 3}
