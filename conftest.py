"""`pytest --quick`: a subset of the tests, for use between edits."""


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run one case of each test, and no slow test or notebook")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--quick"):
        return
    first_cases = {}
    for item in items:
        if not item.get_closest_marker("slow") and item.path.suffix != ".ipynb":
            test_name = item.nodeid.partition("[")[0]
            first_cases.setdefault(test_name, item)
    chosen = set(first_cases.values())
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = first_cases.values()
