"""Write the golden files of a new format version: PYTHONPATH=tests python tests/golden/make.py v2

Those of a released version never change.
"""

import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
from onnx.helper import make_node
from support import GOLDEN, TINY, graph, poster, posters, retaken

from airglance import Camera, Index, Reception
from airglance.core.kit import Kit
from airglance.schemes.glance import wire
from airglance.schemes.glance.quantiser import Quantiser


def main(version):
    if not TINY["backbone"].exists():
        kernel = np.random.default_rng(0).normal(0, 0.1, (32, 3, 4, 4)).astype(np.float32)
        nodes = [make_node("Conv", ["x", "w"], ["c"], strides=[4, 4]), make_node("Relu", "c", "y")]
        TINY["backbone"].write_bytes(graph(nodes, {"w": kernel}, [1, 32, 16, 16]))
    folder = (GOLDEN / version).resolve()
    folder.mkdir()
    with tempfile.TemporaryDirectory() as work:
        index = Index.build(posters(Path(work), range(6)), folder / "site.index", **TINY)
    # No path of the machine that made them goes into the files.
    index._store.run("UPDATE photos SET path = label || '.png'")
    index.export_kit(folder / "site.kit")
    kit, packets = Kit.read((folder / "site.kit").read_bytes(), "the kit"), []
    for number, size in enumerate((10, 48, 95, 240)):
        message = Camera(index.kit()).encode(retaken(poster(number)), size)
        symbols, _ = wire.read(Reception.of(message).unscrambled(kit.key).by_offset())
        vector = Quantiser(kit.model).decode(symbols.stages).tolist()
        packets.append({"hex": message.hex(), "label": f"p{number}", "vector": vector})
        packets[-1] |= asdict(symbols)
    (folder / "messages.jsonl").write_text("".join(json.dumps(p) + "\n" for p in packets))


if __name__ == "__main__":
    main(sys.argv[1])
