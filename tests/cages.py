"""Seeded random cages that mix every option, and ways to compare refined meshes."""

import numpy as np

import subdivlab as sl
from subdivlab.mesh.rules.options import BOUNDARIES, CREASINGS, SCHEMES
from subdivlab.mesh.rules.seams import LINEAR_MODES

SHARPNESS = [0.1, 0.5, 0.75, 1, 1.2, 1.5, 2, 2.7, 3.25, 10, 10, 10]


def random_arguments(seed, *, faults=True):
    """Mesh's arguments as plain lists, with the FaceVarying "uv" as a list of its arguments."""
    random = np.random.default_rng(seed)
    scheme = SCHEMES[seed % 5 % 3]
    shapes = [
        sl.shapes.cube(),
        sl.shapes.torus(4, 3),
        sl.shapes.grid(3),
        sl.shapes.icosahedron(),
        sl.shapes.cylinder(5),
    ]
    start = shapes[random.integers(len(shapes))]
    faces = (start.triangulated() if scheme == "loop" else start).polygons.tolist()
    count = len(start.points)
    if random.random() < 0.5:
        del faces[random.integers(len(faces))]
    for _ in range(random.integers(3)):
        count = _alter(faces, count, random, scheme == "loop")
    for _ in range(random.integers(3) * faults):
        count = _spoil(faces, count, random, scheme == "loop")
    points = random.uniform(-1, 1, (count, 3))
    points[: len(start.points)] = start.points + 0.2 * points[: len(start.points)]

    edges = sorted({(min(a, b), max(a, b)) for face in faces for a, b in zip(face, face[1:] + face[:1], strict=True)})
    share = random.choice([0, 0.15, 0.5])
    island = random.integers(random.integers(1, 4), size=len(faces))
    indices = np.array([vertex + count * island[f] for f, face in enumerate(faces) for vertex in face])
    strays = random.random(len(indices)) < 0.05
    indices[strays] = random.integers(3 * count, size=strays.sum())
    return {
        "points": points.tolist(),
        "faces": faces,
        "scheme": scheme,
        "boundary": str(random.choice(BOUNDARIES)),
        "creasing": str(random.choice(CREASINGS)),
        "smooth_triangles": bool(random.integers(2)),
        "creases": [[*edge, float(random.choice(SHARPNESS))] for edge in edges if random.random() < share],
        "corners": [
            [vertex, float(random.choice(SHARPNESS))] for vertex in range(count) if random.random() < share / 3
        ],
        "holes": np.flatnonzero(random.random(len(faces)) < 0.05).tolist(),
        "uv": [random.random((3 * count, 2)).tolist(), indices.tolist(), str(random.choice(LINEAR_MODES))],
    }


def cage_from(arguments):
    tags = {"creases": {(a, b): s for a, b, s in arguments["creases"]}, "corners": dict(arguments["corners"])}
    plain = {name: value for name, value in arguments.items() if name != "uv"}
    return sl.Mesh(**plain | tags, attributes={"uv": sl.FaceVarying(*arguments["uv"])})


def random_cage(seed, **options):
    return cage_from(random_arguments(seed, **options))


def _alter(faces, count, random, triangles):
    """Replace a face by a fan about a new vertex, or for a quad perhaps by two that meet at a vertex of valence 2."""
    face = faces.pop(random.integers(len(faces)))
    if len(face) == 4 and not triangles and random.random() < 0.4:
        faces += [[*face[:3], count], [face[2], face[3], face[0], count]]
    else:
        faces += [[a, b, count] for a, b in zip(face, face[1:] + face[:1], strict=True)]
    return count + 1


def _spoil(faces, count, random, triangles):
    """Add one kind of non-manifold part. Up to three new vertices come with it, which may stay unused."""
    face = faces[random.integers(len(faces))]
    a, b, c = face[:3]
    x, y, z = range(count, count + 3)
    match random.integers(7):
        case 0:
            face.reverse()
        case 1:
            faces.append([a, b, x])  # a fin
        case 2:
            faces.append([a, x, y])  # a bow tie
        case 3:
            faces += [[a, x, y], [a, y, z], [a, z, x]]  # a cone that touches at its tip
        case 4:
            face[1] = a  # a repeated vertex
        case 5:
            faces += [[a, b, x], [b, c, x]]  # a sheet along two edges
        case 6:
            faces.append([a, x, a] if triangles else [a, x, y, x])  # an edge used twice by one face
    return count + 3


def corner_values(mesh):
    """(faces, corners, xyzuv), as the oracle gives them."""
    points = mesh.points[mesh.faces]
    uv = mesh.attributes.get("uv")
    return np.concatenate(
        [points, uv.values[uv.indices].reshape(*points.shape[:2], 2) if uv else 0 * points[..., :2]], 2
    )


def random_samples(surface, count, seed=0, margin=0.0):
    """Samples on all Ptex faces, at least `margin` from their sides."""
    random = np.random.default_rng(seed)
    uv = random.random((count, 2))
    if surface.cage.scheme == "loop":
        uv = np.where(uv.sum(axis=1, keepdims=True) > 1, 1 - uv, uv)
    return random.integers(surface.face_count, size=count), margin + uv * (1 - 3 * margin)


def random_edits(cage, seed, attribute=None):
    """One edit of each kind at each level from 0 to 3, in random order."""
    random, edits = np.random.default_rng(seed), []
    for level in range(4):
        fine = cage.subdivide(level)
        count, width = fine.values(attribute).shape
        for op in ("add", "set"):
            edits.append(
                sl.Edit(level, random.integers(count, size=2), random.normal(size=(2, width)) / 9, op, 0, attribute)
            )
        if len(fine.faces) > 8:
            creases = {tuple(edge): float(random.choice(SHARPNESS)) for edge in random.choice(fine.edges, 2).tolist()}
            edits.append(sl.SharpnessEdit(level, creases, {int(random.integers(len(fine.points))): 1.5}))
            edits += [sl.HoleEdit(level, [int(random.integers(len(fine.faces) // 4))])] if level > 1 else []
    return [edits[i] for i in random.permutation(len(edits))]


def creased_sheet(sharpness, side):
    """A bumpy grid, and its middle face. A straight crease runs through the whole grid, along one `side` of that."""
    sheet, middle = sl.shapes.grid(5), 12
    start, end = sheet.points[np.roll(sheet.faces[middle], -side)[:2]]
    in_line = np.linalg.norm(np.cross(sheet.points - start, end - start), axis=1) < 1e-9
    creases = {(a, b): sharpness for a, b in sheet.edges.tolist() if in_line[a] and in_line[b]}
    bumps = np.random.default_rng(side).uniform(-1, 1, sheet.points.shape) * [0.05, 0.05, 0.15]
    return sheet.replace(points=sheet.points + bumps, creases=creases), middle


def across_bands(side):
    """The `uv` of samples ever nearer to one side of a quad, some in each halving of the distance."""
    across = np.geomspace(2.0**-12, 0.99, 60)
    along = np.random.default_rng(0).random(len(across))
    turns = [(along, across), (1 - across, along), (1 - along, 1 - across), (across, 1 - along)]
    return np.stack(turns[side], axis=1)
