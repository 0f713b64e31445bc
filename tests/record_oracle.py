"""Store OpenSubdiv's results for some small cages, so that they are tested where it is not installed.

Run `python -m tests.record_oracle`.
"""

import json
from pathlib import Path

import numpy as np

import subdivlab as sl
from benchmarks import opensubdiv
from tests.cages import cage_from, random_arguments, random_samples

FILE = Path(__file__).with_name("oracle_results.npz")
COUNT, LEVEL = 30, 2


def stored(number):
    """A cage, its corners at LEVEL, and Ptex faces and coordinates with their limit points."""
    with np.load(FILE) as results:
        arguments, *arrays = (results[f"{name}{number}"] for name in ("cage", "corners", "face", "uv", "limit"))
    return cage_from(json.loads(arguments.item())), *arrays


def main():
    results = {}
    for number in range(COUNT):
        arguments = random_arguments(1000 + number)
        arguments["points"], arguments["uv"][0] = (
            np.round(x, 2).tolist() for x in (arguments["points"], arguments["uv"][0])
        )
        cage = cage_from(arguments)
        face, uv = random_samples(sl.LimitSurface(cage), 30, margin=0.02)
        results |= {f"cage{number}": json.dumps(arguments).encode(), f"face{number}": face, f"uv{number}": uv}
        results[f"corners{number}"] = opensubdiv.refine(cage, LEVEL).astype(np.float32)
        results[f"limit{number}"] = opensubdiv.limit(cage, face, uv)[0].astype(np.float32)
    np.savez_compressed(FILE, **results)


if __name__ == "__main__":
    main()
