import importlib
import importlib.util
import json
import re
import runpy
import textwrap
from collections import Counter
from itertools import pairwise
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from tests.conftest import missing

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
LESSONS = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))
OPTIONAL = {"dask", "distributed", "igl", "meshio", "pxr", "pyvista", "torch", "trimesh"}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def examples(page):
    """Each Python block, after as many blank lines as put it on its own line of the page."""
    text = page.read_text("utf-8")
    blocks = [block for block in BLOCK.finditer(text) if block[1] in ("python", "py")]
    return ["\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2]) for block in blocks]


def prose(path):
    text = path.read_text("utf-8")
    if path.suffix == ".ipynb":
        text = "\n".join("".join(cell["source"]) for cell in json.loads(text)["cells"] if "outputs" not in cell)
    return BLOCK.sub("", text)


def anchors(page):
    """Those that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def absent_package(error):
    """The optional package, if any, for want of which an import failed."""
    while error:
        package = (getattr(error, "name", None) or "").partition(".")[0]
        if package in OPTIONAL and not importlib.util.find_spec(package):
            return package
        error = error.__cause__
    return None


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "__main__"}
    try:
        for example in examples(page):
            exec(compile(example, page, "exec"), names)
    except ImportError as error:
        if package := absent_package(error):
            missing(f"the examples of {name_of(page)} need {package}, which is not installed")
        raise
    finally:
        plt.close("all")


@pytest.mark.parametrize("page", PAGES + LESSONS, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    def leads_somewhere(link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = set(re.findall(r"\]\((?!https?:|attachment:)([^)\s]+)\)", prose(page)))
    assert sorted(link for link in links if not leads_somewhere(link)) == []


@pytest.mark.parametrize("lesson", LESSONS, ids=name_of)
def test_a_cell_holds_the_attachments_that_it_shows(lesson):
    for cell in json.loads(lesson.read_text("utf-8"))["cells"]:
        shown = re.findall(r"\]\(attachment:([^)\s]+)\)", "".join(cell["source"]))
        assert set(shown) <= set(cell.get("attachments", ()))


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name})" not in readme] == []


def test_the_tour_lists_every_lesson_and_each_links_to_the_next():
    assert [lesson.name for lesson in LESSONS[1:] if f"]({lesson.name})" not in prose(LESSONS[0])] == []
    assert [one.name for one, after in pairwise(LESSONS) if f"]({after.name})" not in prose(one)] == []


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(ROOT / "docs/api.py"))


def test_the_api_reference_is_up_to_date(generator):
    if generator["PAGE"].read_text("utf-8") != generator["page"]():
        pytest.fail("docs/api.md differs from the docstrings. Rebuild it with: python docs/api.py", pytrace=False)


@pytest.mark.parametrize(
    "module", ["subdivlab", "subdivlab.model", "subdivlab.shapes", "subdivlab.lab", "subdivlab.lab.timing"]
)
def test_the_api_reference_has_every_public_name(generator, module):
    headings = re.findall(r"^##+ (?:\w+\.)*(\w+)$", generator["page"](), re.MULTILINE)
    assert sorted(set(importlib.import_module(module).__all__) - set(headings)) == []


def test_no_source_file_marks_a_public_name_as_internal():
    def has_the_mark(file):
        text = " ".join(file.read_text("utf-8").lower().split())  # The phrase may run over two lines.
        return "for subdivlab's own use" in text

    sources = sorted(ROOT.glob("subdivlab/**/*.py"))
    assert sources
    assert [name_of(file) for file in sources if has_the_mark(file)] == []
