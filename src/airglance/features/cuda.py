"""Graphs for onnxruntime's CUDA provider."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from airglance.features.assembly import Assembler


def widened(graph: bytes) -> bytes:
    """Put float products, of the same rounded weights, in the place of the int8 ones.

    CUDA has no kernel for `DynamicQuantizeMatMul`, so each would run on the CPU between two copies.
    """
    model = onnx.load_from_string(graph)
    constants, nodes = {tensor.name: tensor for tensor in model.graph.initializer}, []
    for node in model.graph.node:
        x, levels, step, zero, bias = [*node.input, *[""] * 5][:5]
        if node.op_type != "DynamicQuantizeMatMul" or zero or not {levels, step} <= set(constants):
            nodes.append(node)
            continue
        [y] = node.output
        weights = numpy_helper.to_array(constants[levels]) * numpy_helper.to_array(constants[step])
        model.graph.initializer.append(numpy_helper.from_array(weights, f"{y}.weights"))
        nodes.append(helper.make_node("MatMul", [x, f"{y}.weights"], [f"{y}.bare" if bias else y]))
        if bias:
            nodes.append(helper.make_node("Add", [f"{y}.bare", bias], [y]))
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def least_graph() -> bytes:
    """Return one convolution, with which to see whether a GPU can be used."""
    assembler = Assembler({})
    output = assembler.node("Conv", "pixels", np.ones((1, 3, 1, 1), np.float32))
    return bytes(assembler.finished("least", {output: (1, 1, "y", "x")}).SerializeToString())
