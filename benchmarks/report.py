"""Timing a call, and printing it beside a peer's time."""

import time


def best(call, device=None, seconds=0.3, least=5):
    """The shortest of several runs after a first one, each until `device` is idle. Peers are timed the same way."""
    times, finish = [], device.queue.finish if device else lambda: None
    while len(times) <= least or sum(times[1:]) < seconds:
        start = time.perf_counter()
        call()
        finish()
        times.append(time.perf_counter() - start)
    return min(times[1:])


def heading(title):
    print(f"\n{title}\n{'case':44}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>9}  {'must':10}peer")


def row(case, ours, peer, peer_name, must=None, within=None):
    """One line. The target is a ratio that we `must` reach, or seconds that we must be `within`."""
    if peer is None:
        print(f"{case:44}{ours * 1e3:10.3f}{'':31}{peer_name} is not installed", flush=True)
        return
    target = f"+{within * 1e3:g} ms" if within else f"{must:g}×" if must else ""
    met = ours <= peer + within if within else not must or peer / ours >= must
    line = f"{case:44}{ours * 1e3:10.3f}{peer * 1e3:10.3f}{peer / ours:8.1f}×  {target:10}{peer_name}"
    print(line + ("" if met else "  MISSED"), flush=True)
