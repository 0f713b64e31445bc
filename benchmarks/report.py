"""Timing a call, and printing it beside a peer's time. Figures are seconds or bytes until they are printed."""

import time
from typing import NamedTuple

results = []  # The tables printed so far, each a title and its rows, as `--save` writes them.
UNITS = {"ms": 1e-3, "MB": 1e6}  # What figures are printed in, as so many seconds or bytes.


class Comparison(NamedTuple):
    """The first arguments of `row`, for a suite that times several tables at once and prints them afterwards."""

    case: str
    ours: float
    peer: float | None
    peer_name: str


def best(call, device=None, seconds=0.3, least=5):
    """The shortest time of at least `least` runs, which together take at least `seconds`. Peers are timed so too.

    A first run, which compiles kernels and fills caches, does not count. Each run lasts until `device` is idle.
    """
    _time_once(call, device)
    times = []
    while len(times) < least or sum(times) < seconds:
        times.append(_time_once(call, device))
    return min(times)


def _time_once(call, device):
    queue = device.queue if device else None
    start = time.perf_counter()
    call()
    if queue:
        queue.finish()
    return time.perf_counter() - start


def heading(title, unit="ms"):
    """Start a table."""
    results.append({"title": title, "unit": unit, "rows": []})
    print(f"\n{title}\n{'case':56}{'ours, ' + unit:>10}{'peer, ' + unit:>10}{'ratio':>9}  {'must':10}peer")


def row(case, ours, peer=None, peer_name=None, must=None, within=None):
    """Add a row to the last table. A peer that has a name and no time is not installed, or was left out.

    A row may have one target. `must` is how many times as fast as the peer we must be. `within` is how many seconds
    or bytes we may take, on top of the peer's time if there is one.
    """
    met = _meets_target(ours, peer, must, within)
    results[-1]["rows"].append(
        {"case": case, "ours": ours, "peer": peer, "name": peer_name, "must": must, "within": within, "met": bool(met)}
    )

    unit = results[-1]["unit"]
    line = f"{case:56}{ours / UNITS[unit]:10.3f}"
    if peer_name and not peer:
        line += f"{'':31}{peer_name} was not timed"
    else:
        compared = f"{peer / UNITS[unit]:10.3f}{peer / ours:8.1f}×" if peer else ""
        line += f"{compared:19}  {_target_text(peer, must, within, unit):10}{peer_name or ''}"
        line = line.rstrip()
        if not met:
            line += "  MISSED"
    print(line, flush=True)


def _meets_target(ours, peer, must, within):
    if within:
        allowed = peer + within if peer else within
        return ours <= allowed
    if must and peer:
        return peer / ours >= must
    return True


def _target_text(peer, must, within, unit):
    if within:
        sign = "+" if peer else ""
        return f"{sign}{within / UNITS[unit]:.5g} {unit}"
    if must:
        return f"{must:g}×"
    return ""
