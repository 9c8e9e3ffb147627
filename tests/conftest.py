import shutil
from contextlib import ExitStack

import pytest
from field import Receiver, Site
from filelock import FileLock
from support import TINY, posters

from airglance import Camera, Index

# Workers take whole files in this order, so the longest go first and none is left for the end. The
# first two compile different Numba kernels, which the other worker then finds on the disk.
LONGEST = (
    "schemes/test_every_scheme.py",
    "cli/test_offload.py",
    "manual/test_examples.py",
    "schemes/test_glance.py",
    "study/test_compare.py",
    "index/test_interruptions.py",
    "test_cluster.py",
    "training/",
    "schemes/test_analog.py",
    "cli/",
    "index/",
    "camera/",
    "server/",
)


def pytest_collection_modifyitems(items):
    def place(item):
        return [*(item.nodeid.startswith(f"tests/{start}") for start in LONGEST), True].index(True)

    items.sort(key=place)


@pytest.fixture(scope="session")
def built(tmp_path_factory, worker_id):
    """An index file of twelve posters, on the tiny backbone. Their folder is gone.

    One worker builds it for all.
    """
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "built"
    with FileLock(f"{folder}.lock"):
        if not (folder / "site.index").exists():
            photos = posters(folder / "photos", range(12))
            Index.build(photos, folder / "site.index", **TINY).close()
            shutil.rmtree(photos)
    return folder / "site.index"


@pytest.fixture
def path(built, tmp_path):
    return shutil.copyfile(built, tmp_path / "site.index")


@pytest.fixture
def index(path):
    with Index.open(path) as opened:
        yield opened


@pytest.fixture(scope="session")
def camera(built):
    with Index.open(built) as opened:
        return Camera(opened.kit())


@pytest.fixture
def serve(path):
    """Start servers on the test's index. Each has a client, `http`."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Site(path, **settings))


@pytest.fixture
def site(serve):
    return serve()


@pytest.fixture
def receiver():
    with Receiver() as one:
        yield one
