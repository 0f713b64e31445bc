"""Files that other programs wrote."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy.spatial import KDTree

import subdivlab as sl
from tests.formats.samples import assert_same, loaded, saved

WELDED = {"pmp_icosahedron_ascii.stl": 12, "pmp_icosahedron_binary.stl": 12}


def test_every_sample_has_its_stated_counts_or_is_refused_for_its_reason(shared):
    expected = json.loads((shared / "formats/expected.json").read_text())
    assert len(expected) > 40
    for name, counts in expected.items():
        path = shared / "formats" / name
        if "UTF16" in name or not counts["faces"]:
            with pytest.raises(sl.MeshError, match=f"{path.name}.*{'UTF-16' if counts['faces'] else 'no faces'}"):
                sl.load(path)
            continue
        mesh = sl.load(path)
        assert len(mesh.points) == WELDED.get(path.name, counts["vertices"]), name
        assert Counter(map(str, mesh.polygons.sizes)) == counts["sizes"], name
        assert_same(loaded(path.read_bytes()), mesh)  # with no name to tell the format


def test_every_opensubdiv_shape_loads_with_its_scheme_and_tags_and_saves_whole(shared):
    paths = sorted((shared / "meshes/opensubdiv").glob("*.obj"))
    assert len(paths) > 90
    for path in paths:
        mesh, tags = sl.load(path), [line.split() for line in path.read_text().splitlines() if line.startswith("t ")]
        assert mesh.scheme == path.name.split("_")[0].replace("catmark", "catmull-clark")
        creases = {tuple(sorted(map(int, tag[3:5]))): float(tag[5]) for tag in tags if tag[1] == "crease"}
        assert mesh.creases == {edge: value for edge, value in creases.items() if value}, path.name
        assert mesh.corners == {int(tag[3]): float(tag[4]) for tag in tags if tag[1] == "corner"}
        assert mesh.holes == sorted(int(face) for tag in tags if tag[1] == "hole" for face in tag[3:])
        assert_same(loaded(saved(mesh, "obj")), mesh)


@pytest.mark.parametrize("steps", [2, 3, 4])
@pytest.mark.parametrize("shape", [f"catmark_square_hedit{number}" for number in range(3)])
def test_edited_shapes_match_their_baselines(shared, shape, steps):
    cage = sl.load(shared / f"meshes/opensubdiv/{shape}.obj")
    baseline = sl.load(shared / f"meshes/opensubdiv/edited/{shape}_steps{steps}.obj")
    # Hbr applies a level's edits only as it refines that level, so a baseline lacks those of its own.
    fine = cage.replace(edits=[edit for edit in cage.edits if edit.level != steps]).subdivide(steps)
    assert fine.faces.shape == baseline.faces.shape
    distance, ours = KDTree(fine.points).query(baseline.points)
    assert distance.max() < 1e-6
    assert set(map(frozenset, ours[baseline.faces].tolist())) == set(map(frozenset, fine.faces.tolist()))


def test_a_face_edit_hides_one_face_of_its_level(shared):
    cage = sl.load(shared / "meshes/opensubdiv/catmark_square_hedit4.obj")
    assert [len(cage.subdivide(level).faces) for level in (1, 2, 3)] == [36, 143, 572]


def test_spot_matches_its_author_s_level_2(shared):
    fine = sl.load(shared / "meshes/spot_control_mesh.obj").subdivide(2)
    theirs = sl.load(shared / "meshes/spot_quadrangulated.obj")
    assert len(fine.points) == len(theirs.points)
    assert KDTree(fine.points).query(theirs.points)[0].max() < 2e-5


def test_colours_uvs_and_labels_of_the_samples_are_read(shared):
    def attributes(name):
        return sl.load(shared / "formats" / name).attributes

    assert attributes("obj/tinyobj_cube-vertexcol.obj")["color"].shape == (8, 3)
    assert "color" not in attributes("obj/tinyobj_cube-vertex-w-component.obj")
    assert len(np.unique(attributes("obj/trimesh_two_objects.obj")["part"].values)) == 2
    assert attributes("stl/assimp_triangle_with_two_solids.stl")["part"].values.tolist() == [0, 1]
    assert attributes("off/o3dv_rectangle_vertex_colors_int.off")["color"][:3].tolist() == np.eye(3).tolist()
    assert attributes("off/o3dv_rectangle_face_colors_float.off")["color"].values.tolist() == [[1, 0, 0]]
    assert attributes("ply/trimesh_metadata.ply")["face_type"].values.tolist() == [12, 90]
    assert attributes("ply/assimp_float-color.ply")["color"].shape == (3, 4)
    assert attributes("ply/assimp_cube_uv.ply")["uv"].values.shape == (24, 2)
