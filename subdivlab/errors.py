"""The errors that subdivlab raises besides Python's own."""


class MeshError(ValueError):
    """A mesh, a file or an array that goes with a mesh is not valid."""


class DeviceError(RuntimeError):
    """There is no suitable OpenCL device, or it refused a program or an array."""


class TooLargeError(MemoryError):
    """The result would not fit in memory or in 32-bit indices."""
