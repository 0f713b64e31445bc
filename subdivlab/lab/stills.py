"""A still picture of a widget, which a notebook keeps when the widget is gone.

A widget lives only as long as its kernel. So each is followed by a second output, with its picture. That output's own
style hides it while the widget is on the page, and otherwise hides Jupyter's "model not found". It also hides
the picture that the tour has below a cell, for those who have not run it (notebooks/store.py).
"""

from __future__ import annotations

import io
from base64 import b64encode
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ipywidgets import DOMWidget

from subdivlab.lab.picture.compose import compose

if TYPE_CHECKING:
    from subdivlab.lab.view.view import View

JPEG_OPTIONS = {"quality": 85, "subsampling": "4:4:4", "optimize": True}  # so that thin lines keep their colour
_MOST_COLUMNS = 4

_STILL = """<div class="sl-still sl-still-{key}"><style>
body:has(.sl-live-{key}) :is(.sl-still-{key}, .jp-OutputArea-child:has(.sl-still-{key})),
.jp-CodeCell:not(.jp-mod-noOutputs) + .jp-MarkdownCell img[alt="A still picture"],
.jp-OutputArea-child:has(+ * .sl-still-{key}):not(:has(.sl-live-{key})) {{ display: none !important; }}
</style>{image}<br><small>A still picture. Run the cell to bring it to life.</small></div>"""


def still_output(widget: DOMWidget, jpeg: bytes) -> dict[str, str]:
    """The output, by media type, that stands in for a widget. The widget must be the output before it."""
    widget.add_class(f"sl-live-{widget.model_id}")
    html = _STILL.format(key=widget.model_id, image=image_tag(jpeg))
    return {"text/html": html, "image/jpeg": b64encode(jpeg).decode()}


def image_tag(jpeg: bytes) -> str:
    """HTML that holds a picture."""
    return f'<img src="data:image/jpeg;base64,{b64encode(jpeg).decode()}" alt="A still picture">'


def still_of(views: Sequence[View]) -> bytes:
    """A JPEG of some views that turn together, with their titles and colour bars."""
    # These are slow to import, and the live picture does not need them.
    from matplotlib.figure import Figure

    from subdivlab.lab.plots.meshes import Subplot, draw_subplots

    subplots = []
    for view in views:
        picture, _ = compose(view.state)  # the live view reports what cannot be drawn
        subplots.append(Subplot(view.title, picture, view.camera.stage))
    camera = views[0].camera
    figure = Figure()
    draw_subplots(figure, subplots, camera.eye, (camera.width, camera.height), _MOST_COLUMNS)
    jpeg = io.BytesIO()
    figure.savefig(jpeg, format="jpeg", dpi="figure", pil_kwargs=JPEG_OPTIONS)
    return jpeg.getvalue()
