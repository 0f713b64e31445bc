"""The mass and stiffness matrices, against closed forms, a far finer rule, and the spectra of a square and a sphere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.linalg import circulant, eigh
from scipy.sparse.linalg import eigsh

import subdivlab as sl
from subdivlab.limit.integrals import elements
from tests.cages import creased_sheet, random_cage
from tests.integrals import CUBE, SPECIAL, fine_rule


def matrices(cage):
    surface = sl.LimitSurface(cage)
    return surface.mass_matrix(), surface.stiffness_matrix()


def assert_match_fine_rule(cage, tolerance=2e-8, **options):
    """On three random functions, whose values come from `evaluate`."""
    values = np.random.default_rng(0).normal(size=cage.points.shape)
    surface = sl.LimitSurface(cage.replace(attributes={"values": values}))
    face, uv, weights = fine_rule(surface, **options)
    at = surface.evaluate(face, uv)
    functions = surface.evaluate(face, uv, attribute="values")
    normals = np.cross(at.du, at.dv)
    jacobians = np.linalg.norm(normals, axis=1)
    # A gradient, turned by a right angle about the normal, for each sample and function.
    turned = functions.du[..., None] * at.dv[:, None] - functions.dv[..., None] * at.du[:, None]
    mass = np.einsum("n,ni,nj->ij", weights * jacobians, functions.points, functions.points)
    stiffness = np.einsum("n,nik,njk->ij", weights / jacobians, turned, turned)
    for matrix, expected in (surface.mass_matrix(), mass), (surface.stiffness_matrix(), stiffness):
        assert_allclose(values.T @ matrix @ values, expected, rtol=0, atol=tolerance * expected.max())
        assert (matrix != matrix.T).nnz == 0


@pytest.mark.parametrize("name", SPECIAL)
def test_every_kind_of_vertex_agrees_with_a_far_finer_rule(name):
    assert_match_fine_rule(SPECIAL[name], order=6)


def test_single_creases_non_manifold_parts_and_edits_agree_with_a_far_finer_rule():
    assert_match_fine_rule(creased_sheet(2.5, 1)[0])
    for seed in 0, 1, 3, 8:
        assert_match_fine_rule(random_cage(seed), order=6)
    edits = [sl.Edit(2, [9], [[0, 0.05, 0]]), sl.Edit(1, [6], [[0.6, 0.6, 0.6]], op="set"), sl.HoleEdit(2, [5])]
    assert_match_fine_rule(CUBE.replace(edits=[*edits, sl.SharpnessEdit(1, corners={0: 2})]))


def test_a_rectangle_has_the_textbook_bilinear_element():
    rectangle = sl.Mesh([[0, 0, 0], [2, 0, 0], [2, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]], scheme="bilinear")
    mass, stiffness = matrices(rectangle)
    assert_allclose(mass.toarray(), circulant([4, 2, 1, 2]) / 18)
    assert_allclose(stiffness.toarray()[0], np.array([10, 2, -5, -7]) / 12)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("valence", [70, 200])
def test_constants_and_coordinates_give_the_area_at_high_valence(scheme, valence):
    cage = sl.shapes.cone(valence)
    cage = cage.triangulated().replace(scheme=scheme) if scheme == "loop" else cage
    surface = sl.LimitSurface(cage)
    mass, stiffness = surface.mass_matrix(), surface.stiffness_matrix()
    assert mass.sum() == pytest.approx(surface.area(), rel=1e-12)
    assert_allclose(stiffness.sum(axis=1), 0, atol=1e-12 * stiffness.max())
    assert np.trace(cage.points.T @ stiffness @ cage.points) == pytest.approx(2 * surface.area(), rel=2e-8)


def test_a_square_has_the_spectrum_of_its_cosines():
    square = sl.shapes.grid(8, boundary="edge-and-corner")
    mass, stiffness = matrices(square)
    side = np.ptp(square.points, axis=0).max()
    found = eigh(stiffness.toarray(), mass.toarray(), eigvals_only=True)[:6] * (side / np.pi) ** 2
    assert_allclose(found, [0, 1, 1, 2, 4, 4], rtol=5e-3, atol=1e-12)


def sphere(base, level):
    """A cage whose vertices' limits are on the unit sphere."""
    fine = base.subdivide(level)
    on_sphere = fine.points / np.linalg.norm(fine.points, axis=1, keepdims=True)
    return sl.interpolate(sl.Mesh(on_sphere, fine.faces, scheme=base.scheme))


