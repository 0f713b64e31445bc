"""Paths, open files, the ways in which people save text, and damage."""

import gzip
import io
import json
import os
import re
import stat
from pathlib import Path

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.formats import files, record
from subdivlab.formats.text import chunks, printing
from tests.conftest import needs
from tests.formats.samples import assert_same, decorated, house, loaded, saved, tagged

TEXTS = ["obj", "ply", "off", "stl"]
VARIANTS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "CR CR LF": lambda text: text.replace("\n", "\r\r\n"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "indents and trailing spaces": lambda text: text.replace("\n", "  \n   "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last line end": str.rstrip,
    "end-of-file mark": lambda text: text + "\x1a",
    "trailing comments": lambda text: re.sub(r"(?m)^((?:[-\dvf][^a-z]|vertex).*)$", r"\1 # größe, 1.5", text),
    "decimal commas": lambda text: re.sub(r"(?<!ascii 1)\.(?=\d)", ",", text),
    "no-break spaces and minus signs": lambda text: re.sub(r" -(?=\d)", "\xa0\u2212", text),
    "capital exponents and plus signs": lambda text: re.sub(r" (\d+\.\d{3,})", r" +\1E+00", text),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("format", TEXTS)
def test_a_text_reads_the_same_however_it_was_saved(format, variant):
    clean = saved(tagged(house()) if format == "obj" else house(scheme="bilinear"), format, text=True).decode()
    changed = VARIANTS[variant](clean)
    assert changed != clean
    assert_same(loaded(changed), loaded(clean))


def test_a_byte_order_mark_does_not_hide_the_first_vertex():
    assert loaded("\ufeffv 7 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3").points[0].tolist() == [7, 0, 0]


def test_comments_and_names_may_be_in_any_encoding():
    data = "# größe\no würfel\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\no wärfel\nf 3 2 1".encode("latin-1")
    assert loaded(data).attributes["part"].values.tolist() == [0, 1]


@pytest.mark.parametrize("format", TEXTS)
def test_utf_16_is_refused_by_name(format):
    with pytest.raises(sl.MeshError, match="UTF-16"):
        loaded(saved(house(), format, text=True).decode().encode("utf-16"), format)


@pytest.mark.parametrize("format", TEXTS)
def test_an_empty_file_is_refused(format):
    with pytest.raises(sl.MeshError, match="empty"):
        loaded(b"", format)
    with pytest.raises(sl.MeshError):
        loaded(b" \n\n", format)


@pytest.mark.parametrize("format", files.FORMATS)
def test_paths_and_open_files_work_with_any_name_and_case(tmp_path, format):
    expected, path = loaded(saved(house(), format)), tmp_path / f"дом 家 'x'.{format.upper()}"
    sl.save(str(path), house())
    assert_same(sl.load(path), expected)
    with path.open("wb") as file:
        sl.save(file, house())
    with path.open("rb") as file:
        assert_same(sl.load(file), expected)
        assert not file.closed
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("format", [*TEXTS, "usd"])
def test_a_file_that_is_open_for_text_gets_text(tmp_path, format):
    expected = loaded(saved(house(), format, text=True))
    with (tmp_path / f"a.{format}").open("w") as file:
        sl.save(file, house())
    with (tmp_path / f"a.{format}").open() as file:
        assert_same(sl.load(file), expected)


def test_a_compressed_file_works_through_its_library(tmp_path):
    with gzip.open(tmp_path / "a.ply.gz", "wb") as file:
        sl.save(file, house())
    assert gzip.decompress((tmp_path / "a.ply.gz").read_bytes()).startswith(b"ply")
    with gzip.open(tmp_path / "a.ply.gz") as file:
        assert_same(sl.load(file), house())


def test_wrong_arguments_say_what_is_wrong(tmp_path):
    with pytest.raises(sl.MeshError, match=r"a\.fbx.*obj, ply"):
        sl.save(tmp_path / "a.fbx", house())
    with pytest.raises(TypeError, match="a file and then a Mesh"):
        sl.save(house(), tmp_path / "a.obj")
    with pytest.raises(TypeError, match="path or an open file"):
        sl.load(3)
    with pytest.raises(FileNotFoundError, match=r"a\.obj"):
        sl.load(tmp_path / "a.obj")
    with pytest.raises(FileNotFoundError, match=r"a\.obj"):
        sl.save(tmp_path / "nowhere" / "a.obj", house())
    with pytest.raises(sl.MeshError, match="'thing': Only numbers and text"):
        sl.save(tmp_path / "a.obj", house(attributes={"thing": sl.PerFace([None] * 7)}))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("fault", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("format", TEXTS)
def test_a_failure_halfway_leaves_the_old_file_whole(tmp_path, monkeypatch, format, fault):
    def fail(count):
        yield slice(0, 1)
        raise fault

    path = tmp_path / f"a.{format}"
    path.write_bytes(b"old")
    monkeypatch.setattr(printing, "row_chunks", fail)
    with pytest.raises(fault):
        sl.save(path, house())
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_a_link_and_the_file_s_permissions(tmp_path):
    real, link = tmp_path / "real.obj", tmp_path / "link.obj"
    real.touch(0o600)
    link.symlink_to(real)
    sl.save(link, house())
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert_same(sl.load(real), house())


def test_long_work_shows_a_progress_bar_and_short_work_does_not(tmp_path, monkeypatch, capsys):
    sl.save(tmp_path / "a.obj", house())
    sl.load(tmp_path / "a.obj")
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(files, "PROGRESS_DELAY", 0)
    sl.save(tmp_path / "a.obj", house())
    sl.load(tmp_path / "a.obj")
    assert re.search(r"(?s)Writing a\.obj.*Reading a\.obj", capsys.readouterr().err)


def test_input_past_a_limit_is_refused_with_that_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 100)
    monkeypatch.setattr(chunks, "LONGEST_LINE", 1000)
    for long in "f " + "1 " * 1000, "f " + "1 \\\n" * 1000:
        with pytest.raises(sl.TooLargeError, match="1,000 characters"):
            loaded("v 0 0 0\n" + long)
    with pytest.raises(sl.TooLargeError, match="4,096"):
        loaded("ply\nformat ascii 1.0\n" + "".join(f"element e{number} 0\n" for number in range(5000)) + "end_header")
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    (tmp_path / "a.obj").write_bytes(bytes(2000))
    for file in tmp_path / "a.obj", io.BytesIO(bytes(2000)):
        with pytest.raises(sl.TooLargeError, match="limit is 1 kB"):
            sl.load(file)


@pytest.mark.parametrize("format", ["obj", "ply", "off", "usda"])
def test_files_of_record_version_1_still_open_whole(format):
    if format == "usda":
        needs("pxr")
    mesh = sl.load(Path(__file__).with_name("version1") / f"square.{format}")
    assert (mesh.scheme, mesh.boundary, mesh.creasing) == ("bilinear", "edge-only", "chaikin")
    assert mesh.points[2].tolist() == [1, 1, 0.1]
    assert mesh.attributes["soft weight"].values.tolist() == [0, 0.1, 0.2, 0.3]
    assert mesh.attributes["name"].values.tolist() == ["roof"]
    assert (mesh.attributes["uv"].linear, mesh.attributes["uv"].indices.tolist()) == ("all", [3, 2, 1, 0])
    if format in ("obj", "usda"):
        assert mesh.creases == {(0, 1): 0.1}
        fine = mesh.subdivide(1)
        assert (len(fine.faces), fine.points[fine.faces[0, 2]].tolist()) == (3, [0.5, 7, 1.025])


@pytest.mark.parametrize("format", ["ply", "off"])
def test_tags_in_a_record_of_version_1_still_open(format):
    mesh = sl.load(Path(__file__).with_name("version1") / f"tagged.{format}")
    assert (mesh.creases, mesh.corners, mesh.holes) == ({(0, 1): 0.1}, {2: 10}, [1])
    assert [(edit.level, edit.values.tolist()) for edit in mesh.edits] == [(1, [[0, 0, 7]])]


def test_a_record_from_a_later_version_is_refused():
    with pytest.raises(sl.MeshError, match=r"line 1: .*version 3.*Upgrade"):
        loaded(saved(house(), "obj").replace(b'"version":2', b'"version":3'))


def damaged(data, random):
    """With a few bytes, words or lines changed, dropped or repeated."""
    words = [b"-1", b"0", b"99999999999", b"1e400", b"nan", b"", b"/", b"\\", b"#", b"1.5", b"null", b"[]", b"\xff"]
    for _ in range(random.integers(1, 4)):
        parts = re.split([rb"(\n)", rb"(\s)", rb"([^\w.])", rb"(?s)(.)"][random.integers(4)], data)
        at, other = random.integers(len(parts), size=2)
        parts[at] = [words[other % len(words)], parts[other], parts[at] * 2, random.bytes(1)][random.integers(4)]
        data = b"".join(parts[: None if random.random() < 0.95 else at])
    return data


@pytest.mark.filterwarnings("error", "ignore:.*left out")
@pytest.mark.parametrize(("format", "text"), [*((format, True) for format in TEXTS), ("ply", False), ("stl", False)])
def test_a_damaged_file_gives_a_mesh_or_our_own_error(format, text):
    rich = tagged(house()) if format == "obj" else decorated(house())
    rich = rich.replace(edits=rich.edits[1:])
    data = saved(rich, format, text=text)
    samples = [data, re.sub(rb".*subdivlab-record.*\n", b"", data)]
    random, refused, rounds = np.random.default_rng(0), [], int(os.environ.get("FUZZ_ROUNDS", 250))
    for round in range(rounds):
        try:
            loaded(damaged(samples[round % 2], random), format)
        except (sl.MeshError, sl.TooLargeError) as error:
            refused.append(str(error))
    assert 0 < len(refused) < rounds
    assert all(message.startswith("<open file>: ") for message in refused)


@pytest.mark.filterwarnings("error", "ignore:.*left out")
@pytest.mark.parametrize("format", ["obj", "ply"])
def test_a_record_with_a_wrong_part_gives_a_mesh_or_our_own_error(format):
    data = saved(tagged(house()), format, text=True)
    first, rest = re.sub(rb".*subdivlab-record.*\n", b"", data).split(b"\n", 1)
    original, random, refused = record.as_text(record.in_comments(data).data), np.random.default_rng(0), 0
    wrong = [None, -1, 10**30, 0.5, "", "hole", "per-face", "face-varying", "<f8", "<i4", "<U1", [], [-1], [3, -1], {}]
    for _ in range(rounds := int(os.environ.get("FUZZ_ROUNDS", 250))):
        part = changed = json.loads(original)
        while True:
            key = list(part if isinstance(part, dict) else range(len(part)))[random.integers(len(part))]
            if isinstance(part[key], dict | list) and part[key] and random.random() < 0.9:
                part = part[key]
            elif part is not changed or random.random() < 0.1:
                break
        part[key] = wrong[random.integers(len(wrong))]
        try:
            loaded(first + b"\n" + record.as_comments(changed, b"#" if format == "obj" else b"comment") + rest, format)
        except (sl.MeshError, sl.TooLargeError):
            refused += 1
    assert 0 < refused < rounds
