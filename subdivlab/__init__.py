"""A laboratory for subdivision surfaces, computed with OpenCL and explored live in Jupyter."""

from subdivlab.compute.device import Device
from subdivlab.compute.selection import device, devices
from subdivlab.errors import DeviceError, MeshError, TooLargeError
from subdivlab.mesh.attributes import FaceVarying, PerFace, Varying
from subdivlab.mesh.edits import Edit, HoleEdit, SharpnessEdit
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner
