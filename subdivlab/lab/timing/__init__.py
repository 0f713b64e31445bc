"""Plots and panels that show where the time goes on a device."""

from subdivlab.lazy import on_first_use

# Imported on first use, so that plotting loads no widgets.
_LAZY = {
    "plot_timeline": "profiles",
    "plot_kernel_times": "profiles",
    "plot_sort_stages": "profiles",
    "plot_network": "network",
    "Sweep": "sweeps",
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
__getattr__ = on_first_use(__name__, _LAZY)


def __dir__() -> list[str]:
    return __all__
