"""A view as one HTML page, by ipywidgets' own embedding."""

from __future__ import annotations

import io
import json
from base64 import b64encode
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import pythreejs as three
from ipywidgets import Widget, embed
from matplotlib.figure import Figure

from subdivlab.lab.closing import tree
from subdivlab.lab.picture.compose import compose
from subdivlab.lab.plots.painter import Painter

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


def page(view: Any, scripts: str | PathLike[str] | None) -> str:
    """The page holds the view's widgets, pythreejs itself, and a still picture that shows until they draw.

    The two loaders come from `scripts`, or from a CDN.
    """
    require, loader = _REQUIRE_URL, embed.DEFAULT_EMBED_REQUIREJS_URL
    if scripts is not None:
        require, loader = (_inline(Path(scripts, name).read_bytes()) for name in ("require.js", "embed-amd.js"))
    static = files("pythreejs") / "static"
    modules = {"three": _inline((static / "three.js").read_bytes())}
    modules["jupyter-threejs"] = _inline((static / "index.js").read_bytes())

    # Nothing would answer a picker's events.
    pickers = [control for control in view.canvas.renderer.controls if isinstance(control, three.Picker)]
    state = Widget.get_manager_state(drop_defaults=False, widgets=tree(view, skip=pickers))["state"]
    state[view.canvas.renderer.model_id]["state"]["controls"] = [f"IPY_MODEL_{view.canvas.orbit.model_id}"]
    state[view.canvas.orbit.model_id]["state"]["enableRotate"] = True
    snippet = embed.embed_snippet(view, state=state, indent=None, requirejs=False)
    widgets = snippet[snippet.index('<script type="application/vnd.jupyter.widget-state+json">') :]
    config, still = json.dumps({"paths": modules}), _inline(_still(view), "image/png")
    return _PAGE.format(config=config, require=require, loader=loader, widgets=widgets, still=still)


def _still(view: Any) -> bytes:
    camera, png = view.camera, io.BytesIO()
    figure = Figure((camera.width / 100, camera.height / 100), dpi=100)
    painter = Painter(figure.add_axes((0, 0, 1, 1)), camera.stage, camera.eye, camera.width, camera.height)
    painter.draw(compose(view.state)[0])
    figure.savefig(png, format="png", dpi=100, transparent=True)
    return png.getvalue()


def _inline(data: bytes, kind: str = "text/javascript") -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
