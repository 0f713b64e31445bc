"""A laboratory for subdivision surfaces, computed with OpenCL and explored live in Jupyter."""

from importlib import import_module
from typing import Any

from subdivlab import shapes
from subdivlab.compute.device import Device
from subdivlab.compute.selection import device, devices
from subdivlab.errors import DeviceError, MeshError, TooLargeError
from subdivlab.mesh.attributes import FaceVarying, PerFace, Varying
from subdivlab.mesh.edits import Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner

# Imported on first use, so that a script that only computes loads no widgets or plots.
_LAZY = {
    "bitonic_sort": "compute.sort",
    "profile": "compute.profile",
    "load": "formats",
    "save": "formats",
    "LimitSurface": "limit.surface",
    "StencilTable": "refine.stencils",
    "Instance": "query.scene",
    "Scene": "query.scene",
    "fit": "query.fit",
    "interpolate": "query.fit",
    "show": "lab",
    "explore": "lab",
}

__all__ = [
    "Device",
    "DeviceError",
    "Edit",
    "FaceVarying",
    "HoleEdit",
    "Mesh",
    "MeshError",
    "PerFace",
    "Refiner",
    "SharpnessEdit",
    "TooLargeError",
    "Varying",
    "device",
    "devices",
    "shapes",
]
__all__ += list(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'subdivlab' has no attribute {name!r}")
    return getattr(import_module(f"subdivlab.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
