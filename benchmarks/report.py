"""Timing a call, and printing it beside a peer's time."""

import time

results = []  # of every row printed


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
    results.append({"title": title, "rows": []})
    print(f"\n{title}\n{'case':56}{'ours, ms':>10}{'peer, ms':>10}{'ratio':>9}  {'must':10}peer")


def row(case, ours, peer=None, peer_name=None, must=None, within=None):
    """One line. The target is a ratio that we `must` reach, or seconds that we must be `within`, after any peer's."""
    met = ours <= (peer or 0) + within if within else not (must and peer) or peer / ours >= must
    results[-1]["rows"].append(
        {"case": case, "ours": ours, "peer": peer, "name": peer_name, "must": must, "within": within, "met": bool(met)}
    )
    if peer_name and not peer:
        print(f"{case:56}{ours * 1e3:10.3f}{'':31}{peer_name} is not installed", flush=True)
        return
    target = f"{'+' * bool(peer)}{within * 1e3:.3g} ms" if within else f"{must:g}×" if must else ""
    compared = f"{peer * 1e3:10.3f}{peer / ours:8.1f}×" if peer else ""
    line = f"{case:56}{ours * 1e3:10.3f}{compared:19}  {target:10}{peer_name or ''}"
    print(line.rstrip() + ("" if met else "  MISSED"), flush=True)
