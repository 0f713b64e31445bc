"""Measuring a tessellation with libraries that know nothing of how it was made."""

import numpy as np

from tests.conftest import needs


def diagonal_of(cage):
    return float(np.linalg.norm(np.ptp(cage.points, axis=0)))


def at_corners(attribute):
    return attribute.values[attribute.indices].reshape(-1, 3, attribute.values.shape[1])


def area_vectors(mesh):
    a, b, c = mesh.points[mesh.faces].astype(float).transpose(1, 0, 2)
    return np.cross(b - a, c - a) / 2


def edge_lengths(mesh):
    corners = mesh.points[mesh.faces].astype(float)
    return np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)


def distances_to(mesh, points):
    igl = needs("igl")
    squared, _, _ = igl.point_mesh_squared_distance(points, mesh.points.astype(float), mesh.faces.astype(np.int64))
    return np.sqrt(squared)


def samples_in_triangles(mesh, count):
    """Ptex faces and coordinates in random triangles, many near their edges, and the mesh's points there."""
    random = np.random.default_rng(0)
    triangles = random.integers(len(mesh.faces), size=count)
    weights = random.dirichlet([0.5, 0.5, 0.5], count)[:, :, None]
    uv = (weights * at_corners(mesh.attributes["ptex_uv"])[triangles]).sum(axis=1).clip(0, 1)
    return (
        mesh.attributes["ptex_face"].values[triangles],
        uv,
        (weights * mesh.points[mesh.faces[triangles]]).sum(axis=1),
    )


def as_trimesh(mesh):
    return needs("trimesh").Trimesh(mesh.points, mesh.faces, process=False)


def euler_number(cage):
    return len(np.unique(cage.polygons.corners)) - len(cage.edges) + len(cage.faces)


def assert_closed_like(mesh, cage):
    other = as_trimesh(mesh)
    assert other.is_watertight
    assert other.is_winding_consistent
    assert other.euler_number == euler_number(cage)
    assert other.referenced_vertices.all()


def assert_faces_out(mesh, surface):
    """No triangle is flipped or without area, by the surface's normal at its middle and by its own at its corners."""
    middles = at_corners(mesh.attributes["ptex_uv"]).mean(axis=1)
    normals = surface.evaluate(mesh.attributes["ptex_face"].values, middles).normals
    assert (np.einsum("tx,tx->t", area_vectors(mesh), normals) > 0).all()
    assert (np.einsum("tx,tcx->tc", area_vectors(mesh), at_corners(mesh.normals())) > 0).all()


def assert_within(mesh, surface, tolerance, count=4000):
    """Both ways, at samples all over the surface, and at samples in every size of triangle."""
    face, uv, on_mesh = samples_in_triangles(mesh, count)
    on_surface = np.concatenate([surface.evaluate(face, uv).points, surface.evaluate(*surface.sample(count)).points])
    assert distances_to(mesh, on_surface).max() <= tolerance
    assert surface.closest(on_mesh[: count // 4]).distance.max() <= tolerance
