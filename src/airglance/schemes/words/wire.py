"""The bytes of a `tree` message, version 1. docs/formats.md describes them."""

import heapq
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from math import lgamma, log, log2
from typing import Any

import numpy as np

from airglance.core.coding import ArithmeticDecoder, ArithmeticEncoder, Table
from airglance.core.errors import FormatError, MessageError
from airglance.core.files import Array, Arrays
from airglance.schemes.words.vocabulary import MOST_FEATURES, Vocabulary

VERSION = 1
CODES = ("histogram", "huffman", "fixed")

# Smaller numbers of features are likelier, so that a short message has a short header.
_COUNTS = list(accumulate((4096 // (count + 4) for count in range(MOST_FEATURES + 1)), initial=0))
_OCTAVE = 1 << 24
_TOP = _OCTAVE << 41
# log2(e), in those steps.
_DECAY = 24_204_406


class Wire:
    """A message names a nested tree, and then one of its leaves for each feature."""

    def __init__(self, model: Arrays, vocabulary: Vocabulary) -> None:
        if int(model["version"]) != VERSION:
            raise FormatError(f"tree version {model['version']} needs a newer Airglance")
        self._vocabulary, self._code = vocabulary, str(model["code"])
        self._trees = range(vocabulary.trees + 1)
        self._masses = lru_cache(None)(self._find_masses)
        self._prefix_code = lru_cache(None)(self._find_prefix_code)

    def write(self, tree: int, leaves: Array) -> bytes:
        """`leaves` are places among the tree's."""
        encoder = ArithmeticEncoder()
        encoder.put(tree, self._trees)
        encoder.put(len(leaves), _COUNTS)
        if self._code != "histogram":
            table, symbols, _ = self._prefix_code(tree)
            for symbol in symbols[leaves].tolist():
                encoder.put(symbol, table)
            return encoder.finish()
        masses, first, left = self._masses(tree), 0, len(leaves)
        for leaf, count in np.transpose(np.unique(leaves, return_counts=True)).tolist():
            encoder.put(leaf, _runs(masses, first, left), first)
            encoder.put(count - 1, _repeats(masses, leaf, left))
            first, left = leaf + 1, left - count
        return encoder.finish()

    def read(self, message: bytes) -> tuple[int, Array]:
        """Return what `write` was given, though perhaps in another order."""
        decoder = ArithmeticDecoder(message)

        def get(table: Table, first: int = 0) -> int:
            if first >= len(table) - 1 or (symbol := decoder.get(table, first)) is None:
                raise MessageError("the message is cut, or was made with another kit")
            return symbol

        tree, count = get(self._trees), get(_COUNTS)
        if self._code != "histogram":
            table, _, meanings = self._prefix_code(tree)
            return tree, meanings[[get(table) for _ in range(count)]]
        masses, first = self._masses(tree), 0
        leaves: list[int] = []
        while left := count - len(leaves):
            leaf = get(_runs(masses, first, left), first)
            leaves += [leaf] * (1 + get(_repeats(masses, leaf, left)))
            first = leaf + 1
        return tree, np.array(leaves, int)

    def guess_bytes(self, tree: int, leaves: Array) -> float:
        """Return about how long `write` would be, without coding."""
        if self._code == "fixed":
            return 2 + len(leaves) * (len(self._vocabulary.leaves(tree)) - 1).bit_length() / 8
        bits = self._information(tree, leaves)
        if self._code == "histogram":
            repeats = np.unique(leaves, return_counts=True)[1]
            orders = lgamma(len(leaves) + 1) - sum(lgamma(n + 1) for n in repeats[repeats > 1])
            bits -= orders / log(2)
        return 2 + bits / 8

    def stirling_bytes(self, tree: int, leaves: Array) -> float:
        """Return the paper's bound: the features' information, less that of their order (eq. 4)."""
        count = max(len(leaves), 1)
        order = count * (log2(count) - 1 / log(2)) + log2(count) / 2
        return (self._information(tree, leaves) - order) / 8

    def _information(self, tree: int, leaves: Array) -> float:
        visits = self._vocabulary.visits[self._vocabulary.leaves(tree)[leaves]]
        return float(np.log2(self._masses(tree)[-1] / (visits + 1)).sum())

    def _find_masses(self, tree: int) -> list[int]:
        visits = self._vocabulary.visits[self._vocabulary.leaves(tree)]
        return list(accumulate((visits + 1).tolist(), initial=0))

    def _find_prefix_code(self, tree: int) -> tuple[Table, Array, Array]:
        """Return the table, each leaf's symbol, and each symbol's leaf.

        With counts that are powers of two, shortest first, arithmetic coding is a prefix code.
        """
        weights = np.diff(self._masses(tree)).tolist()
        if self._code == "fixed":
            slots = np.arange(1 << (len(weights) - 1).bit_length())
            return range(len(slots) + 1), slots, slots % len(weights)
        lengths = huffman_lengths(weights)
        order = np.argsort(lengths, kind="stable")
        table = list(accumulate((1 << lengths.max() - lengths[order]).tolist(), initial=0))
        return table, np.argsort(order), order


def huffman_lengths(weights: list[int]) -> Array:
    """Return the length of each symbol's Huffman codeword."""
    heap = sorted((weight, symbol) for symbol, weight in enumerate(weights))
    parents = [0] * (2 * len(weights) - 1)
    for node in range(len(weights), len(parents)):
        (one, left), (other, right) = heapq.heappop(heap), heapq.heappop(heap)
        parents[left] = parents[right] = node
        heapq.heappush(heap, (one + other, node))
    depths = [0] * len(parents)
    for node in reversed(range(len(parents) - 1)):
        depths[node] = depths[parents[node]] + 1
    return np.array(depths[: len(weights)])


class _Falling(Sequence[int]):
    """The table of an exponential distribution along `places`, in integers and made on demand.

    Its tail halves for every `_OCTAVE` of `rate` times the way from place `first`.
    """

    def __init__(self, places: Sequence[int], first: int, rate: int) -> None:
        self._places, self._origin, self._rate = places, places[first], rate

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, symbol: Any) -> Any:
        place = self._places[symbol]
        octaves, rest = divmod((place - self._origin) * self._rate, _OCTAVE)
        return _TOP - ((2 * _OCTAVE - rest) << 40 >> octaves) + place


def _runs(masses: list[int], first: int, left: int) -> Table:
    """Return the table of where a run of zeros ends: the features left fall on the mass left."""
    return _Falling(masses, first, _DECAY * left // max(masses[-1] - masses[first], 1) + 1)


def _repeats(masses: list[int], leaf: int, left: int) -> Table:
    """Return the table of a count less one: geometric, about what the leaf's mass would draw."""
    mass, rest = masses[leaf + 1] - masses[leaf], masses[-1] - masses[leaf]
    # The odds against one more, in 256ths. Features come in bursts, so they are 12 to 1 at most.
    against = 256 * 12 * rest // (rest + 9 * left * mass)
    whole = (256 + against).bit_length() - 9
    rate = (whole - 1) * _OCTAVE + ((256 + against) * _OCTAVE >> whole + 8)
    return _Falling(range(left + 1), 0, rate)
