"""Finding the peers, none of which has to be installed."""

import importlib

# The ways in which OpenSubdiv can compute points, as `opensubdiv.time_refine` and `time_limit` name them.
CPU_PATHS = ["primvar", "cpu", "omp"]
GPU_PATHS = ["opencl", "cuda"]

wanted = True  # `--no-peers` clears it, and then none is found.


def optional_module(name):
    """The module, or None if it cannot be imported."""
    if not wanted:
        return None
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def fastest_path(times, on_gpu):
    """The time and the name of OpenSubdiv's fastest path on this kind of device. The time is None if it has none."""
    paths = GPU_PATHS if on_gpu else CPU_PATHS
    timed_paths = [path for path in paths if path in times]
    if not timed_paths:
        return None, "OpenSubdiv for this device"
    fastest = min(timed_paths, key=times.get)
    return times[fastest], f"OpenSubdiv ({fastest})"
