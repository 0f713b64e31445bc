import pytest

from tests.conftest import missing
from tests.lab.browser.driver import chromium, find_chromium, open_notebook


@pytest.fixture(scope="module")
def browser():
    with chromium(find_chromium() or missing("Chromium is not on PATH")) as browser:
        yield browser


@pytest.fixture(scope="module")
def jupyter(browser, tmp_path_factory):
    with open_notebook(browser, tmp_path_factory.mktemp("jupyter")) as notebook:
        yield notebook


@pytest.fixture
def notebook(jupyter):
    """The notebook. A test names its widget `lab`."""
    jupyter.errors.clear()
    yield jupyter
    errors = jupyter.errors.copy()
    jupyter.run("if 'lab' in globals(): lab.close()")
    assert not errors
