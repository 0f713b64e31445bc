"""The timing panels and the lesson on fitting, as a user meets them."""

from pathlib import Path

import nbformat
import pytest

from tests.lab.browser.test_jupyterlab import covered
from tests.lab.browser.test_notebooks import WIDGET_COUNT

pytestmark = [pytest.mark.slow, pytest.mark.once]

FITTING = Path(__file__).parents[3] / "notebooks/10_fitting.ipynb"
OVERRUN = """kernel void twist(global const float *points, global float *twisted) {
    vstore3(vload3(get_global_id(0), points), get_global_id(0), twisted);
}"""
ENDLESS = "kernel void spin(volatile global int *x) { while (x[get_global_id(0)] == 0); }"


def start(notebook, panel):
    notebook.run(f"from subdivlab.lab import timing\nlab = timing.{panel}\nlab")


def press(notebook, label):
    notebook.page.locator(".jp-OutputArea").get_by_role("button", name=label, exact=True).click()


def see_message(notebook, words):
    notebook.page.locator(".sl-message", has_text=words).wait_for()


def test_neither_an_overrun_nor_an_endless_loop_takes_the_notebook(notebook):
    start(notebook, "KernelPanel(time_limit=600)")
    notebook.page.locator(".sl-code textarea").fill(OVERRUN)
    press(notebook, "Compile and run")
    see_message(notebook, "Each array has 262,144 elements")

    notebook.page.locator(".sl-code textarea").fill(ENDLESS)
    press(notebook, "Compile and run")
    notebook.expect("lab._launched == 'spin'")  # and so the notebook answers meanwhile
    press(notebook, "Stop")
    see_message(notebook, "Stopped")


def test_a_stopped_sweep_leaves_no_old_plot(notebook):
    start(notebook, "DispatchPanel()")
    notebook.ask(after="lab.controls['powers'].value = (0, 1)")
    plot = notebook.page.locator(".jp-OutputArea img.widget-image").first
    press(notebook, "Time the chain")
    plot.wait_for()
    notebook.expect("lab.device.label in lab.plot.ax.get_title('left') and not lab.controls['run'].disabled")

    notebook.ask(after="lab.controls['powers'].value = (7, 7); lab.controls['links'].value = 100")
    plot.wait_for(state="hidden")
    press(notebook, "Time the chain")
    press(notebook, "Stop")
    see_message(notebook, "Stopped")
    assert not plot.is_visible()


def test_running_a_panels_cell_again_leaves_no_more_widgets_and_ends_its_run(notebook):
    start(notebook, f"KernelPanel({ENDLESS!r}, time_limit=600)")
    count = notebook.ask(WIDGET_COUNT)
    press(notebook, "Compile and run")
    notebook.expect("lab._launched == 'spin'")
    notebook.ask(after="process = lab._worker._process")
    start(notebook, f"KernelPanel({ENDLESS!r}, time_limit=600)")
    assert notebook.ask(WIDGET_COUNT) == count
    notebook.expect("process.returncode is not None")


def test_the_lesson_on_fitting_shows_the_fit_under_its_own_cell_with_one_colour_bar(notebook):
    cells = [cell.source for cell in nbformat.read(FITTING, as_version=4).cells if cell.cell_type == "code"]
    showing = next(number for number, cell in enumerate(cells) if "sl.show(" in cell)
    notebook.ask(after="\n".join(cells[:showing]))
    notebook.run(cells[showing] + "\nlab = view")
    notebook.expect("slider.value > 0")
    fitted = notebook.see(lambda pixels: covered(pixels) > 5000 and yellowness(pixels) < 0, "the fitted ring")
    ticks = notebook.page.locator(".sl-ticks").inner_text()
    notebook.slide("iteration", 0)
    notebook.see(lambda pixels: yellowness(pixels) > yellowness(fitted) + 30, "the first guess")
    assert notebook.page.locator(".sl-ticks").inner_text() == ticks


def yellowness(pixels):
    """It rises along the colour bar."""
    _, green, blue, _ = pixels[pixels[..., 3] == 255].sum(axis=0) / max(covered(pixels), 1)
    return green - blue
