import os
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

from cluster.access import Access, connected

# Each pytest worker has one core. Set before NumPy and torch load, which read it once.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# At Ray's niceness of 15, workers starve beside the other tests.
os.environ.setdefault("RAY_worker_niceness", "0")
# For its sitecustomize.py, in every process that the tests start.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")])
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# pytest's workers take whole files. A long one that started last would leave the other idle.
LONGEST_FIRST = (
    "test_cluster_runs.py",
    "test_growing_clusters.py",
    "test_docs.py",
    "test_multi_label_contract.py",
    "test_multi_class_contract.py",
    "test_later_rows.py",
    "test_failures.py",
    "test_budget.py",
    "test_executors.py",
    "test_guards.py",
    "test_local_run.py",
    "test_models.py",
    "test_notebook.py",
)


@pytest.fixture(scope="session", autouse=True)
def no_early_start():
    """Or every test of bad input in this process would start a Ray."""
    with patch.object(Access, "start_early"):
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def plain_executor():
    """Runs do their fits in this process, with no limits on time or memory, and draw no charts.

    `pytest_runtest_protocol` arranges that test by test, so fixtures of any scope may take this.
    """


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    if "plain_executor" not in item.fixturenames or "shared_ray" in item.fixturenames:
        return (yield)
    from tests.commands import on_the_plain_executor  # loads NumPy, so not at the top

    with on_the_plain_executor():
        return (yield)


@pytest.fixture(scope="session")
def shared_ray():
    """A quiet local Ray with two CPUs, which `chainforest.run` in this process then uses.

    It is for tests that are about Ray. Others take `plain_executor`.

    It stays up for the session, so a test of how Ray starts or ends needs a process of its own
    (see tests/commands.py). Its workers stay in the checkout's folder: give them absolute paths.
    They serve one run after another, unless a test takes `new_workers`.
    """
    with connected(None, 2):
        from tests.workers import kept_workers  # imports Ray, which most tests do not need

        with kept_workers() as kept:
            yield kept


@pytest.fixture
def new_workers(shared_ray):
    """For a test of limits on time or memory, in which a worker's earlier imports would count."""
    shared_ray.clear()  # Ray ends an actor that nothing refers to


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "shared_ray" in item.fixturenames:
            item.add_marker("ray")
    places = {name: place for place, name in enumerate(LONGEST_FIRST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))
