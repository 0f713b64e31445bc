import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.ndimage import map_coordinates

import subdivlab as sl
from tests.conftest import needs
from tests.tessellate.measuring import area_vectors, assert_closed_like, at_corners, distances_to, samples_in_triangles


def sheet(dtype=np.float64, scheme="catmull-clark"):
    """The square from (-1, -1) to (1, 1) in the plane z = 0, with x and y for its texture coordinates."""
    grid = sl.shapes.grid(2)
    points = (grid.points / np.abs(grid.points).max()).astype(dtype)
    if scheme == "loop":
        grid = grid.triangulated()
    return sl.LimitSurface(grid.replace(points=points, scheme=scheme, attributes={"uv": points[:, :2]}))


def looked_up(image, uv):
    rows, columns = image.shape
    return map_coordinates(image, [(1 - uv[:, 1]) * rows - 0.5, uv[:, 0] * columns - 0.5], order=1, mode="grid-wrap")


def waves(points, normals):
    return 0.2 * np.sin(3 * points[:, 0]) * np.cos(2 * points[:, 1])


def wave_normals(points):
    x, y, _ = points.T
    normals = np.c_[-0.6 * np.cos(3 * x) * np.cos(2 * y), 0.4 * np.sin(3 * x) * np.sin(2 * y), np.ones(len(x))]
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def test_a_texture_is_bilinear_and_repeats():
    image = np.random.default_rng(0).random((5, 7, 3))
    flat = sheet().tessellate(3).points
    expected = 0.5 * (np.stack([looked_up(image[..., k], flat) for k in range(3)], axis=1) - 0.25)
    by_vectors = sheet().tessellate(3, displacement=sl.Texture(image, scale=0.5, offset=0.25))
    assert_allclose(by_vectors.points - flat, expected, rtol=0, atol=1e-12)
    by_heights = sheet().tessellate(3, displacement=sl.Texture(image[..., 2], scale=0.5, offset=0.25))
    assert_allclose(by_heights.points - flat, expected * [0, 0, 1], rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
def test_normals_are_those_of_the_displaced_surface(dtype, scheme):
    mesh = sheet(dtype, scheme).tessellate(3, displacement=waves)
    assert mesh.points.dtype == mesh.attributes["normal"].dtype == dtype
    assert_allclose(mesh.points[:, 2], waves(mesh.points, None), rtol=0, atol=1e-6)
    assert_allclose(mesh.attributes["normal"], wave_normals(mesh.points), rtol=0, atol=2e-4)


@pytest.mark.parametrize(("name", "dtype"), [("a.png", np.uint8), ("a.png", np.uint16), ("a.tif", np.float32)])
def test_an_image_file_gives_the_heights_of_its_array(tmp_path, name, dtype):
    needs("OpenImageIO")
    pixels = np.array([[0, 1, 2], [200, 254, 255]], dtype)
    Image.fromarray(pixels).save(tmp_path / name)
    expected = pixels / (1 if dtype == np.float32 else np.iinfo(dtype).max)
    for texture in sl.Texture(tmp_path / name), sl.Texture(pixels):
        assert_allclose(texture.values[..., 0], expected, rtol=2e-7)


@pytest.mark.parametrize(("name", "dtype"), [("a.tif", np.uint16), ("a.png", np.uint16), ("a.exr", np.float32)])
def test_an_image_file_of_vectors_keeps_all_its_bits(tmp_path, name, dtype):
    pixels = np.arange(18, dtype=dtype).reshape(2, 3, 3) + 1000
    assert needs("OpenImageIO").ImageBuf(pixels).write(str(tmp_path / name))
    assert_allclose(sl.Texture(tmp_path / name).values, sl.Texture(pixels).values, rtol=2e-7)


def test_alpha_is_ignored(tmp_path):
    needs("OpenImageIO")
    Image.fromarray(np.uint8([[[255, 51, 0, 10]]])).save(tmp_path / "a.png")
    assert_allclose(sl.Texture(tmp_path / "a.png").values, [[[1, 0.2, 0]]], rtol=2e-7)


def test_bad_textures_are_refused(tmp_path):
    needs("OpenImageIO")
    (tmp_path / "a.png").write_text("no image")
    for image in [1.0, 2.0], np.ones((2, 2, 5)), np.ones((0, 2)), [[np.nan]], [[1, 2]], tmp_path / "a.png":
        with pytest.raises(sl.MeshError, match=r"texture|image"):
            sl.Texture(image)
    with pytest.raises(FileNotFoundError):
        sl.Texture(tmp_path / "absent.png")
    with pytest.raises(ValueError, match="scale"):
        sl.Texture([[1.0]], scale=np.inf)
    with pytest.raises(sl.MeshError, match="'st'"):
        sheet().tessellate(1, displacement=sl.Texture([[1.0]], attribute="st"))


@pytest.mark.parametrize("function", [lambda p, n: p[:, :2], lambda p, n: p[:, 0] * np.nan, lambda p, n: None])
def test_a_function_must_return_finite_heights_or_vectors(function):
    with pytest.raises(sl.MeshError, match="displacement"):
        sheet().tessellate(1, displacement=function)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
def test_a_tolerance_is_measured_against_the_displaced_surface(scheme):
    mesh = sheet(scheme=scheme).tessellate(tolerance=2e-3, displacement=waves)
    assert_allclose(mesh.points[:, 2], waves(mesh.points, None), rtol=0, atol=1e-12)
    assert_allclose(mesh.attributes["normal"], wave_normals(mesh.points), rtol=0, atol=2e-4)
    on_mesh = samples_in_triangles(mesh, 20_000)[2]
    on_surface = np.c_[on_mesh[:, :2], waves(on_mesh, None)]
    assert distances_to(mesh, on_surface).max() <= 2e-3
    assert np.abs(((on_surface - on_mesh) * wave_normals(on_surface)).sum(axis=1)).max() <= 2e-3
    assert (area_vectors(mesh)[:, 2] > 0).all()


@pytest.mark.parametrize("tolerance", [0.03, 0.003])
def test_a_displacement_that_folds_nothing_flips_no_triangle_on_a_thin_rim(tolerance):
    cage = sl.shapes.whale().triangulated()
    surface = sl.LimitSurface(cage.replace(points=cage.points * [1, 1, 0.03], scheme="loop"))
    mesh = surface.tessellate(tolerance=tolerance, displacement=lambda points, _: [0, 0, 0.1] * np.sin(points[:, :1]))
    at = surface.evaluate(mesh.values("ptex_face"), at_corners(mesh.attributes["ptex_uv"]).mean(axis=1))
    slopes = [0, 0, 0.1] * np.cos(at.points[:, :1])
    normals = np.cross(at.du + slopes * at.du[:, :1], at.dv + slopes * at.dv[:, :1])
    assert (np.einsum("tx,tx->t", area_vectors(mesh), normals) > 0).all()


def test_a_single_texel_is_found():
    image = np.zeros((100, 100))
    image[37, 58] = 1
    mesh = sheet().tessellate(tolerance=1e-3, displacement=sl.Texture(image, scale=2e-3))
    peaks = np.array([[x, y, 2e-3] for x in (-0.415, 0.585) for y in (-0.375, 0.625)])
    assert distances_to(mesh, peaks).max() <= 1e-3
    assert len(mesh.faces) < 2000


@pytest.mark.parametrize("limits", [{"level": 2}, {"tolerance": 0.01}, {"max_edge": 0.3}], ids=str)
def test_no_crack_opens_at_a_crease_or_where_a_texture_jumps(limits):
    random = np.random.default_rng(0)
    cage = sl.shapes.cube(attributes={"uv": sl.FaceVarying(random.random((24, 2)), np.arange(24))}).creased()
    mesh = sl.LimitSurface(cage).tessellate(**limits, displacement=sl.Texture(random.random((2, 2)), scale=0.3))
    assert_closed_like(mesh.triangulated(), cage)


def test_the_triangles_that_bridge_a_jump_are_thin():
    surface = sl.LimitSurface(sl.shapes.cube().creased())
    mesh = surface.tessellate(tolerance=0.01, displacement=lambda points, normals: 0.3)
    assert_allclose(np.abs(mesh.points).max(axis=1), 1.3, rtol=0, atol=1e-12)
    at = surface.evaluate(*surface.sample(20_000))
    assert distances_to(mesh, at.points + 0.3 * at.normals).max() <= 0.01


@pytest.mark.parametrize("frequency", [20, 200], ids=["jumps", "between the nodes"])
def test_a_tolerance_that_only_the_first_check_shows_to_be_too_fine_is_refused_then(frequency):
    samples = []

    def ripples(points, normals):
        samples.append(len(points))
        assert sum(samples) < 3_000_000, "the work went on"
        return 0.01 * np.sin(frequency * points[:, 1])

    with pytest.raises(sl.TooLargeError, match=r"about [\d,]{11,} triangles"):
        sl.LimitSurface(sl.shapes.cube().creased()).tessellate(tolerance=1e-11, displacement=ripples)
