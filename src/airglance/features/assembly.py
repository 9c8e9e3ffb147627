"""Writing an ONNX graph node by node, from published weights and without torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx

from airglance.core.files import Array, Arrays


class Assembler:
    """Each call adds a node, and returns the name of its value."""

    def __init__(self, weights: Arrays) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def finished(self, name: str, outputs: Mapping[str, Sequence[int | str]]) -> onnx.ModelProto:
        """Return the model, which takes one picture of any size as `pixels`."""
        value = onnx.helper.make_tensor_value_info
        graph = onnx.helper.make_graph(
            self.nodes,
            name,
            [value("pixels", onnx.TensorProto.FLOAT, [1, 3, "height", "width"])],
            [value(own, onnx.TensorProto.FLOAT, shape) for own, shape in outputs.items()],
            self.constants,
        )
        opsets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("com.microsoft", 1)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def pair(self, name: str) -> tuple[Array, Array]:
        """Return a layer's weight and bias."""
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def fused(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        """Add one of onnxruntime's own operators."""
        return self.node(kind, *inputs, domain="com.microsoft", **attributes)

    def node(self, kind: str, *inputs: str | Array | list[int], **attributes: Any) -> str:
        """Add an operator. Inputs that are not names become constants."""
        names = [x if isinstance(x, str) else self._constant(np.asarray(x)) for x in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, array: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name
