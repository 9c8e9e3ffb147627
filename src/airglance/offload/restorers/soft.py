"""Running `soft`: its convolutions in onnxruntime, and Bayes' rule between them in one loop.

The file's graph holds that rule too, as training/pictures/soft.py states it. There it takes as long
as the convolutions, since each of its steps passes over memory. A test holds the two together.
"""

import runpy
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.core.work import cores
from airglance.features.runtime import Graph
from airglance.offload.contract import PASSED, UNITS_A_NAT

# How many of the highest bits each round weighs exactly.
_BITS = (3, 4, 5)
_MOST_BITS = _BITS[-1]
_FLOOR, _HEADROOM = np.float32(-70), np.float32(40)
_WORTH = (2.0 ** np.arange(7, -1, -1) / 255).astype(np.float32)
_CHANCES = np.float32(1) / (1 + np.exp(np.arange(-128, 128, dtype=np.float32) / UNITS_A_NAT))
# The planes that are kept of each value, beside the odds of its highest bits.
_HEARD, _FAILED, _PRIOR, _LOG_SPREAD, _LOWS = range(_MOST_BITS, _MOST_BITS + 5)
_F = np.float32
# onnx's messages alone: importing its package takes longer than restoring twenty pictures.
_MESSAGES = runpy.run_path(str(distribution("onnx").locate_file("onnx/onnx_ml_pb2.py")))
_ModelProto = _MESSAGES["ModelProto"]
_PLANES = {"tensor_type": {"elem_type": _MESSAGES["TensorProto"].FLOAT, "shape": {"dim": [{}] * 4}}}


class Rounds:
    """Each round's network, cut out of a model's graph by the names of its layers."""

    def __init__(self, path: Path) -> None:
        model = _ModelProto.FromString(path.read_bytes())
        layers = {node.input[1]: node for node in model.graph.node if node.op_type == "Conv"}
        self._graphs, state = list[Graph](), list[str]()
        for number in range(len(_BITS)):
            look, guess = (layers[f"network.rounds.{number}.{n}.weight"] for n in ("look", "guess"))
            part = _between(model, [look.input[0], *state], [guess.output[0], guess.input[0]])
            self._graphs.append(Graph(part, cores(), str(path)))
            state = [guess.input[0]]

    def run(self, soft: Array) -> Array:
        """Turn soft values, 3 x height x width x 8, into planes from 0 to 1."""
        rows, width = 3 * soft.shape[1], soft.shape[2]
        kept = np.empty((rows, _LOWS + 2 * len(_BITS), width), np.float32)
        facts, state = np.empty((4, rows, width), np.float32), list[Array]()
        _hear(np.ascontiguousarray(soft, np.int8).reshape(rows, width, 8), kept, facts)
        for number, graph in enumerate(self._graphs):
            guess, *state = graph.run(facts.reshape(1, 12, -1, width), *state)
            _weigh(guess[0], number, kept, facts)
        return np.asarray(facts[0].reshape(soft.shape[:3]) / 4 + 0.5)


def _between(model: Any, inputs: list[str], outputs: list[str]) -> bytes:
    """Return the model that gives `outputs` from `inputs`."""
    part = _ModelProto(ir_version=model.ir_version, opset_import=model.opset_import)
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output).difference(inputs):
            nodes.append(node)
            needed.update(node.input)
    part.graph.node.extend(reversed(nodes))
    part.graph.initializer.extend(own for own in model.graph.initializer if own.name in needed)
    for names, values in ((inputs, part.graph.input), (outputs, part.graph.output)):
        for name in names:
            values.add(name=name, type=_PLANES)
    return bytes(part.SerializeToString())


