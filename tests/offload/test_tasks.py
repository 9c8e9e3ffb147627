import json
import re

import numpy as np
import onnx
import pytest
from support import graph, sample

from airglance import AirglanceError
from airglance.features.backbone import normalised
from airglance.offload.registry import open_task
from airglance.offload.tasks.detect import DETR

CAT = sample("chelsea.png")


def constant(path, values, **notes):
    """Write a model that takes 64 x 64 pixels, and always gives `values`."""
    node = onnx.helper.make_node("Identity", ["values"], ["y"])
    model = onnx.load_from_string(graph([node], {"values": values}, values.shape))
    onnx.helper.set_model_props(model, notes)
    onnx.save(model, path)
    return path


def test_the_shipped_segmenter_finds_a_person():
    found = open_task("segment").find(sample("astronaut.png"))
    assert found.mask.shape == (512, 512) and found.labels[0] == "person"
    assert found.classes[found.mask[120, 220]] == "person" and not found.mask[20, 480]


def test_detr_finds_the_cat_and_equals_transformers():
    task = open_task("detect:side_px=160")
    best = task.find(CAT).boxes[0]
    assert best.label == "cat" and best.right - best.left > 300

    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    from safetensors.torch import load_file

    renames = {
        r"conv_encoder\.model\.(conv1|bn1)": r"model.embedder.embedder.\1",
        r"conv_encoder\.model\.layer(\d)": lambda m: f"model.encoder.stages.{int(m[1]) - 1}.layers",
        r"(layers\.\d)\.(conv|bn)(\d)": lambda m: f"{m[1]}.layer.{int(m[3]) - 1}.{m[2]}1",
        r"downsample\.(\d)": lambda m: f"shortcut.{('conv1', 'bn1')[int(m[1])]}",
        r"\.conv1": ".convolution",
        r"\.bn1": ".normalization",
        "out_proj": "o_proj",
        r"\.fc": ".mlp.fc",
    }
    weights = load_file(DETR.download(""))
    for old, new in renames.items():
        weights = {re.sub(old, new, name): value for name, value in weights.items()}
    trunk = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=trunk, num_labels=91)
    with torch.device("meta"):
        peer = transformers.DetrForObjectDetection(config).eval()
    assert not peer.load_state_dict(weights, strict=False, assign=True).missing_keys
    pixels = normalised(CAT[::2, ::3]).transpose(2, 0, 1)[None]
    with torch.no_grad():
        theirs = peer(torch.tensor(pixels))
    logits, boxes = task._runner.run(pixels)
    assert np.allclose(logits, theirs.logits, atol=0.01)
    assert np.allclose(boxes, theirs.pred_boxes, atol=0.001)


def test_a_yolov5_export_is_unboxed_and_its_twins_are_dropped(tmp_path):
    rows = np.zeros((1, 20, 7), np.float32)
    # A 200 x 100 picture lies in rows 16 to 48 of the 64, at 0.32 of its size.
    rows[0, 0] = 32, 32, 32, 16, 0.9, 0.1, 0.8
    rows[0, 1] = 33, 32, 32, 16, 0.8, 0.1, 0.8
    rows[0, 2] = 33, 32, 32, 16, 0.5, 0.6, 0.1
    path = constant(tmp_path / "yolo.onnx", rows, names=str({0: "ant", 1: "bee"}))
    boxes = open_task(f"detect:model={path}").find(CAT[:100, :200]).boxes
    assert [box.label for box in boxes] == ["bee", "ant"]
    assert boxes[0][1:6] == pytest.approx((0.72, 50, 25, 150, 75))


def test_an_onnx_segmenter_takes_the_users_names(tmp_path):
    scores = np.zeros((1, 2, 2, 2), np.float32)
    scores[0, 1] = [[1, -1], [1, -1]]
    (tmp_path / "names.txt").write_bytes("\ufeffsoil\r\nwéed\r\n\r\n".encode())
    spec = f"segment:model={constant(tmp_path / 's.onnx', scores)},classes={tmp_path}/names.txt"
    found = open_task(spec).find(CAT[:50, :80])
    assert found.labels == ["wéed"] and found.mask[:, :40].all() and not found.mask[:, 40:].any()


@pytest.mark.parametrize("task", ["segment", "detect"])
def test_a_model_of_another_layout_is_refused(task, tmp_path):
    path = constant(tmp_path / "v8.onnx", np.zeros((1, 84, 8400), np.float32))
    with pytest.raises(AirglanceError, match=r"gives \(1, 84, 8400\)"):
        open_task(f"{task}:model={path}").find(CAT)


def test_hugging_face_models_run_from_a_folder(tmp_path):
    pytest.importorskip("torch")
    made = pytest.importorskip("transformers")
    names = {"id2label": {0: "soil", 1: "weed"}}
    tiny = {
        "hidden_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "intermediate_size": 16,
    }
    models = {
        "Yolos": made.YolosForObjectDetection(made.YolosConfig(**tiny, **names)),
        "MobileNetV2": made.MobileNetV2ForSemanticSegmentation(
            made.MobileNetV2Config(depth_multiplier=0.25, **names)
        ),
    }
    for kind, model in models.items():
        model.save_pretrained(tmp_path / kind)
        size = {"shortest_edge": 64} | ({"longest_edge": 96} if kind == "Yolos" else {})
        processor = {"image_processor_type": f"{kind}ImageProcessor", "size": size}
        (tmp_path / kind / "preprocessor_config.json").write_text(json.dumps(processor))
    boxes = open_task(f"detect:model={tmp_path}/Yolos").find(CAT).boxes
    assert {box.label for box in boxes} <= {"soil", "weed"} and len(boxes) == 100
    assert np.mean([box.left + box.right for box in boxes]) == pytest.approx(451, 0.2)
    assert open_task(f"segment:model={tmp_path}/MobileNetV2").find(CAT).mask.shape == (300, 451)
    with pytest.raises(AirglanceError, match=r"cannot load .* for SemanticSegmentation"):
        open_task(f"segment:model={tmp_path}/Yolos")
