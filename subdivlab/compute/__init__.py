"""OpenCL devices, programs and arrays. This package knows nothing of meshes.

Users hold a `Device`. The other packages work with the `Runtime` behind it: they ask that for a kernel, bring their
arrays to it with a `Call`, and launch the kernel with named arguments.
"""
