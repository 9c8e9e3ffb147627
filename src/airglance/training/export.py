"""From torch to ONNX."""

import io
import logging
import warnings
from collections.abc import Mapping

import numpy as np
import onnx
import torch
from torch import Tensor, nn

_FEWEST_TO_HALVE = 256


def graph_of(network: nn.Module, example: Tensor) -> onnx.ModelProto:
    """Export for inputs of the example's shape, with the weights under their own names."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(network.cpu().eval(), (example,), optimize=False, verbose=False)
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # These notes hold stack traces, with the paths of the machine that trained it.
    for part in (model.graph, *model.graph.node, *model.graph.value_info):
        del part.metadata_props[:]
    return model


def graph_for_any_size(network: nn.Module, example: Tensor) -> onnx.ModelProto:
    """Export with axes 2 and 3 of the input left open.

    This traces: reasoning about the sizes, as `graph_of` would, takes minutes on NR-Net.
    """
    file, sides = io.BytesIO(), {2: "height", 3: "width"}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.cpu().eval(),
            (example,),
            file,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": sides, "output": {2: "rows", 3: "columns"}},
            opset_version=20,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def file_of(model: onnx.ModelProto, notes: Mapping[str, str]) -> bytes:
    """Return the model's file, with these properties."""
    onnx.helper.set_model_props(model, dict(notes))
    return bytes(model.SerializeToString())


def halved(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store the weights in 16 bits. They are widened once, when the graph is loaded."""
    for tensor in model.graph.initializer:
        if tensor.data_type == tensor.FLOAT and np.prod(tensor.dims) >= _FEWEST_TO_HALVE:
            name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), f"{name}.16"))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=tensor.FLOAT)
            model.graph.node.insert(0, cast)
    del model.graph.value_info[:]
    return model
