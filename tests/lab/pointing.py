"""The messages that input.js sends, made without a browser."""

import itertools

import numpy as np

PRESSES = itertools.count()


def pointer(lab, point):
    """Over a point of the model."""
    eye = lab.camera.eye
    at = eye.project(lab.camera.stage.place(np.array(point, float)))[:2]
    return {"position": eye.position, "facing": -eye.axes[2], "at": at, "pixel": 2 / lab.camera.height}


def press(lab, point, vertex=None, shift=False):
    """Returns a function that sends one of this press's messages, with the pointer over a point."""
    drawn_at = None if vertex is None else lab.camera.stage.place(lab.handles.points[vertex], np.float32)
    fields = {"id": next(PRESSES), "start": pointer(lab, point), "vertex": drawn_at, "shift": shift}
    return lambda kind, end=point: lab.view.input.receive(fields | {"type": kind, "end": pointer(lab, end)})


def click(lab, point, **options):
    press(lab, point, **options)("click")


def drag(lab, start, end, **options):
    send = press(lab, start, **options)
    send("drag", np.add(start, end) / 2)
    send("drop", end)


def key(lab, name):
    lab.view.input.receive({"type": "key", "key": name})
