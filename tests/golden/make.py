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
from support import GOLDEN, TINY, graph, poster, posters, retaken, retaken_posters

from airglance import Camera, Index, Reception
from airglance.cli.messages import as_text
from airglance.core.kit import Kit
from airglance.schemes.glance import wire
from airglance.schemes.glance.quantiser import Quantiser
from airglance.study.learning import train

OTHERS = (
    "tree:depth=2,views=0,prune=entropy",
    "tree:depth=2,views=0,code=huffman",
    "bow:depth=2,views=0",
    "sparse:depth=2,views=1,groups=3",
    "sparse:depth=2,views=1,groups=3,dictionary=lasso",
    "thumbnail:views=0,embedding=class",
    "faiss:views=0",
    "features:views=0",
    "on-device:views=0,embedding=class",
)
LEARNED = {
    "digital": "rate_weight=0.01,dimensions=8,epochs=60",
    "jscc-ae": "symbols=4",
    "jscc-fc": "symbols=4",
}


def main(version):
    if not TINY["backbone"].exists():
        kernel = np.random.default_rng(0).normal(0, 0.1, (32, 3, 4, 4)).astype(np.float32)
        nodes = [make_node("Conv", ["x", "w"], ["c"], strides=[4, 4]), make_node("Relu", "c", "y")]
        TINY["backbone"].write_bytes(graph(nodes, {"w": kernel}, [1, 32, 16, 16]))
    folder = (GOLDEN / version).resolve()
    folder.mkdir()
    with tempfile.TemporaryDirectory() as work:
        index = Index.build(posters(Path(work), range(6)), folder / "site.index", **TINY)
    forget_paths(index)
    index.export_kit(folder / "site.kit")
    kit, packets = Kit.read((folder / "site.kit").read_bytes(), "the kit"), []
    for number, size in enumerate((10, 48, 95, 240)):
        message = Camera(index.kit()).encode(retaken(poster(number)), size)
        symbols, _ = wire.read(Reception.of(message).unscrambled(kit.key).by_offset())
        vector = Quantiser(kit.model).decode(symbols.stages).tolist()
        packets.append({"hex": message.hex(), "label": f"p{number}", "vector": vector})
        packets[-1] |= asdict(symbols)
        analog = Camera(index.kit()).encode_symbols(retaken(poster(number)), 6 << number)
        packets[-1]["symbols"] = as_text(analog)
    (folder / "messages.jsonl").write_text("".join(json.dumps(p) + "\n" for p in packets))
    others(folder)
    learned(folder)


def forget_paths(index):
    """No path of the machine that made them goes into the files."""
    index._store.run("UPDATE photos SET path = label || '.png'")
    index._store.set("job", "")
    index._store.run("VACUUM")


def others(folder):
    """One index with a kit of every other scheme, and a message under each."""
    with tempfile.TemporaryDirectory() as work:
        index = Index.build(posters(Path(work), range(4)), folder / "others.index", OTHERS[0])
    forget_paths(index)
    for spec in OTHERS[1:]:
        index.refit(spec, backbone=TINY["backbone"])
    with (folder / "others.jsonl").open("w") as file:
        for kit in index.info().kits:
            message = Camera(index.kit(kit.id)).encode(retaken(poster(2)), 200)
            scores = {m.label: m.score for m in index.search(message, kit=kit.id).matches}
            print(json.dumps({"kit": kit.id, "hex": message.hex(), "scores": scores}), file=file)


def learned(folder):
    """A model of each learned scheme, an index with a kit of each, and a message under each."""
    with tempfile.TemporaryDirectory() as work:
        photos, specs = retaken_posters(Path(work), range(5), 2), []
        for name, options in LEARNED.items():
            train(f"{name}:{options}", photos, folder / f"{name}.model", backbone=TINY["backbone"])
            specs.append(f"{name}:model={folder / name}.model")
        index = Index.build(
            posters(Path(work, "few"), range(3)), folder / "learned.index", specs[0]
        )
    for spec in specs[1:]:
        index.refit(spec)
    forget_paths(index)
    with (folder / "learned.jsonl").open("w") as file:
        for kit in index.info().kits:
            camera, photo = Camera(index.kit(kit.id)), retaken(poster(2))
            message = camera.encode(photo) if camera.sends_bytes else camera.encode_symbols(photo)
            scores = {m.label: m.score for m in index.search(message, kit=kit.id).matches}
            line = {"kit": kit.id, "message": as_text(message), "scores": scores}
            print(json.dumps(line), file=file)


if __name__ == "__main__":
    main(sys.argv[1])
