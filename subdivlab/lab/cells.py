"""What Jupyter tells of the cell that is running, and of the user's variables."""

import sys
from itertools import islice
from typing import Any, NamedTuple

_MOST_ITEMS = 1000  # that are looked at in one of the user's lists or dictionaries


class CellRun(NamedTuple):
    """One run of a cell."""

    cell: str | None  # stays the same when the cell is run again. A program that runs a whole notebook gives none
    request: str


def kernel_shell() -> Any:
    """IPython's shell if this process is a Jupyter kernel, and otherwise None."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    return shell if hasattr(shell, "kernel") else None


def current_run() -> CellRun | None:
    """None outside Jupyter, and while the kernel is answering a widget."""
    shell = kernel_shell()
    request = shell.get_parent() if shell else None
    if not request or request["header"]["msg_type"] != "execute_request":
        return None
    return CellRun(request["metadata"].get("cellId"), request["header"]["msg_id"])


def users_values() -> list[Any]:
    """The notebook's variables, and the items of those that are collections. `Out` and `_` are not the user's."""
    shell = kernel_shell()
    values = [value for name, value in shell.user_ns.items() if name not in shell.user_ns_hidden]
    items: list[Any] = []
    for value in values:
        if isinstance(value, dict):
            items += islice(value.values(), _MOST_ITEMS)
        elif isinstance(value, list | tuple | set):
            items += islice(value, _MOST_ITEMS)
    return values + items
