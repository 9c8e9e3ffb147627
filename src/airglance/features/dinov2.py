"""The default backbone: DINOv2's official weights, assembled into an ONNX graph without torch."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load

from airglance.core.errors import FormatError
from airglance.core.files import Array, Arrays
from airglance.core.hub import Weights
from airglance.features.assembly import Assembler

WEIGHTS = Weights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
)

_HEAD_WIDTH = 64
_TAPS = 4
# Without VNNI, x86 adds pairs of uint8 x int8 products in 16 bits; 7-bit weights cannot overflow.
_WEIGHT_LIMIT = 63


def download() -> Path:
    """Return the official weights' file, from the Hugging Face cache once it is there."""
    return WEIGHTS.download("set AIRGLANCE_BACKBONE to that folder")


def assemble(weights_file: Path, *, int8: bool = True) -> bytes:
    """Build the graph. Its outputs are the tokens after each quarter of the layers.

    The model's `weights` property holds the checksum of the file that it came from.
    """
    data = weights_file.read_bytes()
    try:
        model = _Assembler(load(data), int8).model()
    except Exception as error:
        raise FormatError(f"{weights_file} does not hold DINOv2 weights ({error!r})") from error
    onnx.helper.set_model_props(model, {"weights": hashlib.sha256(data).hexdigest()})
    return bytes(model.SerializeToString())


class _Assembler(Assembler):
    """Writes the transformer node by node, for one picture of any size."""

    def __init__(self, weights: Arrays, int8: bool) -> None:
        super().__init__(weights)
        self.int8 = int8
        self.width = weights["embeddings.cls_token"].shape[-1]

    def model(self) -> onnx.ModelProto:
        depth = sum(name.endswith("norm1.weight") for name in self.weights)
        tapped = {depth * quarter // _TAPS for quarter in range(1, _TAPS + 1)}
        x, outputs = self.embed(), []
        for layer in range(depth):
            x = self.node("Add", x, self.attention(x, f"encoder.layer.{layer}"))
            x = self.node("Add", x, self.perceptron(x, f"encoder.layer.{layer}"))
            if layer + 1 == depth:
                outputs.append(self.norm(x, *self.pair("layernorm")))
            elif layer + 1 in tapped:
                outputs.append(self.norm(x, np.ones(self.width, np.float32)))
        return self.finished("dinov2", dict.fromkeys(outputs, (1, "tokens", self.width)))

    def embed(self) -> str:
        kernel, bias = self.pair("embeddings.patch_embeddings.projection")
        patches = self.node("Conv", "pixels", kernel, bias, strides=kernel.shape[2:])
        positions = self.weights["embeddings.position_embeddings"][0]
        side = round((len(positions) - 1) ** 0.5)
        # Bicubic resizing of the positions, as two matrix products: far faster than Resize on them.
        rows, columns = (self.resizer(side, patches, axis) for axis in (2, 3))
        grid = self.node("MatMul", rows, positions[1:].reshape(side, -1))
        grid = self.node("MatMul", columns, self.node("Reshape", grid, [-1, side, self.width]))
        x = self.node("Add", self.node("Transpose", patches, perm=[0, 2, 3, 1]), grid)
        x = self.node("Reshape", x, [1, -1, self.width])
        return self.node("Concat", self.weights["embeddings.cls_token"] + positions[0], x, axis=1)

    def resizer(self, side: int, patches: str, axis: int) -> str:
        length = self.node("Shape", patches, start=axis, end=axis + 1)
        size = self.node("Concat", length, [side], axis=0)
        return self.node("Resize", np.eye(side, dtype=np.float32), "", "", size, mode="cubic")

    def attention(self, x: str, layer: str) -> str:
        parts = [self.pair(f"{layer}.attention.attention.{p}") for p in ("query", "key", "value")]
        weight, bias = (np.concatenate(part) for part in zip(*parts, strict=True))
        heads = self.width // _HEAD_WIDTH
        x = self.normed_linear(x, f"{layer}.norm1", weight, bias)
        x = self.node("Reshape", x, [-1, 3 * heads, _HEAD_WIDTH])
        x = self.node("Transpose", x, perm=[1, 0, 2])
        query, key, value = (
            self.node("Slice", x, [i * heads], [(i + 1) * heads]) for i in range(3)
        )
        x = self.fused("FusedMatMul", query, key, transB=1, alpha=_HEAD_WIDTH**-0.5)
        x = self.node("MatMul", self.node("Softmax", x), value)
        x = self.node("Reshape", self.node("Transpose", x, perm=[1, 0, 2]), [1, -1, self.width])
        return self.scaled_linear(x, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")

    def perceptron(self, x: str, layer: str) -> str:
        x = self.normed_linear(x, f"{layer}.norm2", *self.pair(f"{layer}.mlp.fc1"))
        x = self.fused("FastGelu" if self.int8 else "Gelu", x)
        return self.scaled_linear(x, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")

    def normed_linear(self, x: str, norm: str, weight: Array, bias: Array) -> str:
        """Fold the norm's gain in, then share each channel's range between weights and input."""
        gain, shift = self.pair(norm)
        balance = np.sqrt(np.abs(weight * gain).max(axis=0) + 1e-6)
        bias = bias + (weight * shift).sum(axis=1)
        return self.linear(self.norm(x, balance), weight * gain / balance, bias)

    def scaled_linear(self, x: str, linear: str, scale: str) -> str:
        weight, bias = self.pair(linear)
        gain = self.weights[f"{scale}.lambda1"]
        return self.linear(x, weight * gain[:, None], bias * gain)

    def linear(self, x: str, weight: Array, bias: Array) -> str:
        if not self.int8:
            return self.node("Add", self.node("MatMul", x, weight.T), bias)
        step = np.abs(weight).max(axis=1) / _WEIGHT_LIMIT + 1e-12
        levels = np.round(weight.T / step).astype(np.int8)
        return self.fused("DynamicQuantizeMatMul", x, levels, step, "", bias)

    def norm(self, x: str, *gain_and_shift: Array) -> str:
        return self.node("LayerNormalization", x, *gain_and_shift, epsilon=1e-6)
