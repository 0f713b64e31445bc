"""What the timing plots share."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes


def axes(ax: Axes | None, height: float = 3.6) -> Axes:
    """The Axes given, or else those of a new figure."""
    if ax is None:
        ax = plt.subplots(figsize=(7.2, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def set_titles(ax: Axes, title: str, left_out: float = 0, what: str = "compiling") -> None:
    """A title, and a note of the seconds that the plot leaves out."""
    ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
    if left_out:
        ax.set_title(f"leaves out {duration(left_out)} of {what}", loc="right", fontsize="small", color="0.4")


def duration(seconds: float) -> str:
    """A time for people to read, such as "1.5 ms"."""
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"
