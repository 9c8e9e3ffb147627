"""No GPU runs here. Torch's `meta` device stands in, under CUDA's rule that devices do not mix."""

import pytest
import torch
from PIL import Image
from support import posters
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import airglance
from airglance.core.errors import SettingsError
from airglance.study.learning import train
from airglance.study.offloading import learning
from airglance.training import digital, examples, loop
from airglance.training.networks import FeatureEncoder
from airglance.training.pictures import restorer, segmenter
from airglance.training.pictures.mobilenet import Segmenter

RESTORER = "width=4,batch=1,crop_px=16,transmissions=1"
USERS = loop, examples, digital, learning, restorer, segmenter


class OneDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        tensors = [x for x in tree_leaves((arguments, keywords)) if torch.is_tensor(x) and x.ndim]
        if operator not in (torch.ops.aten.index.Tensor, torch.ops.aten.copy_.default):
            assert len({x.device for x in tensors}) <= 1, f"{operator} mixes devices"
        return operator(*arguments, **keywords or {})


class SteppedError(Exception):
    pass


@pytest.mark.parametrize(
    "spec",
    [
        "backbone",
        "digital:rate_weight=0.1",
        "jscc-ae:channel=fading",
        "jscc-fc:network=small",
        "segmenter:crop_px=32",
        *(
            f"restorer:network={n},{RESTORER}"
            for n in ("soft", "denoisenet", "mimo-unet", "nr-net-v3")
        ),
    ],
)
def test_no_tensor_of_a_step_is_left_on_the_cpu(spec, people, photos, tmp_path, monkeypatch):
    def one_step(trainer, stages, examples):
        torch.nn.ModuleList(part for stage in stages for part in stage.parts).to("meta")
        with OneDevice():
            raise SteppedError({stage.loss(torch.arange(2), 0.5).device.type for stage in stages})

    for module in USERS:
        monkeypatch.setattr(module, "device", lambda: torch.device("meta"))
    for network in (FeatureEncoder, Segmenter):
        monkeypatch.setattr(network, "start_from_imagenet", lambda *_: None)
    monkeypatch.setattr(loop.Trainer, "run", one_step)
    data = people if spec.startswith(("digital", "jscc-ae")) else photos
    if spec.startswith("segmenter"):
        data = posters(tmp_path / "images", [0, 1]).parent
        (data / "masks").mkdir()
        for number in (0, 1):
            Image.new("L", (256, 256), number).save(data / f"masks/p{number}.png")
    link = "pipe" if spec.startswith("restorer") else None
    with pytest.raises(SteppedError, match=r"^\{'meta'\}$"):
        train(spec, data, tmp_path / "out", link=link)


def test_the_chosen_device_is_used_and_an_absent_one_refused(people, tmp_path, monkeypatch):
    for spec in ("digital", "restorer"):
        with airglance.device("cuda:99"), pytest.raises(SettingsError, match="train on cuda:99"):
            train(spec, people, tmp_path / "out")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name, used in {
        "auto": "cuda:0",
        "cpu": "cpu",
        "cuda": "cuda:0",
        "CUDA:1": "cuda:1",
    }.items():
        with airglance.device(name):
            assert str(loop.device()) == used
