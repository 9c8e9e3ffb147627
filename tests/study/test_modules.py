import json
import subprocess
import sys

import pytest
from support import identities

MODULE = """
from airglance.schemes.baselines.codes import VectorCode
from airglance.schemes.baselines.vectors import VectorScheme
import beside, numpy as np

class Code(VectorCode):
    def write(self, vector, max_bytes):
        return np.packbits(self.project(vector, max_bytes) > 0).tobytes()

    def read(self, message):
        return 2.0 * np.unpackbits(np.frombuffer(message, np.uint8)) - 1

    def project(self, vectors, size):
        return vectors[..., beside.USED]

class Mine(VectorScheme):
    code = Code

    def train(self, vectors, rng):
        return {"none": np.zeros(1)}

Mine.register("mine")
"""


@pytest.fixture
def compare(tmp_path):
    identities(tmp_path / "people.npz", people=12)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/mine.py").write_text(MODULE)

    def run(used):
        (tmp_path / "code/beside.py").write_text(f"USED = {used}")
        words = "compare people.npz --module code/mine.py --scheme mine --bytes 5 --json"
        command = [sys.executable, "-m", "airglance", *words.split(), "--no-false-matches"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_an_edit_to_a_file_that_a_module_imports_is_noticed(compare):
    few, many = (json.loads(compare(used).stdout) for used in (slice(8), slice(8, 48)))
    assert (few["mean_bytes"], many["mean_bytes"]) == (1, 5)
    assert "Code.read gives the shape (8,)" in compare(slice(5)).stderr
