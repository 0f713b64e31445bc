"""Write the table and the plot of docs/performance.md from benchmarks/results: python -m benchmarks.page"""

import json
import re
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt

from benchmarks.report import UNITS

DOCS = Path(__file__).parents[1] / "docs"
RESULTS = Path(__file__).with_name("results")
RUNS = {"Intel": "intel.jsonl", "PoCL": "pocl.jsonl", "GPU": "gpu.jsonl"}
TABLE = re.compile(r"(<!-- Written by benchmarks/page.py -->\n\n)(\|.*\n)*")


class Job(NamedTuple):
    """One row of the table. Its cases are those of the result tables whose titles start with `title`."""

    name: str
    peer: str | None
    title: str
    case: str = ""  # what the names of its cases start with
    plotted: bool = False
    unit: str = "ms"  # of its figures where it has no peer


JOBS = [
    Job("Cage to refined mesh", "OpenSubdiv", "Cage to refined", plotted=True),
    Job("New points", "OpenSubdiv", "New cage points, large", plotted=True),
    Job("New points, a sixteenth as many", "OpenSubdiv", "New cage points, a sixteenth"),
    Job("New points, level 1", "OpenSubdiv", "New cage points, level 1"),
    Job("Loop, NumPy to NumPy", "libigl, trimesh", "Loop subdivision"),
    Job("Limit point, du and dv", "OpenSubdiv", "Limit point", plotted=True),
    Job("Cage to limit surface", "OpenSubdiv", "Cage to limit", plotted=True),
    Job("Cage to level-4 stencils", "OpenSubdiv", "Cage to level-4", plotted=True),
    Job("Cage to adaptive mesh", "OpenSubdiv", "Cage to adaptive", plotted=True),
    Job("Cage to 1M ray hits", "Embree", "Cage to 1M ray", plotted=True),
    Job("Cage to 100k nearest points", "OpenSubdiv, Open3D", "Cage to 100k", plotted=True),
    Job("Sort pairs", "PyOpenCL", "Sort pairs, beside PyOpenCL", plotted=True),
    Job("Sort pairs", "NumPy", "Sort pairs, beside NumPy"),
    Job("Sort pairs", "PyTorch", "Sort pairs, beside torch"),
    Job("Fill", "The driver's copy", "Fill and copy", "fill"),
    Job("Copy", "The driver's copy", "Fill and copy", "copy"),
    Job("Gradients of refinement", "PyTorch CSR", "Gradients of refinement", plotted=True),
    Job("Gradients of limit points", "PyTorch CSR", "Gradients of 100,000"),
    Job("Read a million quads", "VTK, libigl, meshio", "Files of", "Read"),
    Job("Write a million quads", "VTK, libigl, meshio", "Files of", "Write"),
    Job("Fit 6,000 faces to 100,000 points", None, "Fit 6,000"),
    Job("Interpolate a million vertices", None, "Interpolate"),
    Job("Unsubdivide a million faces", None, "Unsubdividing"),
    Job("Area and volume of 25,000 faces", None, "Area and volume"),
    Job("Their stiffness matrix", None, "Stiffness matrix"),
    Job("First use, from a cold kernel cache", None, "First use", "all"),
    Job("Memory for one query, 100,000 triangles", None, "Memory", "triangles", unit="MB"),
    Job("The same, the car with creases of 9.9", None, "Memory", "catmark_car", unit="MB"),
    Job("A billion faces in tiles", None, "Tiles"),
    Job("Import, or the first picture", None, "From a new process"),
    Job("One step of a drag", None, "One step of a drag"),
]


def loaded(path):
    """{title: {case: row}}. A later row replaces an earlier one."""
    tables = {}
    for line in path.read_text("utf-8").splitlines():
        table = json.loads(line)
        tables.setdefault(table["title"], {}).update({row["case"]: row for row in table["rows"]})
    return tables


def rows_of(tables, job):
    """The rows of a job, less those whose peer was not timed."""
    rows = [row for title, table in tables.items() if title.startswith(job.title) for row in table.values()]
    return [row for row in rows if row["case"].startswith(job.case) and (row["peer"] or not row["name"])]


def have_peers(rows):
    """Some jobs have a peer on a CPU, and none on a GPU."""
    return all(row["peer"] for row in rows)


def ratio(row):
    return row["peer"] / row["ours"]


def rounded(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def span(job, rows):
    """The range over the cases: of the ratios to the peer, or else of our own figures."""
    if have_peers(rows):
        values = [ratio(row) for row in rows]
        suffix = "×"
    else:
        values = [row["ours"] / UNITS[job.unit] for row in rows]
        suffix = f" {job.unit}"
    ends = dict.fromkeys([rounded(min(values)), rounded(max(values))])
    return "–".join(ends) + suffix


def cell(job, rows):
    """The range over the cases, with the worst case's name. It is bold if any case misses its target."""
    if not rows:
        return "–"
    text = span(job, rows)
    if not all(row["met"] for row in rows):
        text = f"**{text}**"
    worst = min(rows, key=ratio) if have_peers(rows) else max(rows, key=lambda row: row["ours"])
    case = re.sub(r", level \d+: .*| to [\d,]+ vertices.*|, to [\d,]+$|, [\d,]+ triangles$|^then ", "", worst["case"])
    return f"{text} ({case})"


def table(runs):
    lines = [["Job", "Peer", *runs], ["---"] * (len(runs) + 2)]
    for job in JOBS:
        lines.append([job.name, job.peer or "–", *(cell(job, rows_of(tables, job)) for tables in runs.values())])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot(runs):
    jobs = [job for job in JOBS if job.plotted]
    figure, (on_cpu, on_gpu) = plt.subplots(1, 2, figsize=(9, 4.1), sharey=True, layout="constrained")
    places = {"Intel": (on_cpu, -0.15), "PoCL": (on_cpu, 0.15), "GPU": (on_gpu, 0)}
    for number, (name, (axes, shift)) in enumerate(places.items()):
        for y, job in enumerate(jobs):
            rows = rows_of(runs[name], job)
            if not have_peers(rows):
                axes.text(0.5, y, span(job, rows), transform=axes.get_yaxis_transform(), ha="center", va="center")
                continue
            style = {"color": f"C{number}", "alpha": 0.6, "markersize": 5, "label": None if y else name}
            axes.semilogx([ratio(row) for row in rows], [y + shift] * len(rows), "o", **style)
            if name != "Intel":  # which shares PoCL's targets
                target = max((row["must"] for row in rows if row["must"]), default=None)
                axes.plot([target] * 2, [y - 0.42, y + 0.42], color="black", label=None if y else "target")
    for axes in on_cpu, on_gpu:
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    on_cpu.set(yticks=range(len(jobs)), yticklabels=[job.name for job in jobs], ylim=(len(jobs) - 0.5, -0.5))
    figure.supxlabel("Times as fast as the peer. Each dot is one cage, or one length to sort", fontsize="medium")
    return figure


def main():
    runs = {name: loaded(RESULTS / file) for name, file in RUNS.items()}
    page = DOCS / "performance.md"
    page.write_text(TABLE.sub(lambda found: found[1] + table(runs), page.read_text("utf-8")), "utf-8")
    plot(runs).savefig(DOCS / "images/ratios.png", dpi=100)


if __name__ == "__main__":
    main()
