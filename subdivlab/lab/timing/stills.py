"""The parts of the still picture that a timing panel leaves in a notebook."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imread, imsave

from subdivlab.lab.stills import JPEG_OPTIONS
from subdivlab.lab.timing.axes import WIDTH

_INCHES_PER_LINE = 0.28


def text_picture(lines: Sequence[str]) -> bytes:
    """A PNG of some lines of text."""
    figure = Figure((WIDTH, _INCHES_PER_LINE * (len(lines) + 1)), facecolor="0.96")
    figure.text(0.02, 0.5, "\n".join(lines), va="center", linespacing=1.6, parse_math=False)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def stacked(pngs: Sequence[bytes]) -> bytes:
    """One JPEG of some PNGs of the same width, from the top down."""
    pixels = np.vstack([imread(io.BytesIO(png)) for png in pngs])
    jpeg = io.BytesIO()
    imsave(jpeg, pixels, format="jpeg", pil_kwargs=dict(JPEG_OPTIONS))
    return jpeg.getvalue()
