import pytest

from tests.conftest import missing


@pytest.fixture(scope="session")
def torch():
    try:
        import torch
    except ImportError:
        missing("PyTorch is not installed (the torch extra)")
    return torch
