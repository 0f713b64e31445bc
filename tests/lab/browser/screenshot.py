"""Take the README's picture: python -m tests.lab.browser.screenshot docs/images/lab.png"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.lab.browser.driver import chromium, find_chromium, open_notebook

STEPS = """
with lab.changing():
    lab.show_wireframe = lab.show_probe = True
    lab.face, lab.u, lab.v = 31, 0.5, 0.4
    centres = lab.cage.points[lab.cage.faces].mean(axis=1)
    lab.select(faces=np.linalg.norm(centres - (-0.4, 1.2, 0), axis=1).argsort()[:2])
    lab.inset()
    lab.extrude(0.55)
    lab.scale(0.5)
    lab.move((-0.4, 0, 0))
    lab.view.fit(azimuth=26, elevation=30)
"""


def main(path):
    page = {"viewport": {"width": 1180, "height": 900}, "device_scale_factor": 1.5}
    with (
        tempfile.TemporaryDirectory() as home,
        chromium(find_chromium()) as browser,
        open_notebook(browser, Path(home), **page) as notebook,
    ):
        notebook.run("lab = sl.explore(sl.shapes.whale(), level=3)\nlab")
        before = notebook.see(lambda pixels: pixels.any(), "the whale")
        notebook.ask(after=STEPS)
        notebook.see(lambda pixels: (pixels != before).mean() > 0.01, "the arrows")
        notebook.page.get_by_text("2 faces of level 0").wait_for()
        shot = notebook.page.locator(".sl-lab").screenshot()
    in_six_bits = Image.open(io.BytesIO(shot)).convert("RGB").point(lambda byte: byte | 3)  # which halves the file
    in_six_bits.save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
