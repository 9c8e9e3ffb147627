"""No GPU runs here. A stand-in for onnxruntime's CUDA build shows what would be sent to one."""

import onnx
import onnxruntime
import pytest
from support import TINY, poster, posters, sample

import airglance
from airglance import Camera, Index
from airglance.core.errors import SettingsError
from airglance.features import runtime
from airglance.features.backbone import Backbone, read_backbone
from airglance.features.cuda import widened
from airglance.features.pooling import unit

CUDA = "CUDAExecutionProvider"


@pytest.fixture
def passes(monkeypatch):
    """Pretend to have two GPUs, and list the one that each pass ran on."""
    real, ran = onnxruntime.InferenceSession, []

    class Session(real):
        def __init__(self, graph, options, providers, **more):
            self.gpu = dict(providers[:-1]).get(CUDA, {}).get("device_id")
            if (self.gpu or 0) > 1:
                raise RuntimeError("invalid device ordinal")
            super().__init__(graph, options, providers[-1:], **more)

        def get_providers(self):
            return [CUDA] * (self.gpu is not None) + super().get_providers()

        def run(self, *given):
            ran.append(self.gpu)
            return super().run(*given)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    runtime._gpu_of.cache_clear()
    yield ran
    runtime._gpu_of.cache_clear()


@pytest.mark.parametrize(("device", "gpu"), [("auto", 0), ("cpu", None), ("cuda:1", 1)])
def test_the_gallery_runs_on_the_device_and_the_camera_never(index, passes, tmp_path, device, gpu):
    with airglance.device(device):
        index.add(posters(tmp_path / "more", [30]))
        assert set(passes) == {gpu}
        passes.clear()
        Camera(index.kit()).encode(poster(30), 50)
    assert set(passes) == {None}


def test_an_absent_device_is_refused_and_nothing_is_left(passes, tmp_path, monkeypatch):
    photos = posters(tmp_path / "photos", [1])
    with airglance.device("cuda:2"), pytest.raises(SettingsError, match=r"GPU 2 .*ordinal"):
        Index.build(photos, tmp_path / "site.index", **TINY)
    monkeypatch.setattr(onnxruntime, "get_available_providers", list)
    with airglance.device("cuda"), pytest.raises(SettingsError, match="onnxruntime-gpu"):
        Index.build(photos, tmp_path / "site.index", **TINY)
    with pytest.raises(SettingsError, match="valid ones: auto, cpu"):
        airglance.device("gpu")
    assert list(tmp_path.iterdir()) == [photos]


def test_the_graph_for_a_gpu_has_no_int8_product_and_sees_alike():
    graph = read_backbone(None)
    wide = widened(graph)
    kinds = [{n.op_type for n in onnx.load_from_string(g).graph.node} for g in (graph, wide)]
    assert kinds[0] - kinds[1] == {"DynamicQuantizeMatMul"}
    one, other = (unit(Backbone(g, 1).embed(sample("astronaut.png"))) for g in (graph, wide))
    assert one @ other > 0.99
