import numpy as np
import pytest
from PIL import Image
from traitlets import TraitError

import subdivlab as sl
from subdivlab.lab import State, plot
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.picture.viewpoint import framed
from subdivlab.lab.plots.raster import rasterize


def picture_of(mesh, level=None, **traits):
    picture, failure = compose(State(mesh, level, **traits))
    assert failure is None
    return picture


def corners(picture, name, index="index"):
    """An array of the surface, at each corner of each triangle, or at each end of each wire."""
    pieces = [part.arrays for key, part in picture.parts.items() if key.startswith("surface")]
    return np.concatenate([piece[name][piece[index].reshape(-1, 3 if index == "index" else 2)] for piece in pieces])


def area_vectors(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


@pytest.mark.parametrize(("cage", "level"), [(sl.shapes.cube().creased(), 6), (sl.shapes.cube(), 0)])
def test_a_sharp_cube_is_whole_and_shaded_flat(cage, level):
    picture = picture_of(cage, level)
    areas = area_vectors(corners(picture, "position"))
    assert np.linalg.norm(areas, axis=1).sum() == pytest.approx(24)
    assert np.abs(corners(picture, "normal") - np.sign(areas.round(12))[:, None]).max() < 1e-9


@pytest.mark.parametrize("sides", [30, 360, 5000])
def test_a_cones_tip_has_unit_normals(sides):
    normals = corners(picture_of(sl.shapes.cone(sides), 1), "normal")
    assert np.linalg.norm(normals, axis=2) == pytest.approx(1)


@pytest.mark.parametrize("corner", range(4))
def test_a_face_that_is_dragged_concave_is_not_drawn_folded(corner):
    square = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    state = State(sl.Mesh(square, [[0, 1, 2, 3]]), level=0)
    compose(state)
    square[corner] *= -0.5
    state.cage = state.cage.replace(points=square)
    picture, _ = compose(state)
    assert (area_vectors(corners(picture, "position"))[:, 2] > 0).all()


def test_the_wireframe_has_each_visible_edge_once():
    cage = sl.shapes.cylinder(holes=[2])
    wires, fine = corners(picture_of(cage, 5, show_wireframe=True), "position", "wire"), cage.subdivide(5)
    assert len(wires) == len(fine.edges)
    assert np.abs(np.diff(wires, axis=1)).sum() == pytest.approx(np.abs(np.diff(fine.points[fine.edges], axis=1)).sum())


def test_non_manifold_edges_are_marked_whatever_else_is_hidden():
    faces = sl.shapes.cube().faces.tolist()
    flipped = sl.Mesh(sl.shapes.cube().points, [faces[0][::-1], *faces[1:]])
    marked = picture_of(flipped, 1, show_cage=False, show_creases=False).parts["non-manifold edges"].arrays["position"]
    assert marked.shape == (8, 2, 3)
    assert (marked[..., 2] == -1).all()
    assert "non-manifold edges" not in picture_of(flipped.oriented()).parts


def test_creases_corners_and_extraordinary_vertices_are_marked():
    cage = sl.shapes.cone(4, creases={(0, 1): 2, (1, 2): 10}, corners={3: 1})
    parts = picture_of(cage, show_irregular=True).parts
    for name, vertices in {
        "creases": [[0, 1]],
        "infinite creases": [[1, 2]],
        "corners": [3],
        "extraordinary": range(4),
    }.items():
        np.testing.assert_array_equal(parts[name].arrays["position"], cage.points[np.array(vertices)])


@pytest.mark.parametrize("kind", ["vertex", "varying", "face-varying", "per-face"])
def test_any_attribute_colours_the_place_where_it_is(kind):
    cage = sl.shapes.grid(2, holes=[0])
    x = cage.points[:, 0]
    attribute = {
        "vertex": x,
        "varying": sl.Varying(x),
        "face-varying": sl.FaceVarying(x[cage.faces].ravel(), np.arange(16), "all"),
        "per-face": sl.PerFace(["left", "right", "left", "right"]),
    }[kind]
    picture = picture_of(cage.replace(attributes={"x": attribute}), 2, coloring="x")
    x, shade = corners(picture, "position")[..., 0], corners(picture, "uv")[..., 0]
    expected = np.broadcast_to(x.mean(axis=1, keepdims=True) > 0, x.shape) if kind == "per-face" else (x + 1) / 2
    np.testing.assert_allclose(shade, expected, rtol=0, atol=1e-6)


def test_a_colour_attribute_is_shown_untouched_and_dropped_with_its_cage():
    state = State(sl.shapes.cube(attributes={"color": np.tile([1, 0.2, 0], (8, 1))}))
    assert (corners(compose(state)[0], "color") == [255, 51, 0]).all()
    state.cage = sl.shapes.cube()
    assert state.coloring == "plain"


def test_each_face_shows_its_materials_texture_or_else_its_colour(tmp_path):
    blue_over_green = np.uint8([[[0, 0, 255]] * 3] * 5 + [[[0, 255, 0]] * 3] * 5)
    Image.fromarray(blue_over_green).save(tmp_path / "flag.png")
    materials = [
        sl.Material("flag", texture=tmp_path / "flag.png"),
        sl.Material("red", color=(1, 0, 0), texture=tmp_path / "absent.png"),
    ]
    sheet = sl.shapes.grid(2)
    attributes = {"uv": sheet.points[:, :2] + 5, "material": sl.PerFace([0, 1, -1, 1])}  # the texture repeats
    lab = sl.show(sheet.replace(attributes=attributes, asset=sl.Asset(materials=materials)), 2, show_wireframe=True)
    image = lab.plot(width=lab.camera.width, height=lab.camera.height).axes[0].images[0].get_array()[::-2, ::2, :3]

    def lit_channels(x, y):
        column, row = lab.camera.pixels([x, y, 0]).astype(int)
        return (image[row, column] > 0.3).tolist()

    assert lit_channels(-0.5, -0.25) == [False, False, True]
    assert lit_channels(-0.5, -0.75) == [False, True, False]
    assert lit_channels(0.5, -0.5) == [True, False, False]
    assert lit_channels(-0.5, 0.5) == [True, True, True]
    assert len(corners(compose(lab)[0], "position", "wire")) == len(lab.refined.edges)
    assert "absent.png" in lab.panels["status"].readout.value


def test_a_surface_that_is_all_holes_leaves_the_cage():
    assert picture_of(sl.shapes.grid(1, boundary="none"), 2).parts.keys() == {"cage", "handles"}


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-12, 0), (1e12, 0), (1, 1e9)])
@pytest.mark.parametrize("aspect", [0.5, 2])
def test_a_model_of_any_size_and_place_fills_the_frame(scale, offset, aspect):
    points = sl.shapes.whale().points * scale + offset
    stage, eye = framed(points, None, aspect, 32, 22)
    seen = eye.project(stage.place(points).astype(np.float32))
    assert 0.8 < np.abs(seen[:, :2] / [aspect, 1]).max() < 0.95


