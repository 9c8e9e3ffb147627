import io

import numpy as np
import pytest

from airglance.core.errors import ExistsError, StorageError
from airglance.core.files import pack, unpack, unpack_small, written_whole


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "site.kit"
    path.write_text("old")
    with pytest.raises(StorageError, match="No space"), written_whole(path, overwrite=True) as new:
        new.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "there").touch()
    with pytest.raises(ExistsError), written_whole(tmp_path / "there", overwrite=False):
        pass


def test_packing_depends_on_the_arrays_alone():
    arrays = {"b": np.arange(3), "a": np.array("text")}
    assert pack(arrays) == pack(dict(reversed(arrays.items())))
    assert np.load(io.BytesIO(pack(arrays)))["b"].tolist() == [0, 1, 2]


def test_a_pickle_is_never_loaded():
    file = io.BytesIO()
    np.savez(file, trap=np.array([{}], object))
    with pytest.raises(ValueError, match="pickle"):
        unpack(file.getvalue())


def test_the_fast_reader_agrees_with_numpys():
    grid = np.arange(12, dtype=np.float16).reshape(3, 4)
    data = pack({"a": grid, "b": grid.T, "none": np.zeros((0, 4), "u2"), "é": np.array("text")})
    fast, slow = unpack_small(data), unpack(data)
    assert list(fast) == list(slow)
    assert all(fast[n].dtype == slow[n].dtype and np.array_equal(fast[n], slow[n]) for n in slow)
