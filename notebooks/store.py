"""Run notebooks, and store small outputs with a picture for each widget: python notebooks/store.py FILE...

Jupyter shows no widgets in a notebook that it does not trust, and it trusts none that has a stored picture in a cell
that the reader has not run. So that a partly run tour keeps its lab when the page is reloaded, the tour's pictures are
stored in the Markdown below their cells.
"""

import io
import re
import sys
from base64 import b64decode, b64encode
from itertools import pairwise
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

TOUR = "00_tour.ipynb"
IMAGE_TYPES = ["image/png", "image/jpeg"]
JPEG_QUALITY = 70
PICTURE_LINK = "![A still picture](attachment:{name})\n\n"  # subdivlab/lab/stills.py hides it once its cell has run
PICTURE_LINKS = re.compile(r"!\[A still picture\]\(attachment:[^)]*\)\s*")


def store(path):
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": path.parent}}
    NotebookClient(notebook, record_timing=False, store_widget_state=False, resources=resources).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = small_outputs(cell.outputs)
    if path.name == TOUR:
        move_pictures_to_markdown(notebook.cells)
    nbformat.write(notebook, path)


def small_outputs(outputs):
    """Only text and images. A widget's still picture joins the output that the widget was."""
    kept = []
    for output in outputs:
        data = output.get("data", {})
        if "sl-still" in data.get("text/html", ""):
            kept[-1].data["image/jpeg"] = coarser(data["image/jpeg"])
            continue
        for media_type in data.keys() - {"text/plain", *IMAGE_TYPES}:
            del data[media_type]
        if "image/png" in data:
            data["image/png"] = with_palette(data["image/png"])
        kept.append(output)
    return kept


def with_palette(png_base64):
    """The same PNG in 256 colours, and about a third of the size."""
    png = io.BytesIO()
    Image.open(io.BytesIO(b64decode(png_base64))).convert("RGB").quantize().save(png, "png", optimize=True)
    return b64encode(png.getvalue()).decode()


def coarser(jpeg_base64):
    """The same JPEG at a lower quality, and about half the size."""
    jpeg = io.BytesIO()
    Image.open(io.BytesIO(b64decode(jpeg_base64))).save(jpeg, "jpeg", quality=JPEG_QUALITY, optimize=True)
    return b64encode(jpeg.getvalue()).decode()


def move_pictures_to_markdown(cells):
    """A cell that shows more than it prints is left as if unrun. Its pictures open the next cell, if that is text."""
    for cell, following in pairwise([*cells, None]):
        shown = [output.data for output in cell.get("outputs", []) if "data" in output]
        if not shown:
            continue
        cell.outputs = []
        cell.execution_count = None
        pictures = [{kind: data[kind]} for data in shown for kind in IMAGE_TYPES if kind in data]
        if pictures and following and following.cell_type == "markdown":
            following.attachments = {f"picture-{number}": picture for number, picture in enumerate(pictures)}
            links = "".join(PICTURE_LINK.format(name=name) for name in following.attachments)
            following.source = links + PICTURE_LINKS.sub("", following.source)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        store(Path(argument))
