"""Views through a notebook's life: cells that run again, a reload, a restart, and a notebook that is only read."""

from pathlib import Path

import nbformat
import numpy as np
import pytest

from tests.lab.browser.driver import until
from tests.lab.browser.test_jupyterlab import covered
from tests.lab.browser.test_pages import offline

pytestmark = [pytest.mark.slow, pytest.mark.once]

TOUR = Path(__file__).parents[3] / "notebooks/00_tour.ipynb"
WIDGET_COUNT = "len(__import__('ipywidgets').widgets.widget._instances)"
PANEL = "jupyterapp.shell.currentWidget"


def stills(notebook):
    """The still pictures that are in sight."""
    return notebook.page.get_by_alt_text("A still picture").filter(visible=True)


def see_live(notebook, number=0):
    return notebook.see(lambda pixels: covered(pixels) > 5000, "a live picture", number)


def run_cell(notebook, number):
    notebook.page.evaluate(f"{PANEL}.content.activeCellIndex = {number}")
    notebook.page.evaluate("jupyterapp.commands.execute('notebook:run-cell')")


def wait_for_kernel(notebook):
    notebook.page.wait_for_function(
        f"window.{PANEL.replace('.', '?.')}?.sessionContext?.session?.kernel?.status == 'idle'"
    )


def open_file(notebook, name):
    notebook.page.evaluate("path => jupyterapp.commands.execute('docmanager:open', {path}).then(() => {})", name)
    until(lambda: notebook.page.evaluate(f"{PANEL}.context.path") == name, f"{name} to open")
    wait_for_kernel(notebook)


def folder_of(notebook):
    return Path(notebook.ask("__import__('os').getcwd()"))


def save_and_reload(notebook):
    notebook.page.evaluate(f"{PANEL}.context.save()")
    notebook.page.reload()
    wait_for_kernel(notebook)


def test_running_a_cell_again_leaves_no_more_widgets(notebook):
    code = """from subdivlab.lab import compare
lab = sl.explore(sl.shapes.cube())
display(lab, compare({"a": sl.shapes.cube(), "b": sl.shapes.mug()}, 1))
sl.show(sl.shapes.cube(), 1)"""
    notebook.run(code)
    count = notebook.ask(WIDGET_COUNT)
    notebook.run(code)
    assert notebook.ask(WIDGET_COUNT) == count
    see_live(notebook)
    assert stills(notebook).count() == 0


def test_running_a_cell_again_leaves_open_what_a_variable_still_holds(notebook):
    notebook.run("lab = sl.explore(sl.shapes.cube())\nkept = [sl.show(lab.cage)]\nview = sl.show(lab.cage).view")
    notebook.run("lab")
    notebook.run("lab")
    see_live(notebook)
    assert notebook.ask("[each.comm is None for each in (lab.view, kept[0].view, view)]") == [False] * 3
    notebook.run("del kept, view")


def test_compared_models_stand_upright_and_their_slider_stops_where_the_largest_does(notebook):
    meshes = "{'cone': sl.shapes.cone(), 'rocket': sl.shapes.rocket(), 'sheet': sl.shapes.grid(15, 15)}"
    notebook.ask(after="from subdivlab.lab.state import refinement; refinement.MOST_VERTICES //= 50")
    notebook.run(f"from subdivlab.lab import compare\nlab = compare({meshes}, 0, show_cage=False)\nlab")
    for number in 0, 1:
        solid = notebook.see(lambda pixels: covered(pixels) > 2000, "a model", number)[..., 3] == 255
        widths = solid.sum(axis=1)[solid.any(axis=1)]
        assert widths[: len(widths) // 10].mean() < 0.25 * widths.max()  # its tip is on top
        assert widths.argmax() > 0.5 * len(widths)
    notebook.slide("Level", 1)
    notebook.expect("[state.level for state in lab.states.values()] == [3, 3, 3]")
    assert notebook.ask("lab.children[1].controls['level'].value") == 3
    notebook.ask(after="refinement.MOST_VERTICES *= 50")


def test_an_exported_page_shows_what_the_live_view_does(notebook, browser, tmp_path):
    notebook.run("lab = sl.explore(sl.shapes.rocket(), show_wireframe=True, show_du=True)\nlab")
    notebook.ask(after=f"lab.view.export_html({str(tmp_path / 'rocket.html')!r})")
    with offline(browser, tmp_path / "rocket.html") as screen:
        exported = screen.see(lambda pixels: covered(pixels) > 20_000, "the rocket")
    live = notebook.see(lambda pixels: covered(pixels) > 20_000, "the rocket")
    differs = np.abs(live - exported).max(axis=-1) > 40
    assert differs.sum() < 0.06 * covered(live)  # the edges of lines


def test_a_timing_panel_leaves_its_latest_results(notebook):
    notebook.run("from subdivlab.lab.timing import KernelPanel\nlab = KernelPanel()\nlab")
    picture = notebook.page.get_by_alt_text("A still picture")
    before = picture.get_attribute("src")
    notebook.page.get_by_role("button", name="Compile and run").click()
    until(lambda: picture.get_attribute("src") != before, "the results")
    assert picture.is_hidden()
    notebook.ask(after="lab.close()")
    until(lambda: picture.is_visible(), "the picture to stand in")


def test_a_view_is_a_picture_after_a_restart_and_in_a_copy_that_is_not_trusted(notebook):
    notebook.run("lab = sl.explore(sl.shapes.whale())\nlab")
    see_live(notebook)
    notebook.page.evaluate(f"{PANEL}.sessionContext.restartKernel()")
    save_and_reload(notebook)
    error = notebook.page.get_by_text("model not found")
    error.wait_for(state="attached")
    assert error.is_hidden()
    assert stills(notebook).evaluate("image => image.naturalWidth") > 500

    sent = nbformat.read(folder_of(notebook) / "test.ipynb", as_version=4)
    sent.metadata.title = "From someone else, and so not trusted"
    nbformat.write(sent, folder_of(notebook) / "sent.ipynb")
    open_file(notebook, "sent.ipynb")
    until(lambda: stills(notebook).evaluate("image => image.naturalWidth") > 500, "the picture")
    open_file(notebook, "test.ipynb")
    notebook.ask(after="import subdivlab as sl")
    notebook.errors.clear()  # JupyterLab's own, about the model


def test_the_tour_has_pictures_before_it_is_run_and_keeps_its_lab_when_reloaded_part_way(notebook):
    tour = nbformat.read(TOUR, as_version=4)
    nbformat.write(tour, folder_of(notebook) / "tour.ipynb")
    open_file(notebook, "tour.ipynb")
    picture = stills(notebook).first.element_handle()
    until(lambda: picture.evaluate("image => image.naturalWidth") > 500, "the lab's picture")

    run_cell(notebook, next(number for number, cell in enumerate(tour.cells) if cell.cell_type == "code"))
    see_live(notebook)
    assert picture.is_hidden()
    save_and_reload(notebook)
    see_live(notebook)
    notebook.slide("Level", 0)
    notebook.expect("lab.level == 0")
    open_file(notebook, "test.ipynb")
