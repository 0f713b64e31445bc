import matplotlib.pyplot as plt
import pytest
from ipywidgets.widgets.widget import Widget, _instances

import subdivlab as sl


@pytest.fixture(autouse=True)
def _close_widgets_and_figures():
    plt.switch_backend("agg")
    before = set(_instances)
    yield
    for key in _instances.keys() - before:
        if widget := _instances.get(key):
            widget.close()
    plt.close("all")


@pytest.fixture
def lab():
    return sl.explore(sl.shapes.cube(), level=2)


@pytest.fixture
def sent(monkeypatch):
    """What widgets send to the browser from now on: (widget, names of traits, bytes of arrays)."""
    messages = []

    def record(widget, message, buffers=None):
        messages.append((widget, list(message.get("state", ())), sum(buffer.nbytes for buffer in buffers or ())))

    monkeypatch.setattr(Widget, "_send", record)
    return messages
