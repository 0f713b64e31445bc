"""Exported pages, opened with no network."""

import io
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

import subdivlab as sl
from subdivlab.lab import compare
from subdivlab.lab.picture import colors
from tests.lab.browser.driver import Screen
from tests.lab.browser.test_jupyterlab import colored, covered

pytestmark = [pytest.mark.slow, pytest.mark.once]


@contextmanager
def offline(browser, path, **options):
    with browser.new_context(offline=True, **options) as context:
        screen = Screen(context.new_page())
        screen.page.goto(path.as_uri())
        yield screen
        assert not screen.errors


def test_an_exported_page_turns_pans_and_zooms_and_has_its_colour_bar(browser, tmp_path):
    sl.explore(sl.shapes.whale(), coloring="mean curvature").view.export_html(tmp_path / "whale.html")
    with offline(browser, tmp_path / "whale.html") as screen:
        first = screen.see(lambda p: covered(p) > 20_000 and colored(p, colors.HANDLE).sum() > 100, "the whale")
        assert screen.page.get_by_text("mean curvature").is_visible()
        assert screen.page.locator(".sl-ramp").is_visible()
        assert screen.page.get_by_alt_text("A still picture").is_hidden()

        screen.drag(screen.at((10, 250)), screen.at((150, 250)))
        screen.see(lambda pixels: (pixels != first).mean() > 0.05, "it to turn")
        for _ in range(10):
            screen.page.mouse.wheel(0, 100)
        small = screen.see(lambda pixels: covered(pixels) < 0.25 * covered(first), "it to shrink")
        screen.page.keyboard.down("Control")
        screen.drag(screen.at((10, 250)), screen.at((150, 250)))
        middle = np.nonzero(small[..., 3])[1].mean()
        screen.see(lambda pixels: abs(np.nonzero(pixels[..., 3])[1].mean() - middle - 140) < 20, "it to follow")


def test_the_views_of_an_exported_comparison_turn_together(browser, tmp_path):
    compare({"one": sl.shapes.mug(), "other": sl.shapes.mug()}, 2).export_html(tmp_path / "mugs.html")
    with offline(browser, tmp_path / "mugs.html") as screen:
        before = screen.see(covered, "the second view", 1)
        assert screen.page.get_by_text("other", exact=True).is_visible()
        screen.drag(screen.at((10, 140)), screen.at((90, 140)))
        screen.see(lambda p: (p != before).mean() > 0.05 and (p == screen.pixels(0)).all(), "both to turn", 1)


def test_with_scripts_off_an_exported_page_shows_a_still_picture(browser, tmp_path):
    sl.explore(sl.shapes.whale()).view.export_html(tmp_path / "whale.html")
    with offline(browser, tmp_path / "whale.html", java_script_enabled=False) as screen:
        still = screen.page.screenshot()
    red, _, blue = np.asarray(Image.open(io.BytesIO(still)).convert("RGB")).astype(int).T
    assert (blue > red + 30).sum() > 10_000
