"""Plots and panels that show where the time goes on a device."""

from importlib import import_module
from typing import Any

# Imported on first use, so that plotting loads no widgets.
_LAZY = {
    "plot_timeline": "profiles",
    "plot_kernel_times": "profiles",
    "plot_sort_stages": "profiles",
    "plot_network": "network",
    "Sweep": "sweep",
    "sweep_sort": "sweeps",
    "sweep_dispatch": "sweeps",
    "sweep_bandwidth": "sweeps",
    "sweep_refinement": "sweeps",
    "DevicePicker": "panel",
    "KernelPanel": "kernel_panel",
    "SortPanel": "sort_panel",
    "DispatchPanel": "dispatch_panel",
}

__all__ = list(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
