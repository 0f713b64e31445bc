"""What the timing plots share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

# Of a figure, in inches
WIDTH = 7.2
HEIGHT = 3.6

_ROUNDS_TO_ONE = 0.9995  # at three digits


def styled_axes(ax: Axes | None, height: float = HEIGHT) -> Axes:
    """The Axes given, or else those of a new figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=(WIDTH, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def set_titles(ax: Axes, title: str, device: str = "", left_out: float = 0, what: str = "compiling") -> None:
    """A title over the name of the device, and a note of the seconds that the plot leaves out."""
    second_line = f"\non {device}" if device else ""
    ax.set_title(title + second_line, loc="left", fontsize="medium", parse_math=False)
    if left_out:  # beside the first line, since a device's name may be long
        ax.set_title(f"leaves out {duration(left_out)} of {what}\n", loc="right", fontsize="small", color="0.4")


def duration(seconds: float) -> str:
    """A time for people to read, such as "1.5 ms"."""
    if seconds >= _ROUNDS_TO_ONE:
        return f"{seconds:.3g} s"
    if seconds * 1e3 >= _ROUNDS_TO_ONE:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"
