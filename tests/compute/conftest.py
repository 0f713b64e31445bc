import contextlib

import pyopencl as cl
import pytest

from tests.twins import opposite_kind, twin


@pytest.fixture(scope="session")
def other_shape(device):
    """The same hardware with the kernel shapes of the other kind of device, and little local memory."""
    return twin(device, opposite_kind(device), local_memory=10_000)


@pytest.fixture(params=["device", "other_shape"], scope="session")
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def held_up(device):
    """A block in which a queue runs nothing, so that waiting for the device there would hang."""

    @contextlib.contextmanager
    def hold(queue=device.queue):
        gate = cl.UserEvent(device.context)
        cl.enqueue_barrier(queue, wait_for=[gate])
        try:
            yield
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)

    return hold
