"""A laboratory for subdivision surfaces, computed with OpenCL and explored live in Jupyter."""

from functools import cache
from importlib import import_module
from inspect import isfunction
from typing import Any

from subdivlab import model, shapes
from subdivlab.compute.device import Device, devices
from subdivlab.compute.selection import device
from subdivlab.errors import DeviceError, MeshError, TooLargeError
from subdivlab.lazy import on_first_use
from subdivlab.mesh.asset import Asset, Material
from subdivlab.mesh.attributes import FaceVarying, PerFace, Varying
from subdivlab.mesh.edits.kinds import Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner
from subdivlab.tensors import untraced, untraced_export

# Imported on first use, so that a script that only computes loads no widgets or plots.
_LAZY = {
    "bitonic_sort": "compute.sort",
    "profile": "compute.profile",
    "load": "formats",
    "load_frames": "formats",
    "load_points": "formats",
    "save": "formats",
    "LimitSurface": "limit.surface",
    "Texture": "tessellate.texture",
    "StencilTable": "refine.stencils",
    "Instance": "query.scene",
    "Scene": "query.scene",
    "fit": "fit.fit",
    "interpolate": "fit.interpolate",
    "unsubdivide": "fit.unsubdivide.unsubdivide",
    "show": "lab",
    "explore": "lab",
}

__all__ = [
    "Asset",
    "Device",
    "DeviceError",
    "Edit",
    "FaceVarying",
    "HoleEdit",
    "Material",
    "Mesh",
    "MeshError",
    "PerFace",
    "Refiner",
    "SharpnessEdit",
    "TooLargeError",
    "Varying",
    "device",
    "devices",
    "model",
    "shapes",
]
__all__ += list(_LAZY)

# `subdivlab.fit` is the function. The first import of the package of that name would put the package in its place,
# so that import happens here, and is undone.
import_module("subdivlab.fit")
del globals()["fit"]

# Public functions are shown `untraced`, so that `torch.compile` stays out of them. Classes guard their own methods.
device = untraced_export(device, __name__)
devices = untraced_export(devices, __name__)
for _package in (model, shapes):
    for _name in _package.__all__:
        setattr(_package, _name, untraced_export(getattr(_package, _name), _package.__name__))


@untraced  # since it runs modules, which use NumPy
@cache
def __getattr__(name: str) -> Any:
    found = on_first_use(__name__, _LAZY)(name)
    return untraced_export(found, __name__) if isfunction(found) else found


def __dir__() -> list[str]:
    return __all__
