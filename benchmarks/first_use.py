"""What a new user waits for: the first use of the limit surface, with no kernel compiled yet."""

import time
from functools import partial
from tempfile import TemporaryDirectory

import subdivlab as sl
from benchmarks import cages
from benchmarks.processes import in_new_process
from benchmarks.report import heading, row

FACES = 1_500
LEVELS = range(1, 6)
TARGET_SECONDS = {"Intel": 5, "Portable Computing Language": 12.5}  # on a CPU, by how its driver's name starts


def run(device, chosen):
    """It has a cage of its own, in place of `chosen`."""
    heading("First use, from a cold kernel cache")
    with TemporaryDirectory() as cache_folder:
        seconds = in_new_process(partial(time_steps, cages.mixed(FACES), device.label), cache_folder)
    for step, taken in seconds.items():
        row(step, taken)
    row("all steps", sum(seconds.values()), within=target(device))


def target(device):
    driver = device.queue.device.platform.name
    targets = [seconds for name, seconds in TARGET_SECONDS.items() if driver.startswith(name)]
    return targets[0] if targets and device.kind == "cpu" else None


def time_steps(cage, device_name):
    """The seconds that each step takes, by name."""
    device = sl.device(device_name)
    seconds = {}

    def timed(step, call):
        start = time.perf_counter()
        result = call()
        device.queue.finish()
        seconds[step] = time.perf_counter() - start
        return result

    surface = timed("build", lambda: sl.LimitSurface(cage, device=device))
    timed("sample", lambda: surface.sample(10))
    for level in LEVELS:
        timed(f"tessellate level {level}", partial(surface.tessellate, level))
    outside = 2 * cage.points[:1]
    timed("one nearest point", lambda: surface.closest(outside))
    timed("one ray", lambda: sl.Scene([sl.Instance(surface)]).raycast(outside, -outside))
    return seconds
