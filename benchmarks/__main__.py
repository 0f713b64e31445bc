"""Print subdivlab's times beside its peers' on the device at hand."""

import argparse
import json
from pathlib import Path
from pkgutil import resolve_name

import subdivlab as sl
from benchmarks import cages, report

SUITES = {
    "refinement": "refinement:run",
    "python-peers": "refinement:python_peers",
    "limit": "limit:run",
    "stencils": "limit:stencils",
    "sorting": "sorting:run",
    "bandwidth": "bandwidth:run",
    "queries": "queries:run",
    "lab": "lab:run",
    "features": "features:run",
    "gradients": "features:gradients",
    "tiles": "features:tiles",
    "files": "files:run",
    "large-files": "files:scaling",
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--suites", nargs="+", choices=SUITES, default=[name for name in SUITES if name != "large-files"]
    )
    parser.add_argument("--device", help='"gpu", "cpu" or part of a name')
    parser.add_argument("--kinds", nargs="*", choices=cages.KINDS, default=list(cages.KINDS), help="of generated cage")
    parser.add_argument("--faces", nargs="+", type=int, default=[1_500, 24_000], help="of each generated cage")
    parser.add_argument("--files", nargs="+", type=Path, default=[], help="more cages to time")
    parser.add_argument("--save", type=Path, help="a file of JSON lines to add the results to")
    options = parser.parse_args()

    device = sl.device(options.device)
    print(f"{device.label}, {device.limits.compute_units} compute units. Best of several runs, in float32.")
    chosen = {f"{kind} {count:,}": cages.KINDS[kind](count) for kind in options.kinds for count in options.faces}
    chosen |= {path.stem: cages.loaded(path) for path in options.files}
    for suite in options.suites:
        resolve_name(f"benchmarks.{SUITES[suite]}")(device, chosen)
        if options.save:
            with options.save.open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(table) + "\n" for table in report.results)
        report.results.clear()


main()
