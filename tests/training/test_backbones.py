from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import TINY, poster, posters, retaken, sample

from airglance import Camera, Index
from airglance.core.errors import FormatError, SettingsError
from airglance.features.backbone import Backbone, normalised
from airglance.features.frames import square
from airglance.schemes import registry
from airglance.schemes.learned.model import Model
from airglance.study.frozen import embed
from airglance.study.learning import train
from airglance.study.plan import Study
from airglance.study.report import compare
from airglance.study.trials import trials_of, ways_of
from airglance.training.networks import FeatureEncoder
from airglance.training.resnet import RESNET18, ResNet

STUDIES = sorted((Path(__file__).parents[2] / "examples" / "wireless-retrieval").iterdir())


@pytest.fixture(scope="module")
def trained(photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "posters.onnx"
    losses = train("backbone:shape=people,epochs=3", photos, path).losses["T1"]
    assert losses[-1] < losses[0]
    return path


def test_the_resnet_knows_imagenets_classes_by_the_published_weights():
    weights, trunk = load_file(RESNET18.imagenet.download("")), ResNet(RESNET18, (2, 2, 2)).eval()
    trunk.load_state_dict({name: value for name, value in weights.items() if name[:2] != "fc"})
    pictures = np.stack([square(sample(name), 224) for name in ("chelsea.png", "coffee.png")])
    features = trunk(torch.tensor(normalised(pictures)).permute(0, 3, 1, 2)).mean(dim=(2, 3))
    cat, cup = (features @ weights["fc.weight"].T + weights["fc.bias"]).argmax(dim=1).tolist()
    assert cat in range(281, 286)
    assert cup in (967, 968)


def test_the_papers_encoder_is_resnet_50():
    network = FeatureEncoder("paper")
    assert sum(value.numel() for value in network.parameters()) == 25_557_032 - 2049 * 1000
    assert network(torch.zeros(2, 3, 256, 128)).shape == (2, 2048)


def test_the_graph_is_the_network_and_names_no_path(trained):
    graph, network = trained.read_bytes(), FeatureEncoder("small").eval()
    backbone = Backbone(graph, threads=1)
    network.start_from_graph(graph)
    picture = backbone.squeezed(np.asarray(poster(1)))
    wanted = network(torch.tensor(normalised(picture[None])).permute(0, 3, 1, 2))[0].detach()
    assert picture.shape == (128, 64, 3)
    assert backbone.embed(picture) == pytest.approx(wanted.numpy(), abs=1e-3)
    assert b"networks.py" not in graph


@pytest.mark.parametrize(("scheme", "count"), [("glance", 2), ("glance", 7), ("features", 7)])
def test_a_trained_backbone_serves_new_items(trained, tmp_path, scheme, count):
    gallery = posters(tmp_path / "photos", range(20, 20 + count))
    index = Index.build(gallery, tmp_path / "i", scheme, backbone=trained)
    camera = Camera(index.kit())
    for number in range(20, 20 + count):
        message = camera.encode(retaken(poster(number), 4), 4000)
        assert index.search(message).matches[0].label == f"p{number}"


def test_frozen_features_give_what_the_photos_give(trained, photos, tmp_path):
    assert embed(photos, tmp_path / "f.npz", backbone=trained) == {"gallery": 12, "query": 6}
    plan = Study(dataset=photos, schemes="features", backbone=trained, false_matches=False)
    [of_photos] = compare(plan, tmp_path / "a").rows
    [of_features] = compare(plan.changed(dataset=tmp_path / "f.npz"), tmp_path / "b").rows
    assert of_features["map"] == pytest.approx(of_photos["map"], abs=1e-3)
    train("digital:rate_weight=0.01", tmp_path / "f.npz", tmp_path / "m")
    Index.build(photos, tmp_path / "i", f"digital:model={tmp_path}/m", backbone=trained)
    with pytest.raises(SettingsError, match="another backbone's features"):
        Index.build(
            photos, tmp_path / "j", f"digital:model={tmp_path}/m", backbone=TINY["backbone"]
        )


def test_end_to_end_training_moves_the_network_on_from_step_one(trained, photos, tmp_path):
    spec = "jscc-ae:network=small,preset=paper,epochs=2,symbols=8"
    losses = train(spec, photos, tmp_path / "m", backbone=trained).losses
    assert {stage: len(own) for stage, own in losses.items()} == {"T2": 10, "T3": 2}
    graphs = trained.read_bytes(), Model.read(tmp_path / "m").backbone
    before, after = (Backbone(graph, 1).embed(np.asarray(poster(1))) for graph in graphs)
    assert 0.5 < np.corrcoef(before, after)[0, 1] < 0.99999
    with pytest.raises(FormatError, match="not trained with network=small"):
        train(spec, photos, tmp_path / "n", backbone=TINY["backbone"])


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.name)
def test_the_papers_study_files_are_sound(path):
    study = Study.read(path)
    for spec in study.schemes:
        assert trials_of(spec, registry.scheme(spec, bytes)[1], study, ways_of(study))
    assert len(STUDIES) == 6
