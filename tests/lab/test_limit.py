"""The parts of the lab that look at the limit surface."""

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.lab import State, plot_fields, plot_patches
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.state.readouts import probe
from tests.lab.pointing import click
from tests.lab.test_picture import corners, picture_of

CAGES = {
    "quads": sl.shapes.torus(),
    "polygons with a hole": sl.shapes.cylinder(5, holes=[0]),
    "loop": sl.shapes.icosahedron(scheme="loop"),
}


def stretched_sheet():
    """Its limit is the plane itself, with du = (2, 0, 0) and dv = (0, 1, 0)."""
    sheet = sl.shapes.grid(2)
    return sheet.replace(points=sheet.points * [2, 1, 1])


@pytest.mark.parametrize("cage", CAGES.values(), ids=CAGES)
def test_a_click_probes_the_limit_under_the_mouse(cage):
    lab = sl.explore(cage, level=5, show_cage=False)
    points = lab.refined.points[lab.refined.faces].mean(axis=1)
    target = points[np.linalg.norm(lab.camera.stage.place(points) - lab.camera.eye.position, axis=1).argmin()]
    click(lab, target)
    assert lab.show_probe
    np.testing.assert_allclose(probe(lab).at.points[0], target, atol=2e-3)
    assert lab.tabs.titles[lab.tabs.selected_index] == "Evaluate"


def test_a_click_on_a_coarse_mesh_beside_the_limit_probes_the_nearest_place():
    lab = sl.explore(sl.shapes.cube(), level=0, tool="probe")
    click(lab, (0.95, 0.95, 1))
    assert lab.show_probe
    assert probe(lab).at.points.min() > 0.4


@pytest.mark.parametrize(
    ("cage", "u", "words"),
    [(sl.shapes.cube(), 0, "no curvature"), (sl.shapes.cube(), 0.01, "Mean"), (sl.shapes.grid(2), 0, "Mean")],
)
def test_the_probe_finds_no_curvature_at_an_extraordinary_vertex_alone(cage, u, words):
    assert words in sl.explore(cage, show_probe=True, u=u, v=0).panels["probe"].readout.value


def test_the_probe_shows_the_numbers_and_glyphs_of_the_present_cage():
    lab = sl.explore(sl.shapes.cube(), face=1, show_patch=True)
    lab.panels["probe"].controls["u"].value = 0.25
    for lab.edit_level in 0, 1:
        lab.move_vertex(6, (2, 2, 2 + lab.edit_level))
        surface = sl.LimitSurface(lab.cage)
        at, drawn = surface.evaluate(1, [0.25, 0.5], derivatives=2), lab.view.canvas.drawn
        for vector in at.points, at.du, at.duv, at.normals:
            assert f"{vector[2]:z.4f}" in lab.panels["probe"].readout.value
        tail, tip = drawn["probe dv"].part.arrays["position"][0]
        np.testing.assert_allclose([tail, np.cross(tip - tail, at.dv)], [at.points, [0, 0, 0]], rtol=0, atol=1e-12)
        controls = surface.control_points(int(surface.find(1, [0.25, 0.5])))
        np.testing.assert_allclose(drawn["patch"].part.arrays["position"], controls)


def test_a_probe_in_a_hole_says_so_and_one_past_a_triangle_stays_on_it():
    lab = sl.explore(sl.shapes.cube(holes=[0]), show_probe=True, show_patch=True, show_du=True)
    assert "in a hole" in lab.panels["probe"].readout.value
    assert len(lab.view.canvas.drawn["du field"].part.arrays["position"]) == 5 * 4 * 3
    state = State(CAGES["loop"], u=0.9, v=0.9)
    np.testing.assert_allclose(probe(state).at.points[0], state.surface.evaluate(0, [0.5, 0.5]).points)


def test_arrows_follow_their_fields_at_the_density_and_scale_asked_for():
    options = {"show_du": True, "show_dv": True, "show_normals": True, "density": 3}
    parts, doubled = (picture_of(stretched_sheet(), arrow_scale=scale, **options).parts for scale in (1, 2))
    for name, vector in {"du": [2, 0, 0], "dv": [0, 1, 0], "normals": [0, 0, 2**0.5]}.items():
        for drawn, scale in (parts, 0.2), (doubled, 0.4):
            segments = drawn[f"{name} field"].arrays["position"]
            assert len(segments) == 3 * 36
            np.testing.assert_allclose(
                np.diff(segments[:36], axis=1)[:, 0], [scale * np.array(vector)] * 36, rtol=0, atol=1e-9
            )


