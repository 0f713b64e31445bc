"""Write saved results into docs/performance.md: python -m benchmarks.page Intel=a.json PoCL=b.json GPU=c.json

A comment in the page names the results that the table after it shows, by the starts of their titles.
"""

import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"
TABLE = re.compile(r"(<!-- results: (.*?) -->\n\n)(\|.*\n)*")
JOBS = {  # the start of each title, with the targets for a CPU and for a GPU: what must be reached, and the aim
    "Cage to refined": ("Cage to mesh", (8, 20), (50, 200)),
    "New cage points, large": ("New points", (8, 15), (3, 6)),
    "Limit point": ("Limit evaluation", (6, 10), (3, 5)),
    "Cage to limit": ("Limit build", (1, 2), (1, 2)),
    "Cage to level-4": ("Stencils", (3, 10), (3, 10)),
    "Sort pairs, beside PyOpenCL": ("Sort", (2, 4), (2, 4)),
    "Cage to 1M ray": ("Rays", (1, 2), (20, 100)),
    "Cage to 100k": ("Nearest points", (1, 2), (20, 100)),
}


def loaded(path):
    """{title: {case: row}}. Later rows replace earlier ones. A case is known without its level, which may differ."""
    tables = {}
    for table in map(json.loads, Path(path).read_text("utf-8").splitlines()):
        tables.setdefault(table["title"], {}).update(
            {re.sub(r", level \d+(: [\d,]+)?$", "", row["case"]): row for row in table["rows"]}
        )
    return tables


def rows_of(tables, start):
    return next((rows for title, rows in tables.items() if title.startswith(start)), {})


def borrow_peers(gpu, cpu):
    """The GPU's queries are judged against the peer on the CPU."""
    for start in "Cage to 1M ray", "Cage to 100k":
        for case, row in rows_of(gpu, start).items():
            row["peer"] = rows_of(cpu, start)[case]["peer"]
            row["met"] = row["peer"] / row["ours"] >= row["must"]


def rounded(number):
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def cell(row):
    if not row:
        return "–"
    text = rounded(row["ours"] * 1e3)
    if row["peer"] and row["within"]:
        text = f"{(row['ours'] - row['peer']) * 1e6:+.0f} µs ({text})"
    elif row["peer"]:
        text = f"{rounded(row['peer'] / row['ours'])}× ({text})"
    return text if row["met"] else f"**{text}**"


def table(runs, spec):
    """`spec` is like "label = title; label = title", and may begin with a device's name and a colon."""
    only, _, spec = spec.partition(": ") if spec.split(":")[0] in runs else ("", "", spec)
    columns = {}
    for label, _, start in (part.strip().rpartition(" = ") for part in spec.split(";")):
        found = [(name, rows) for name in ([only] if only else runs) if (rows := rows_of(runs[name], start))]
        for number, (name, rows) in enumerate(found):
            columns[label, name, label if only else f"{label}: {name}" if label and not number else name] = rows
    cases = dict.fromkeys(case for rows in columns.values() for case in rows)
    lines = [["", *(key[2] for key in columns)], ["---"] * (len(columns) + 1)]
    lines += [[case, *(cell(rows.get(case)) for rows in columns.values())] for case in cases]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def plot_ratios(runs):
    figure, both = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for gpu, axes in enumerate(both):
        names = [name for name in runs if (name == "GPU") == gpu]
        for y, (start, (_, *targets)) in enumerate(JOBS.items()):
            for target, style, label in zip(targets[gpu], ("-", ":"), ("must", "aim"), strict=True):
                axes.plot([target] * 2, [y - 0.42, y + 0.42], style, color="black", label=None if y else label)
            for name, shift in zip(names, np.linspace(-0.15, 0.15, len(names)) * (not gpu), strict=True):
                ratios = [row["peer"] / row["ours"] for row in rows_of(runs[name], start).values()]
                style = {"color": f"C{list(runs).index(name)}", "alpha": 0.6, "label": None if y else name}
                axes.semilogx(ratios, [y + shift] * len(ratios), "o", markersize=5, **style)
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    both[0].set(yticks=range(len(JOBS)), yticklabels=[job[0] for job in JOBS.values()], ylim=(len(JOBS) - 0.5, -0.5))
    figure.supxlabel("Times as fast as the peer. Each dot is one cage, or one length to sort", fontsize="medium")
    return figure


def plot_sizes(runs):
    figure, each = plt.subplots(1, len(runs), figsize=(9, 3), sharey=True, layout="constrained")
    for number, (axes, (name, tables)) in enumerate(zip(each, runs.items(), strict=True)):
        rows = [row for title, rows in tables.items() if title.startswith("New cage points") for row in rows.values()]
        sizes = [int(row["case"].rsplit(" ", 1)[1].replace(",", "")) for row in rows]
        for key, label, color in ("peer", "OpenSubdiv", "grey"), ("ours", "subdivlab", f"C{number}"):
            axes.loglog(sizes, [row[key] * 1e3 for row in rows], "o", markersize=4, alpha=0.6, color=color, label=label)
        axes.set(title=name, xlabel="refined vertices")
        axes.legend(frameon=False)
    each[0].set_ylabel("ms for new points")
    each[0].yaxis.set_major_formatter("{x:g}")
    return figure


def main():
    runs = {name: loaded(path) for name, path in (argument.split("=") for argument in sys.argv[1:])}
    borrow_peers(runs["GPU"], next(iter(runs.values())))
    page = DOCS / "performance.md"
    page.write_text(TABLE.sub(lambda found: found[1] + table(runs, found[2]), page.read_text("utf-8")), "utf-8")
    plot_ratios(runs).savefig(DOCS / "images/ratios.png", dpi=100)
    plot_sizes(runs).savefig(DOCS / "images/sizes.png", dpi=100)


if __name__ == "__main__":
    main()
