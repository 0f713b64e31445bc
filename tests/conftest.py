import importlib.util
import os
from pathlib import Path

import pytest

import subdivlab as sl
from benchmarks import opensubdiv

SHARED = Path(__file__).parents[2] / "shared"


def missing(reason):
    """Skip a test for want of something. CI has everything but a GPU, so there it is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def needs(module):
    """A module that the test cannot do without."""
    if not importlib.util.find_spec(module):
        missing(f"{module} is not installed")
    return importlib.import_module(module)


@pytest.fixture(scope="session")
def device():
    return sl.device()


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        (pytest.skip if os.environ.get("GITHUB_ACTIONS") else missing)("../shared, with others' meshes, is not there")
    return SHARED


@pytest.fixture(scope="session")
def oracle():
    if not opensubdiv.library():
        missing("OpenSubdiv is not installed (Debian: libosd-dev and g++)")
    return opensubdiv