@pytest.mark.parametrize(
    ("base", "order"), [(CUBE, 4), (sl.shapes.icosahedron(scheme="loop"), 4), (CUBE.replace(scheme="bilinear"), 2)]
)
def test_the_spectrum_of_a_sphere_converges_at_the_rate_of_the_scheme(base, order):
    degrees = np.array([1] * 3 + [2] * 5 + [3] * 7)
    errors = []
    for level in 2, 3, 4:
        mass, stiffness = matrices(sphere(base, level))
        found = np.sort(eigsh(stiffness, 20, mass, sigma=-1, v0=np.arange(mass.shape[0]), return_eigenvectors=False))
        assert abs(found[0]) < 1e-10
        errors.append(np.abs(found[1:16] / (degrees * (degrees + 1)) - 1).max())
    assert (-np.diff(np.log2(errors)) > order - 0.3).all()


def test_mass_goes_with_the_square_of_the_scale_and_neither_depends_on_the_place():
    mass, stiffness = matrices(CUBE)
    for scale, shift in (1e-100, 0), (1e100, 0), (1, 2.0**40):
        other_mass, other_stiffness = matrices(CUBE.replace(points=CUBE.points * scale + shift))
        assert_allclose(other_mass.toarray() / scale**2, mass.toarray(), atol=1e-10)
        assert_allclose(other_stiffness.toarray(), stiffness.toarray(), atol=1e-10)


def test_batches_of_patches_add_up_to_the_same(monkeypatch):
    whole = matrices(SPECIAL["spike"])
    monkeypatch.setattr(elements, "_VALUES_AT_ONCE", 1000)
    for matrix, expected in zip(matrices(SPECIAL["spike"]), whole, strict=True):
        assert_allclose(matrix.toarray(), expected.toarray(), atol=1e-14)


def test_what_has_no_area_adds_nothing():
    unused_vertex = sl.Mesh(np.r_[CUBE.points, [[1e300, 0, 0]]], CUBE.faces)
    for matrix, expected in zip(matrices(unused_vertex), matrices(CUBE), strict=True):
        assert_allclose(matrix.toarray(), np.pad(expected.toarray(), (0, 1)), atol=1e-14)
    for cage in CUBE.replace(holes=range(6)), CUBE.replace(points=0 * CUBE.points):
        for matrix in matrices(cage):
            assert_array_equal(matrix.toarray(), np.zeros((8, 8)))


def test_the_energy_at_a_pinch_point_is_that_of_whitneys_umbrella():
    """The surface is (u, u v, v²), whose normal vanishes at u = v = 0. A B-spline reproduces it, and also v."""
    sheet = sl.shapes.grid(3, boundary="none")
    u, v, _ = (sheet.points * 3 / np.ptp(sheet.points[:, 0]) + [0.2, 0.1, 0]).T
    _, stiffness = matrices(sheet.replace(points=np.stack([u, u * v, v**2 - 1 / 3], axis=1)))

    def along_u(v):
        """The integral of (1 + v²) / |N|, with |N|² = u² + 4 v² + 4 v⁴."""
        least = 2 * abs(v) * np.hypot(1, v)
        return (1 + v**2) * (np.arcsinh(0.7 / least) + np.arcsinh(0.3 / least))

    assert v @ stiffness @ v == pytest.approx(quad(along_u, -0.4, 0)[0] + quad(along_u, 0, 0.6)[0], rel=1e-5)


def test_a_folded_surface_still_has_a_finite_and_semi_definite_stiffness():
    _, stiffness = matrices(CUBE.replace(points=CUBE.points * [1, 1, 0]))
    eigenvalues = np.linalg.eigvalsh(stiffness.toarray())
    assert eigenvalues[0] > -1e-12 * eigenvalues[-1]


def test_a_stack_is_refused():
    frames = sl.LimitSurface(CUBE).replace(points=np.stack([CUBE.points] * 2))
    for method in frames.mass_matrix, frames.stiffness_matrix:
        with pytest.raises(sl.MeshError, match="stack"):
            method()
