"""Print subdivlab's times beside its peers' on the device at hand."""

import argparse
import json
from pathlib import Path
from pkgutil import resolve_name

import subdivlab as sl
from benchmarks import cages, peers, report

# A suite is a function of the device and of the chosen cages, by name. Some have inputs of their own and ignore the
# cages. Each is imported only when it runs, so that it needs no other suite's packages.
SUITES = {
    "refinement": "refinement:run",
    "python-peers": "refinement:python_peers",
    "limit": "limit:run",
    "builds": "limit:builds",
    "stencils": "limit:stencils",
    "tessellation": "tessellation:run",
    "integrals": "integrals:run",
    "sorting": "sorting:run",
    "bandwidth": "bandwidth:run",
    "rays": "queries:rays",
    "closest": "queries:closest",
    "cold-cache": "first_use:run",
    "memory": "memory:run",
    "lab": "lab:run",
    "features": "features:run",
    "gradients": "gradients:run",
    "fit": "fitting:run",
    "unsubdivide": "unsubdivide:run",
    "tiles": "refinement:tiles",
    "files": "files:run",
    "large-files": "files:scaling",
}
DEFAULT_SUITES = [name for name in SUITES if name != "large-files"]
DEFAULT_CAGES = [f"{kind}:{face_count}" for kind in cages.KINDS for face_count in (1_500, 24_000)]


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=DEFAULT_SUITES)
    parser.add_argument("--device", help='"gpu", "cpu" or part of a name')
    parser.add_argument(
        "--cages",
        nargs="*",
        type=generated_cage,
        default=map(generated_cage, DEFAULT_CAGES),
        metavar="KIND:FACES",
        help=f"the generated cages to time, such as creased:24000. The kinds are {', '.join(cages.KINDS)}",
    )
    parser.add_argument("--files", nargs="+", type=Path, default=[], help="more cages to time")
    parser.add_argument("--no-peers", action="store_true", help="time only subdivlab, which is far quicker")
    parser.add_argument("--save", type=Path, help="a file of JSON lines to add the results to")
    return parser.parse_args()


def generated_cage(text):
    """The name that its rows will have, and the cage."""
    kind, _, face_count = text.partition(":")
    if kind not in cages.KINDS:
        raise ValueError(kind)
    return f"{kind} {int(face_count):,}", cages.KINDS[kind](int(face_count))


def chosen_cages(options):
    """The cages to time, by name."""
    chosen = dict(options.cages)
    for path in options.files:
        chosen[path.stem] = cages.loaded(path)
    return chosen


def main():
    options = parse_options()
    peers.wanted = not options.no_peers
    device = sl.device(options.device)
    print(f"{device.label}, {device.limits.compute_units} compute units. Best of several runs, in float32.")
    chosen = chosen_cages(options)
    for name in options.suites:
        suite = resolve_name(f"benchmarks.{SUITES[name]}")
        suite(device, chosen)
        if options.save:
            with options.save.open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(table) + "\n" for table in report.results)
        report.results.clear()


main()