@pytest.mark.parametrize(("coloring", "value"), [("|du|", 2), ("|dv|", 1), ("mean curvature", 0)])
def test_the_colour_bar_reads_the_true_value(coloring, value):
    picture = picture_of(stretched_sheet(), coloring=coloring)
    title, _, low, high = picture.color_bar
    assert title == coloring
    np.testing.assert_allclose(low + corners(picture, "uv")[..., 0] * (high - low), value, rtol=0, atol=1e-5)


def test_a_torus_is_a_saddle_inside_and_a_dome_outside():
    picture = picture_of(sl.shapes.torus(), coloring="gaussian curvature")
    radius, shade = np.linalg.norm(corners(picture, "position")[..., :2], axis=-1), corners(picture, "uv")[..., 0]
    assert shade[radius < 0.8].max() < 0.5 < shade[radius > 1].min()


def test_patches_are_deepest_at_a_semi_sharp_corner():
    picture = picture_of(sl.shapes.grid(6, corners={24: 3}), 4, coloring="patch depth")
    distance, shade = np.linalg.norm(corners(picture, "position"), axis=-1), corners(picture, "uv")[..., 0]
    assert (shade[distance < 1e-9] == 1).all()
    assert (shade[distance > 0.6] == 0).all()


@pytest.mark.parametrize("cage", CAGES.values(), ids=CAGES)
def test_every_colouring_works_at_every_level_or_says_why_not(cage):
    lab = sl.explore(cage)
    for lab.level in 0, 2:
        for coloring in lab.colorings:
            lab.coloring = coloring
            refused = not lab.level and cage.polygons.size == 0 and lab.coloring not in ("plain", "zebra")
            assert ("level of 1 or more" in lab.message) if refused else not lab.message
            assert "surface 0" in lab.view.canvas.drawn


def test_a_click_picks_a_fine_vertex_whose_weights_rebuild_it():
    lab = sl.explore(sl.shapes.grid(4), level=1, show_stencil=True)
    click(lab, (0.01, 0.02, 0))
    parts = compose(lab)[0].parts
    dots = sorted((part.style.size, len(part.arrays["position"])) for name, part in parts.items() if "weights" in name)
    assert (lab.fine_vertex, [count for _, count in dots]) == (12, [4, 4, 1])
    assert f"{36 / 64:.4f}" in lab.panels["stencil"].readout.value


@pytest.mark.parametrize("name", ["quads", "loop"])
def test_a_faces_fields_are_plotted_with_u_across(name):
    surface = sl.LimitSurface(CAGES[name])
    image = plot_fields(surface, 1, ["|dv|"]).axes[1].images[0].get_array()
    expected = np.linalg.norm(surface.evaluate(1, (np.array([90, 10]) + 0.5) / len(image)).dv)
    assert image[10, 90] == pytest.approx(expected)
    with pytest.raises(ValueError, match="gaussian curvature"):
        plot_fields(surface, 1, ["speed"])


@pytest.mark.parametrize(("scheme", "area"), [("catmull-clark", 1), ("loop", 0.5)])
def test_the_outlines_of_patches_tile_their_face(scheme, area):
    cage = sl.shapes.cube() if area == 1 else sl.shapes.octahedron(scheme=scheme)
    outlines = [
        line.get_xydata() for line in plot_patches(sl.LimitSurface(cage.replace(corners={0: 3})), [0]).axes[0].lines
    ]
    assert len(outlines) > 4
    assert sum(abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 for x, y in (each.T for each in outlines)) == pytest.approx(
        area
    )


def test_the_probe_shows_every_coordinate_of_a_model_far_from_the_origin():
    sheet = sl.shapes.grid(1)
    lab = sl.explore(sheet.replace(points=sheet.points + np.array([1e9, 0, 0.375])), show_probe=True)
    assert "<td>0.375</td>" in lab.panels["probe"].readout.value
