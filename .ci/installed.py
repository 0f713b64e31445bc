"""Check that the copy of subdivlab installed in the given folder is whole, and runs."""

import sys
from pathlib import Path

import subdivlab as sl

site, checkout = Path(sys.argv[1]), Path(__file__).parents[1]
assert Path(sl.__file__).is_relative_to(site), sl.__file__
expected = [path.relative_to(checkout) for path in (checkout / "subdivlab").rglob("*.py")]
expected += [path.relative_to(checkout) for path in (checkout / "subdivlab").rglob("*.js")]
expected += ["subdivlab" / path.relative_to(checkout) for path in (checkout / "kernels").rglob("*.cl")]
missing = [str(path) for path in expected if not (site / path).exists()]
assert not missing, f"not installed: {missing}"
assert len(sl.shapes.cube().subdivide(2).points) == 98
