import pytest

from subdivlab.compute.device import runtime_of
from tests.conftest import missing


@pytest.fixture(scope="session")
def torch():
    try:
        import torch
    except ImportError:
        missing("PyTorch is not installed (the torch extra)")
    return torch


@pytest.fixture
def crossing(torch):
    from subdivlab.autograd import crossing

    return crossing


@pytest.fixture
def gpu(torch, device, crossing):
    """PyTorch's name for the device."""
    if not (torch.cuda.is_available() and "NVIDIA" in device.driver):
        pytest.skip("needs an NVIDIA GPU, and PyTorch with CUDA")
    return crossing.bridge_to(runtime_of(device)).gpu
