"""Timings of subdivlab beside its peers. Run `python -m benchmarks --help`."""
