import importlib.util

import pytest

NEEDS = {"11_gradients.ipynb": "torch", "12_scale.ipynb": "distributed"}


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):  # nbval's, for a notebook
        collector.skip_compare += ("text/html",)  # which holds still pictures


def pytest_collection_modifyitems(items):
    for item in items:
        if (module := NEEDS.get(item.path.name)) and not importlib.util.find_spec(module):
            item.add_marker(pytest.mark.skip(reason=f"{module} is not installed"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    """Start each notebook's kernel without the progress bars that only a slow machine would show."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TQDM_DISABLE", "1")
        return (yield)
