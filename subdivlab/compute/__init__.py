"""OpenCL devices, programs and arrays. This layer knows nothing of meshes."""
