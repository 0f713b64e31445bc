"""A mesh's up axis, unit, part names and materials."""

import pickle

import pytest

import subdivlab as sl

ASSET = sl.Asset("z", 0.001, ["Box"], [sl.Material("red", (1, 0, 0), "red.png")])

OPERATIONS = {
    "subdivide": lambda mesh: mesh.subdivide(1),
    "tiles": lambda mesh: mesh.tiles(1)[0],
    "tessellate": lambda mesh: sl.LimitSurface(mesh).tessellate(1),
    "pickle": lambda mesh: pickle.loads(pickle.dumps(mesh)),
    "new points": lambda mesh: mesh.replace(points=2 * mesh.points),
    "new scheme": lambda mesh: mesh.replace(scheme="bilinear"),
    "repair": lambda mesh: mesh.creased().welded().oriented().triangulated(),
}


@pytest.mark.parametrize("operation", OPERATIONS)
def test_the_asset_survives(operation):
    assert OPERATIONS[operation](sl.shapes.cube(asset=ASSET)).asset == ASSET


def test_replace_changes_the_asset():
    cube = sl.shapes.cube(asset=ASSET)
    assert cube.replace(asset=ASSET.replace(up="y")).asset.up == "y"
    assert cube.replace(asset=None).asset == sl.Asset()


def test_a_texture_does_not_depend_on_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert sl.Material("red", texture="red.png").texture == tmp_path / "red.png"


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: sl.Asset(up="x"), "up"),
        (lambda: sl.Asset(unit=0), "unit"),
        (lambda: sl.Asset(parts="Lid"), "parts"),
        (lambda: sl.Asset(materials=["red"]), "materials"),
        (lambda: sl.Material("red", color=(1, 0)), "RGB"),
        (lambda: sl.Material("red", texture=3), "path"),
        (lambda: sl.shapes.cube(asset="z"), "Asset"),
    ],
)
def test_a_bad_description_is_refused(make, word):
    with pytest.raises(sl.MeshError, match=word):
        make()