@compiled
def _hear(soft: Array, kept: Array, facts: Array) -> None:
    """Sum the bits' means and variances, lowest first, and note them where each round stops."""
    width = soft.shape[1]
    for row in range(len(soft)):
        own, mean, variance = kept[row], np.zeros(width, _F), np.zeros(width, _F)
        for bit in range(7, -1, -1):
            for x in range(width):
                share = _WORTH[bit] * _CHANCES[np.uint8(soft[row, x, bit] + 128)]
                mean[x] += share
                variance[x] += share * (_WORTH[bit] - share)
            for x in range(width if bit < _MOST_BITS else 0):
                own[bit, x] = _F(soft[row, x, bit]) / _F(UNITS_A_NAT)
            for x in range(width if _BITS[0] <= bit <= _MOST_BITS else 0):
                low = _LOWS + 2 * (bit - _BITS[0])
                own[low, x], own[low + 1, x] = mean[x], variance[x]
        for x in range(width):
            heard, spread = mean[x] - _F(0.5), np.sqrt(variance[x] + _F(1e-6))
            own[_HEARD, x] = own[_PRIOR, x] = heard
            own[_FAILED, x] = facts[3, row, x] = abs(own[0, x]) < _F(PASSED / UNITS_A_NAT)
            own[_LOG_SPREAD, x] = -2.3
            facts[0, row, x], facts[1, row, x] = _F(4) * heard, _F(4) * spread
            facts[2, row, x] = _F(4) * heard * (_F(1) - _F(3.4) * spread)


@compiled
def _exp(power: np.float32) -> np.float32:
    """Within a part in 100,000, in a form that the compiler can run on eight values at once."""
    octaves = power * _F(1.442695) + _F(127)
    whole = np.floor(octaves)
    x = octaves - whole
    rest = _F(0.693004) + x * (_F(0.241443) + x * (_F(0.052011) + x * _F(0.013534)))
    return _F(np.int32(np.int32(whole) << 23).view(np.float32) * (_F(1.000003) + x * rest))


@compiled
def _weigh(guess: Array, number: int, kept: Array, facts: Array) -> None:
    """Join a round's guess, which is folded 2 x 2 into channels, with the odds."""
    bits, height, width = _BITS[number], len(kept) // 3, kept.shape[2]
    step = _WORTH[bits - 1]
    highest = step * _F(2**bits - 1) - _F(0.5)
    mean, precision, level = np.empty(width, _F), np.empty(width, _F), np.empty(width, _F)
    total, first, second = np.empty(width, _F), np.empty(width, _F), np.empty(width, _F)
    ones = np.zeros(_MOST_BITS, _F)
    for row in range(len(kept)):
        own, y, channel = kept[row], row % height // 2, row // height * 4 + row % 2 * 2
        prior, log_spread, failed = own[_PRIOR], own[_LOG_SPREAD], own[_FAILED]
        low, low_variance = own[_LOWS + 2 * number], own[_LOWS + 2 * number + 1]
        for x in range(width // 2):
            for side in range(2):
                prior[2 * x + side] += guess[channel + side, y, x] / _F(4)
                log_spread[2 * x + side] += guess[12 + channel + side, y, x]
        for x in range(width):
            log_spread[x] = min(max(log_spread[x], _F(-7)), _F(1))
            variance = _exp(_F(2) * log_spread[x]) + low_variance[x] + step * step / _F(64)
            precision[x] = _F(1) / variance
        for x in range(width):
            mean[x] = min(max(prior[x] - low[x], _F(-0.5)), highest)
        level[:], total[:], first[:], second[:] = _HEADROOM, 0, 0, 0
        for bit in range(bits):
            for x in range(width):
                level[x] += min(own[bit, x], _F(0))
        for value in range(2**bits):
            worth = step * _F(value) - _F(0.5)
            for bit in range(bits):
                ones[bit] = value >> bits - 1 - bit & 1
            for x in range(width):
                gap = worth - mean[x]
                power = level[x] - _F(0.5) * gap * gap * precision[x]
                for bit in range(_MOST_BITS):
                    power -= ones[bit] * own[bit, x]
                weight = _exp(max(power, _FLOOR))
                total[x] += weight
                first[x] += weight * gap
                second[x] += weight * gap * gap
        for x in range(width):
            gap = first[x] / total[x]
            doubt = max(second[x] / total[x] - gap * gap, _F(0)) + low_variance[x]
            second[x] = failed[x] * np.sqrt(doubt + _F(1e-5))
            first[x] = mean[x] + gap + low[x]
        for x in range(width):
            estimate = first[x] - (first[x] - prior[x]) * low_variance[x] * precision[x]
            first[x] = own[_HEARD, x] + failed[x] * (estimate - own[_HEARD, x])
        for x in range(width):
            facts[0, row, x], facts[1, row, x] = _F(4) * first[x], _F(8) * second[x]
            facts[2, row, x] = _F(8) * (first[x] - prior[x])
            facts[3, row, x] = (log_spread[x] + _F(3)) / _F(2)
