"""OpenCL C 1.2 sources. Each file is named like the Python module that launches it."""
