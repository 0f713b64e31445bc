"""Memory that CUDA and OpenCL both see, through which tensors reach kernels without leaving their GPU.

These modules import NVIDIA's `cuda-bindings`, which comes with PyTorch's CUDA builds.
"""
