"""JupyterLab on loopback, in Chromium."""

import ast
import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from base64 import b64decode
from contextlib import contextmanager, suppress

import nbformat
import numpy as np
from PIL import Image

PATIENCE = 180  # seconds: a busy machine may have to compile kernels first
FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-quic"]
FLAGS += ["--disable-component-update", "--disable-sync", "--no-first-run"]

# Each message from a kernel reaches the page 200 ms late, as from a server far away.
DELAY_SCRIPT = """{
    const plain = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage");
    Object.defineProperty(WebSocket.prototype, "onmessage", {
        set(listener) { plain.set.call(this, listener && (message => setTimeout(listener, 200, message))); },
    });
}"""


def until(condition, what):
    """Wait for a condition to give something true, and return that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.1)
    return result


class Screen:
    """A page with a view on it."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on(
            "console", lambda line: "THREE." in line.text and line.type == "error" and self.errors.append(line.text)
        )

    def canvas(self, number=0):
        return self.page.locator(".sl-view canvas").nth(number)

    def pixels(self, number=0):
        """What a canvas holds, as (rows, columns, RGBA)."""
        data = self.canvas(number).evaluate("canvas => canvas.toDataURL()").partition(",")[2]
        return np.asarray(Image.open(io.BytesIO(b64decode(data))).convert("RGBA")).astype(int)

    def see(self, condition, what, number=0):
        """Wait until a canvas's pixels meet a condition, and return them."""
        return until(lambda: [pixels] if condition(pixels := self.pixels(number)) else None, what)[0]

    def at(self, pixel, number=0):
        """Where a pixel of a canvas is on the page."""
        canvas = self.canvas(number)
        box, width = canvas.bounding_box(), canvas.evaluate("canvas => canvas.width")
        return (np.array([box["x"], box["y"]]) + np.array(pixel) * box["width"] / width).tolist()

    def drag(self, start, end, button="left"):
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        self.page.mouse.move(*end, steps=6)
        self.page.mouse.up(button=button)

    def swipe(self, start, end):
        """Drag with one finger."""
        session = self.page.context.new_cdp_session(self.page)
        for kind, places in ("touchStart", [start]), ("touchMove", [end]), ("touchEnd", []):
            points = [{"x": x, "y": y} for x, y in places]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.detach()

    def press(self, label):
        self.page.locator(".sl-lab").get_by_role("button", name=label).first.click()

    def open_tab(self, title):
        self.page.locator(".sl-side").get_by_role("tab", name=title).click()

    def choose_tool(self, tool):
        self.press(tool.capitalize())
        self.page.locator(f".sl-view[data-tool={tool}]").wait_for()


class Notebook(Screen):
    """An open notebook of one cell."""

    def run(self, code):
        """Put code in the cell, and run it."""
        outputs = self.page.evaluate(
            """async code => {
                const cell = jupyterapp.shell.currentWidget.content.widgets[0].model;
                cell.sharedModel.setSource(code);
                await jupyterapp.commands.execute('notebook:run-cell');
                return cell.outputs.toJSON();
            }""",
            code,
        )
        assert not [output for output in outputs if output["output_type"] in ("error", "stream")], outputs

    def ask(self, expression="None", after=""):
        """The value of an expression in the kernel, after running some code. It must be a literal."""
        reply = self.page.evaluate(
            """async ([code, value]) => {
                const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
                return (await kernel.requestExecute({code, user_expressions: {value}}).done).content;
            }""",
            [after, f"repr({expression})"],
        )
        assert reply["status"] == "ok", reply
        value = reply["user_expressions"]["value"]
        assert value["status"] == "ok", value
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))

    def expect(self, expression):
        until(lambda: self.ask(f"bool({expression})"), expression)

    def place(self, point):
        """Where a point of the model is on the page."""
        return self.at(self.ask(f"lab.camera.pixels({point}).tolist()"))

    def slide(self, label, share):
        """Drag a slider's handle to a share of its range."""
        slider = self.page.locator(".widget-slider").filter(has=self.page.get_by_text(label, exact=True))
        slider.locator(".noUi-target:not([disabled]) .noUi-handle").hover()
        track = slider.locator(".noUi-base").bounding_box()
        self.page.mouse.down()
        self.page.mouse.move(track["x"] + share * track["width"], track["y"] + track["height"] / 2, steps=3)
        self.page.mouse.up()


@contextmanager
def chromium(path):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def open_notebook(browser, home, **page_options):
    """Start a server with settings of its own, and open a notebook with subdivlab imported."""
    token, kernel = secrets.token_hex(), {"name": "python3", "display_name": "Python 3"}
    cells = [nbformat.v4.new_code_cell()]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), home / "test.ipynb")
    quiet = home / "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
    quiet.parent.mkdir(parents=True)
    quiet.write_text('{"fetchNews": "false", "checkForUpdates": false}')
    folders = {"JUPYTER_RUNTIME_DIR": "runtime", "JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data"}
    folders |= {"JUPYTERLAB_SETTINGS_DIR": "settings", "JUPYTERLAB_WORKSPACES_DIR": "workspaces"}
    environment = os.environ | {name: str(home / folder) for name, folder in folders.items()} | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    command += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)

    def address():
        assert server.poll() is None, (home / "server.log").read_text()
        with suppress(StopIteration, ValueError):
            return json.loads(next((home / "runtime").glob("jpserver-*.json")).read_text())["url"]

    page = browser.new_page(**{"viewport": {"width": 1280, "height": 800}} | page_options)
    try:
        page.add_init_script(DELAY_SCRIPT)
        notebook = Notebook(page)
        notebook.home = home
        page.goto(f"{until(address, 'the server')}doc/tree/test.ipynb?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
        )
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        notebook.ask(after="import numpy as np, subdivlab as sl")
        yield notebook
    finally:
        page.close()
        server.terminate()
        server.wait()
