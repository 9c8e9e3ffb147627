import os
import subprocess
import sys

import numpy as np
import pytest
from onnx.helper import make_node
from support import graph, sample

from airglance.core.errors import FormatError, MissingError
from airglance.features import dinov2
from airglance.features.backbone import Backbone, read_backbone
from airglance.features.pooling import unit


@pytest.mark.parametrize(("int8", "least_cosine"), [(False, 0.99999), (True, 0.98)])
def test_the_assembled_graph_agrees_with_transformers(int8, least_cosine):
    torch = pytest.importorskip("torch", reason="needs the peers: make peers")
    transformers = pytest.importorskip("transformers", reason="needs the peers: make peers")
    model = transformers.AutoModel.from_pretrained(
        dinov2.WEIGHTS.repository, revision=dinov2.WEIGHTS.revision
    )
    backbone = Backbone(dinov2.assemble(dinov2.download(), int8=int8), threads=1)
    picture = backbone.squeezed(sample("astronaut.png"))
    pixels = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        theirs = model(
            torch.tensor(pixels).float().permute(2, 0, 1)[None], output_hidden_states=True
        )
    layers = [torch.nn.functional.layer_norm(theirs.hidden_states[n], [384]) for n in (3, 6, 9)]
    look = backbone.look(picture)
    for grid, tokens in zip(look.grids, [*layers, theirs.last_hidden_state], strict=True):
        cosines = (unit(grid.reshape(-1, 384)) * unit(tokens[0, 1:].numpy())).sum(axis=1)
        assert cosines.mean() > least_cosine
    assert unit(look.summary) @ unit(theirs.pooler_output[0].numpy()) > least_cosine


def test_a_folder_serves_as_the_download_does():
    assert read_backbone(dinov2.download().parent) == read_backbone(None)


def test_offline_the_message_says_how_to_supply_it(tmp_path):
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "airglance", "demo", "-o", tmp_path / "demo"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "model.safetensors" in line
    assert "AIRGLANCE_BACKBONE" in line
    assert not (tmp_path / "demo").exists()


def test_a_graph_that_gives_one_vector_is_a_grid_of_one():
    nodes = [make_node("GlobalAveragePool", "x", "p"), make_node("Flatten", "p", "y")]
    look = Backbone(graph(nodes, {}, [1, 3]), 1).look(np.full((64, 64, 3), 255, np.uint8))
    assert look.grids[0][0, 0] == pytest.approx([2.249, 2.429, 2.640], abs=1e-3)


def test_what_is_no_backbone_is_refused(tmp_path):
    with pytest.raises(MissingError, match=r"model\.safetensors"):
        read_backbone(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"junk")
    with pytest.raises(FormatError, match="DINOv2"):
        read_backbone(tmp_path)
    with pytest.raises(FormatError, match="not an ONNX model"):
        Backbone(b"junk", 1)
