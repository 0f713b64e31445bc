"""The two ways in which tensors reach kernels without leaving their GPU: bridge.py and replay.py.

These modules import NVIDIA's `cuda-bindings`, which comes with PyTorch's CUDA builds.
"""
