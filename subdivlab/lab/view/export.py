"""A view as one HTML page, by ipywidgets' own embedding."""

from __future__ import annotations

import io
import json
from base64 import b64encode
from importlib.resources import files
from os import PathLike
from pathlib import Path

from ipywidgets import Widget, embed
from matplotlib.figure import Figure

from subdivlab.lab.closing import widget_tree
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.plots.painter import DPI, Painter
from subdivlab.lab.state.state import State
from subdivlab.lab.view.camera import Camera
from subdivlab.lab.view.canvas import Canvas

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>subdivlab</title>
<style>body:has(canvas) > img {{ display: none; }}</style></head>
<body style="display: flex; justify-content: center; font-family: sans-serif">
<img src="{still}" alt="A subdivision surface" style="align-self: start">
<script>var require = {config};</script>
<script src="{require}"></script>
<script src="{loader}"></script>
{widgets}
</body>
</html>
"""
_REQUIRE_URL = "https://cdnjs.cloudflare.com/ajax/libs/require.js/2.3.4/require.min.js"
_WIDGET_STATE_TAG = '<script type="application/vnd.jupyter.widget-state+json">'


def page(view: Widget, canvas: Canvas, state: State, scripts: str | PathLike[str] | None) -> str:
    """The page holds the view's widgets, pythreejs itself, and a still picture that shows until they draw.

    The two loaders come from the folder `scripts`, or from a CDN.
    """
    if scripts is None:
        require = _REQUIRE_URL
        loader = embed.DEFAULT_EMBED_REQUIREJS_URL
    else:
        require = _data_url(Path(scripts, "require.js").read_bytes())
        loader = _data_url(Path(scripts, "embed-amd.js").read_bytes())
    static = files("pythreejs") / "static"
    modules = {
        "three": _data_url((static / "three.js").read_bytes()),
        "jupyter-threejs": _data_url((static / "index.js").read_bytes()),
    }
    return _PAGE.format(
        config=json.dumps({"paths": modules}),
        require=require,
        loader=loader,
        widgets=_embedded_widgets(view),
        still=_data_url(_still_png(state, canvas.camera), "image/png"),
    )


def _embedded_widgets(view: Widget) -> str:
    """The script tags that hold the view's widgets. Its input is left out, since nothing would answer that."""
    models = Widget.get_manager_state(drop_defaults=False, widgets=widget_tree(view, skip=[view.input]))["state"]
    models[view.model_id]["state"]["children"].remove(f"IPY_MODEL_{view.input.model_id}")
    snippet = embed.embed_snippet(view, state=models, indent=None, requirejs=False)
    return snippet[snippet.index(_WIDGET_STATE_TAG) :]  # without ipywidgets' own loader, which comes first


def _still_png(state: State, camera: Camera) -> bytes:
    figure = Figure((camera.width / DPI, camera.height / DPI), dpi=DPI)
    whole_figure = figure.add_axes((0, 0, 1, 1))
    picture, _ = compose(state)
    Painter(whole_figure, camera.stage, camera.eye, camera.width, camera.height).draw(picture)
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=DPI, transparent=True)
    return png.getvalue()


def _data_url(data: bytes, media_type: str = "text/javascript") -> str:
    return f"data:{media_type};base64,{b64encode(data).decode()}"
