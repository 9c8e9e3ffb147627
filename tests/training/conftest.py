from importlib.util import find_spec

import pytest
from support import identities, retaken_posters


def pytest_pycollect_makemodule(module_path, parent):
    if not (find_spec("torch") and find_spec("onnxscript")):
        return _Skipped.from_parent(parent, path=module_path)
    return None


class _Skipped(pytest.Module):
    def collect(self):
        pytest.skip("needs the train extra")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """The tests already run on every core."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    return identities(tmp_path_factory.mktemp("people") / "people.npz")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return retaken_posters(tmp_path_factory.mktemp("posters"), range(6))
