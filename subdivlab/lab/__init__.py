"""Seeing and editing surfaces in a notebook.

`state` holds what is being studied, `picture` turns that into arrays, and `view` (pythreejs) and `plots`
(matplotlib) draw those. `panels` are the controls, and `widgets` puts it all together.
"""

from subdivlab.lazy import on_first_use

# Imported on first use, so that plotting loads no widgets, and the other way round.
_LAZY = {
    "show": "widgets",
    "compare": "comparison",
    "explore": "widgets",
    "Lab": "widgets",
    "Viewer": "widgets",
    "State": "state.state",
    "View": "view.view",
    "Camera": "view.camera",
    "Toolbar": "panels.toolbar",
    "LevelPanel": "panels.surface",
    "SurfacePanel": "panels.surface",
    "DisplayPanel": "panels.display",
    "EditPanel": "panels.edit",
    "TessellationPanel": "panels.tessellation",
    "ProbePanel": "panels.probe",
    "StencilPanel": "panels.probe",
    "FilePanel": "panels.files",
    "PlayPanel": "panels.play",
    "StatusPanel": "panels.status",
    "plot": "plots.meshes",
    "plot_fields": "plots.fields",
    "plot_patches": "plots.fields",
}

__all__ = list(_LAZY)
__getattr__ = on_first_use(__name__, _LAZY)


def __dir__() -> list[str]:
    return __all__
