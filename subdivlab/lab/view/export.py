"""Views as one HTML page, which needs no Python and no network.

The page holds the three.js that pythreejs ships, the state of each scene's widgets, and page.js, which makes three.js's
objects from that state. It shows a still picture where it cannot run.
"""

from __future__ import annotations

import json
from base64 import b64encode
from collections.abc import Sequence
from importlib.resources import files
from os import PathLike
from typing import TYPE_CHECKING, Any

from ipywidgets import HTML, Widget

from subdivlab.lab.closing import widget_tree
from subdivlab.lab.state.saving import writable_path
from subdivlab.lab.state.watchers import LOCK
from subdivlab.lab.stills import image_tag, still_of

if TYPE_CHECKING:
    from subdivlab.lab.view.view import View

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>subdivlab</title>
<style>
body, main {{ display: flex; justify-content: center; font-family: sans-serif; line-height: 1.5; }}
main {{ min-width: 0; }}
canvas {{ touch-action: none; }}
main:not(.drawn), main.drawn + img {{ display: none; }}
</style>
</head>
<body>
<main class="sl-lab">{views}</main>
{still}
<script id="description" type="application/json">{description}</script>
<script>{three}</script>
<script>{script}</script>
</body>
</html>
"""


def export_page(views: Sequence[View], path: str | PathLike[str], overwrite: bool) -> None:
    """Write a page of some views that turn together."""
    from subdivlab.formats.atomic import replacing  # slow to import, and a first picture does not need it

    with LOCK, replacing(writable_path(path, overwrite)) as file:
        for view in views:
            view.catch_up()
        page = _PAGE.format(
            views="".join(map(_frame, views)),
            still=image_tag(still_of(views)),
            description=_as_json(_description(views)),
            three=files("pythreejs").joinpath("static/three.js").read_text("utf-8"),
            script=files(__package__).joinpath("page.js").read_text("utf-8"),
        )
        file.write(page.encode())


def _frame(view: View) -> str:
    """A view's box, with an empty canvas and the HTML of its title, colour bar and style sheet."""
    labels = [child for child in view.children if isinstance(child, HTML)]
    html = "".join(f'<div class="{" ".join(label._dom_classes)}">{label.value}</div>' for label in labels)
    return f'<div class="sl-view"><canvas></canvas>{html}</div>'


def _description(views: Sequence[View]) -> dict[str, Any]:
    """What page.js needs. Each widget comes after those that it refers to."""
    camera = views[0].camera
    orbit = views[0].canvas.orbit
    scenes = [view.canvas.renderer.scene for view in views]
    return {
        "widgets": [_described(widget) for widget in reversed(widget_tree(scenes))],
        "scenes": [_reference(scene) for scene in scenes],
        "size": {"width": camera.width, "height": camera.height},
        "lens": {"fov": camera.lens.fov, "near": camera.lens.near, "far": camera.lens.far},
        "eye": camera.eye.position.tolist(),
        "target": camera.eye.target.tolist(),
        "distances": {"least": orbit.minDistance, "most": orbit.maxDistance},
    }


def _described(widget: Widget) -> dict[str, Any]:
    """pythreejs names its classes and their traits as three.js does, and has the same defaults."""
    state = widget.get_state(drop_defaults=True)
    properties = {name: value for name, value in state.items() if value is not None and not name.startswith("_")}
    return {"reference": _reference(widget), "type": type(widget).__name__, "properties": properties}


def _reference(widget: Widget) -> str:
    """What stands for a widget in the state of another."""
    return f"IPY_MODEL_{widget.model_id}"


def _as_json(value: Any) -> str:
    """JSON with buffers in base 64, and with nothing that could end its script tag."""
    return json.dumps(value, default=lambda buffer: b64encode(buffer).decode()).replace("<", "\\u003c")
