import shutil

import pytest
from support import TINY, posters

from airglance import Index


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
