"""Meshes and comparisons that the tests of all formats share."""

import io

import numpy as np
from PIL import Image

import subdivlab as sl
from subdivlab.mesh.attributes import values_of
from tests.conftest import needs

HOUSE_FACES = [[0, 3, 2, 1], [0, 1, 5, 8, 4], [1, 2, 6, 5], [2, 3, 7, 6], [3, 0, 4, 7], [4, 8, 7], [8, 5, 6, 7]]


def saved(mesh, format, **options):
    if format.startswith("usd"):
        needs("pxr")
    file = io.BytesIO()
    sl.save(file, mesh, format=format, **options)
    return file.getvalue()


def loaded(data, format=None, **options):
    return sl.load(io.BytesIO(data.encode() if isinstance(data, str) else data), format=format, **options)


def house(**options):
    """Triangles, quads and a pentagon, with points that need all their digits. No face uses the last."""
    box = [[x, y, z] for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]]
    points = np.array([*box, [0.5, 0, 1.5], [9, 9, 9]]) + np.random.default_rng(0).normal(0, 0.01, (10, 3))
    return sl.Mesh(points, HOUSE_FACES, **options)


def decorated(mesh):
    """With attributes of every kind, and names that would break a header."""
    random, vertices, faces = np.random.default_rng(1), len(mesh.points), len(mesh.faces)
    corners = mesh.polygons.corners
    islands = np.unique(corners + vertices * (mesh.polygons.face_of % 2), return_inverse=True)[1]
    uv = random.random((islands.max() + 1, 2))
    uv[:] = uv[corners[np.unique(islands, return_index=True)[1]] % len(uv)]  # seams that equal values do not show
    attributes = {
        "weight": sl.Varying(random.random(vertices)),
        "color": random.random((vertices, 3)),
        "uv": sl.FaceVarying(uv, islands, "boundaries"),
        "second uv": sl.FaceVarying(random.random((len(uv), 5)), islands, "none"),
        "part": sl.PerFace(np.arange(faces) // 3),
        "id": sl.PerFace(2**60 + np.arange(faces)),
        "shown": sl.PerFace(np.arange(faces) % 2 == 0),
        "name": sl.PerFace([f"面 {face}" for face in range(faces)]),
        'x\nv 1 2 3\nend_header\n"#\\': random.random((vertices, 2, 3)),
        "x": np.r_[np.nan, np.inf, -np.inf, random.random(vertices - 3)],
        "вес": np.arange(vertices, dtype=np.uint8),
    }
    return mesh.replace(attributes=attributes)


def tagged(mesh):
    """With every kind of tag, option and edit."""
    mesh, random = decorated(mesh), np.random.default_rng(2)
    edges = [tuple(edge) for edge in mesh.edges.tolist()]
    fine = mesh.subdivide(2)
    fine_edges = [tuple(sorted(edge)) for edge in fine.edges[::37].tolist()]
    edits = [
        sl.Edit(2, np.arange(len(fine.points)), random.normal(0, 0.01, fine.points.shape)),
        sl.Edit(1, [3, 12], [[0.1], [0.2]], op="set", offset=2),
        sl.Edit(0, [1], [0.1, 0.2, 0.3]),
        sl.SharpnessEdit(2, creases=dict.fromkeys(fine_edges, 1.1), corners={20: 0.3}),
        sl.Edit(2, [0, 30], [[0.5], [0.7]], offset=1, attribute="uv"),
        sl.HoleEdit(1, [1, 6]),
        sl.Edit(1, [14], [0.25], op="set", attribute="weight"),
        sl.Edit(3, [100, 2], random.random((2, 3)), op="set"),
        sl.SharpnessEdit(0, creases={tuple(sorted(edges[0])): -0.05}, op="add"),
        sl.HoleEdit(2, [5, 40]),
    ]
    creases = {edges[0]: 0.1, edges[3]: 2.7, edges[4]: 10, edges[7]: np.inf}
    options = {"boundary": "edge-only", "creasing": "chaikin", "smooth_triangles": True}
    return mesh.replace(creases=creases, corners={2: 1 / 3, 5: 10}, holes=[2], edits=edits, **options)


def png(color):
    file = io.BytesIO()
    Image.new("RGB", (2, 2), color).save(file, "PNG")
    return file.getvalue()


def two_parts(texture=None, **asset):
    """A house named Jar and a cube named Lid, 3 above it along z. Two faces have no material."""
    jar, lid = house(), sl.shapes.cube()
    points = np.concatenate([jar.points, lid.points / 2 + [0, 0, 3]])
    faces = jar.faces.tolist() + (lid.faces + len(jar.points)).tolist()
    corners = np.concatenate(faces)
    attributes = {
        "part": sl.PerFace(np.array([1] * 7 + [0] * 6, np.int32)),
        "uv": sl.FaceVarying(np.random.default_rng(3).random((5, 2)), corners % 4, "all"),
        "material": sl.PerFace(np.array([1, 1, -1, -1, 0, 0, 1] + [0] * 6, np.int32)),
    }
    materials = [sl.Material("red paint", (0.8, 0.1, 0.1, 0.5)), sl.Material("wood", (0.5, 0.5, 0.5), texture)]
    asset = sl.Asset(**{"parts": ["Lid", "Jar"], "materials": materials} | asset)
    return sl.Mesh(points, faces, creases={(0, 1): 10, (10, 11): 10}, attributes=attributes, asset=asset)


def assert_same(found, expected):
    assert found.points.dtype == np.float64
    np.testing.assert_array_equal(found.points, expected.points)
    assert found.faces.tolist() == expected.faces.tolist()
    for name in "scheme", "boundary", "creasing", "smooth_triangles", "creases", "corners", "holes":
        assert getattr(found, name) == getattr(expected, name), name
    assert list(found.attributes) == list(expected.attributes)
    for name, theirs in expected.attributes.items():
        ours = found.attributes[name]
        assert type(ours) is type(theirs), name
        assert values_of(ours).dtype == (float if values_of(theirs).dtype.kind == "f" else values_of(theirs).dtype)
        np.testing.assert_array_equal(values_of(ours), values_of(theirs))
        if isinstance(theirs, sl.FaceVarying):
            assert (ours.linear, ours.indices.tolist()) == (theirs.linear, theirs.indices.tolist())
    assert list(map(_fields, found.edits)) == list(map(_fields, expected.edits))


def _fields(edit):
    if not isinstance(edit, sl.Edit):
        return edit
    return edit.level, edit.vertices.tolist(), edit.values.ravel().tolist(), edit.op, edit.offset, edit.attribute