def test_the_rasterizer_keeps_the_nearest_triangle_at_each_pixel():
    far, near = [[0, 0, 2], [8, 0, 2], [0, 8, 2]], [[0, 0, 1], [0, 4.2, 1], [4.2, 0, 1]]
    fragments = rasterize(np.array([far, near, [[1, 1, 0.5]] * 3], float), 8, 8)
    image = np.zeros((8, 8))
    image.flat[fragments.pixels] = fragments.depth
    steps = np.add.outer(np.arange(8), np.arange(8)) + 1
    np.testing.assert_allclose(image, np.select([steps <= 4, steps <= 8], [1, 2]))


def test_a_figure_needs_a_column():
    with pytest.raises(ValueError, match="columns"):
        plot(sl.shapes.cube(), columns=0)


def test_a_figure_hides_the_back_of_the_cage():
    def length_of_cage(cage):
        (line,) = plot(cage, 2, show_creases=False).axes[0].lines
        return np.nansum(np.hypot(*np.diff(line.get_xydata(), axis=0).T))

    solid = sl.shapes.cube().creased()
    assert 0.7 < length_of_cage(solid) / length_of_cage(solid.replace(holes=range(6))) < 0.8  # 9 edges of 12


def test_a_figure_has_a_picture_a_title_and_a_colour_bar_for_each_mesh():
    cage = sl.shapes.cube(attributes={"$height": sl.shapes.cube().points[:, 2]})
    figure = plot({"$a_$": cage, "b": cage.subdivide(1)}, coloring="$height")
    figure.canvas.draw()
    assert [axes.get_title() or axes.get_xlabel() for axes in figure.axes] == ["$a_$", "b", "$height", "$height"]
    image = figure.axes[0].images[0].get_array()
    covered = np.flatnonzero(image[:, image.shape[1] // 2, 3])
    low, high = image[covered[[5, -5]], image.shape[1] // 2, :3]
    assert low[2] > low[1]  # viridis goes from violet to yellow
    assert high[2] < high[1]


@pytest.mark.parametrize("sharpness", [0, 10])
def test_a_tessellation_is_shaded_with_its_exact_normals(sharpness):
    mesh = sl.LimitSurface(sl.shapes.icosahedron(scheme="loop").creased(sharpness=sharpness)).tessellate(1)
    normals = mesh.normals()
    assert np.allclose(corners(picture_of(mesh), "normal").reshape(-1, 3), normals.values[normals.indices], atol=1e-6)


def test_a_given_color_range_holds_for_any_cage():
    state = State(sl.shapes.cube(attributes={"heat": np.zeros(8)}), 1, coloring="heat", color_range=(0, 4))
    for heat in (1, 3):
        state.cage = sl.shapes.cube(attributes={"heat": np.full(8, heat)})
        picture, _ = compose(state)
        assert (picture.color_bar.low, picture.color_bar.high) == (0, 4)
        assert picture.parts["surface 0"].arrays["uv"][:, 0] == pytest.approx(heat / 4)
    with pytest.raises(TraitError, match="higher"):
        state.color_range = (1, 1)
