"""The default detector: DETR's official weights, assembled into an ONNX graph without torch."""

from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file

from airglance.core.errors import FormatError
from airglance.core.files import Array
from airglance.features.assembly import Assembler

_TRUNK = "model.backbone.conv_encoder.model"
_BLOCKS, _LAYERS, _WIDTH, _HEADS = (3, 4, 6, 3), 6, 256, 8


def assemble(weights_file: Path) -> bytes:
    """Build the graph. It gives each query's logits, and its box's centre and size from 0 to 1."""
    try:
        return bytes(_Detr(load_file(weights_file)).model().SerializeToString())
    except Exception as error:
        raise FormatError(f"{weights_file} does not hold DETR's weights ({error!r})") from error


class _Detr(Assembler):
    def model(self) -> onnx.ModelProto:
        seen = self.node("Conv", self.trunk(), *self.pair("model.input_projection"))
        places, memory = self.places(seen), self.tokens(seen)
        for number in range(_LAYERS):
            layer, placed = f"model.encoder.layers.{number}", self.node("Add", memory, places)
            memory = self.attend(f"{layer}.self_attn", memory, placed, placed, memory)
            memory = self.perceptron(layer, memory)
        queries, keys = (
            self.weights["model.query_position_embeddings.weight"][None],
            self.node("Add", memory, places),
        )
        x = self.node("Identity", np.zeros_like(queries))
        for number in range(_LAYERS):
            layer, asked = f"model.decoder.layers.{number}", self.node("Add", x, queries)
            x = self.attend(f"{layer}.self_attn", x, asked, asked, x)
            x = self.attend(f"{layer}.encoder_attn", x, self.node("Add", x, queries), keys, memory)
            x = self.perceptron(layer, x)
        x = boxes = self.node("LayerNormalization", x, *self.pair("model.decoder.layernorm"))
        for number, then in enumerate(("Relu", "Relu", "Sigmoid")):
            boxes = self.node(then, self.linear(f"bbox_predictor.layers.{number}", boxes))
        logits = self.linear("class_labels_classifier", x)
        return self.finished("detr", {logits: (1, "queries", "classes"), boxes: (1, "queries", 4)})

    def trunk(self) -> str:
        x = self.node("Relu", self.conv("pixels", f"{_TRUNK}.conv1", f"{_TRUNK}.bn1", 2))
        x = self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, blocks in enumerate(_BLOCKS, 1):
            for block in range(blocks):
                at, stride, y = f"{_TRUNK}.layer{stage}.{block}", 1 + (stage > 1 and not block), x
                for n in (1, 2, 3):
                    y = self.conv(y, f"{at}.conv{n}", f"{at}.bn{n}", stride if n == 2 else 1)
                    y = self.node("Relu", y) if n < 3 else y
                if not block:
                    x = self.conv(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
                x = self.node("Relu", self.node("Add", y, x))
        return x

    def conv(self, x: str, layer: str, norm: str, stride: int) -> str:
        kernel, (gain, shift) = self.weights[f"{layer}.weight"], self.pair(norm)
        gain = gain / np.sqrt(self.weights[f"{norm}.running_var"] + 1e-5)
        bias = shift - gain * self.weights[f"{norm}.running_mean"]
        layout = {"strides": [stride] * 2, "pads": [kernel.shape[-1] // 2] * 4}
        return self.node("Conv", x, kernel * gain[:, None, None, None], bias, **layout)

    def places(self, seen: str) -> str:
        """Sines and cosines of each token's row and column, as shares of the whole."""
        plane = self.node("Mul", self.node("Slice", seen, [0], [1], [1]), _floats(0))
        ones, half, waves = self.node("Add", plane, _floats(1)), np.arange(_WIDTH // 2), []
        for axis in (2, 3):
            counts = self.node("CumSum", ones, np.array(axis))
            shares = self.node("Div", counts, self.node("ReduceMax", counts, [axis]))
            rates = 2 * np.pi / 10_000 ** (half // 2 * 2 / len(half))
            angles = self.node("Mul", shares, _floats(rates)[:, None, None])
            angles = self.node("Add", angles, _floats(half % 2 * np.pi / 2)[:, None, None])
            waves.append(self.node("Sin", angles))
        return self.tokens(self.node("Concat", *waves, axis=1))

    def tokens(self, x: str) -> str:
        return self.node("Transpose", self.node("Reshape", x, [1, _WIDTH, -1]), perm=[0, 2, 1])

    def attend(self, layer: str, x: str, *asks_keys_values: str) -> str:
        parts = (
            self.linear(f"{layer}.{n}_proj", own)
            for n, own in zip("qkv", asks_keys_values, strict=True)
        )
        heard = self.fused("MultiHeadAttention", *parts, num_heads=_HEADS)
        return self.added(x, self.linear(f"{layer}.out_proj", heard), f"{layer}_layer_norm")

    def perceptron(self, layer: str, x: str) -> str:
        y = self.linear(f"{layer}.fc2", self.node("Relu", self.linear(f"{layer}.fc1", x)))
        return self.added(x, y, f"{layer}.final_layer_norm")

    def added(self, x: str, y: str, norm: str) -> str:
        return self.node("LayerNormalization", self.node("Add", x, y), *self.pair(norm))

    def linear(self, layer: str, x: str) -> str:
        weight, bias = self.pair(layer)
        return self.node("Add", self.node("MatMul", x, weight.T), bias)


def _floats(values: float | Array) -> Array:
    return np.asarray(values, np.float32)
