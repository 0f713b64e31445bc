"""What each key does while the focus is in a lab. Most are Blender's."""

from collections.abc import Callable
from functools import partial

import numpy as np

from subdivlab.lab.state.state import State

TOOL_KEYS = {"select": "b", "move": "g", "turn": "r", "scale": "s", "probe": "p"}

_PICK_KEYS = {None: "0", "vertices": "1", "edges": "2", "faces": "3"}
_LOCK_KEYS = {"x": "x", "y": "y", "z": "z", "normal": "n"}


def key_actions(state: State, fit: Callable[[], None]) -> dict[str, Callable[[], None]]:
    """By the names that input.js gives to keys."""
    actions: dict[str, Callable[[], None]] = {
        "ctrl+z": state.undo,
        "ctrl+shift+z": state.redo,
        "ctrl+y": state.redo,
        "a": partial(_select_all, state),
        "escape": state.select,
        "e": state.extrude,
        "i": state.inset,
        "c": state.cut_loop,
        "f": state.fill,
        "delete": state.delete,
        "backspace": state.delete,
        "home": fit,
    }
    actions |= {key: partial(setattr, state, "tool", tool) for tool, key in TOOL_KEYS.items()}
    actions |= {key: partial(setattr, state, "picks", kind) for kind, key in _PICK_KEYS.items()}
    actions |= {key: partial(_toggle_lock, state, lock) for lock, key in _LOCK_KEYS.items()}
    return actions


def _toggle_lock(state: State, lock: str) -> None:
    state.lock = None if state.lock == lock else lock


def _select_all(state: State) -> None:
    mesh = state.handles
    if state.picks == "edges":
        state.select(edges=mesh.edges)
    elif state.picks == "faces":
        state.select(faces=np.arange(len(mesh.polygons)))
    else:
        state.select(vertices=np.arange(len(mesh.points)))
