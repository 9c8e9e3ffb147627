import shutil
from contextlib import ExitStack

import pytest
from field import Receiver, Site
from support import TINY, posters

from airglance import Camera, Index


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """An index file of twelve posters, on the tiny backbone. Their folder is gone."""
    folder = tmp_path_factory.mktemp("built")
    Index.build(posters(folder / "photos", range(12)), folder / "site.index", **TINY).close()
    shutil.rmtree(folder / "photos")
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
