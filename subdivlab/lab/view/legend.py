"""A colour bar, as HTML."""

from html import escape

import numpy as np

from subdivlab.lab.picture.parts import Scale
from subdivlab.lab.picture.shading import texture


def color_bar(scale: Scale | None) -> str:
    if scale is None:
        return ""
    stops = ", ".join(f"rgb({r}, {g}, {b})" for r, g, b, _ in texture(scale.colormap)[0, ::15].tolist())
    whole = isinstance(scale.high, int)
    marks = np.linspace(scale.low, scale.high, int(scale.high - scale.low) + 1 if whole else 3)
    ticks = "".join(f"<span>{value:.3g}</span>" for value in marks)
    return (
        f'<div>{escape(scale.title)}</div><div class="sl-ramp" style="background: linear-gradient(to right, {stops})">'
        f'</div><div class="sl-ticks">{ticks}</div>'
    )
