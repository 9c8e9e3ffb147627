"""The BFOS algorithm: the nested subtrees that best trade one tree functional for another."""

import heapq

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled
from airglance.schemes.words.vocabulary import NEVER

TREES = 32


@compiled
def slopes(parents: Array, costs: Array, rates: Array) -> Array:
    """Return the price of rate from which each node is best left without children.

    `costs` and `rates` are what a node adds to each functional as a leaf. Parents come before their
    children. A leaf's price is minus infinity's stand-in, -1.
    """
    count = len(parents)
    # What the branch below each node saves in cost, and adds in rate.
    saved, added = np.zeros(count), np.zeros(count)
    inner = np.zeros(count, np.bool_)
    for node in range(count - 1, 0, -1):
        parent = parents[node]
        if not inner[parent]:
            inner[parent], saved[parent], added[parent] = True, costs[parent], -rates[parent]
        saved[parent] += saved[node] - costs[node]
        added[parent] += added[node] + rates[node]

    def slope(node: int) -> float:
        return float(max(saved[node], 0.0) / added[node]) if added[node] > 1e-13 else 0.0

    prices, latest = np.full(count, -1.0), np.zeros(count)
    weakest = [(slope(node), node) for node in range(count) if inner[node]]
    for price, node in weakest:
        latest[node] = price
    heapq.heapify(weakest)
    while weakest:
        price, node = heapq.heappop(weakest)
        above, gone = node, price != latest[node] or prices[node] >= 0
        while above and not gone:
            above = parents[above]
            gone = prices[above] >= 0
        if gone:
            continue
        prices[node], above = price, node
        while above:
            above = parents[above]
            saved[above] -= saved[node]
            added[above] -= added[node]
            latest[above] = max(slope(above), price)
            heapq.heappush(weakest, (latest[above], above))
    for node in range(1, count):
        if inner[node] and prices[node] < 0:
            prices[node] = prices[parents[node]]
    return prices


def nested(prices: Array) -> Array:
    """Return each node's first tree among `TREES`, whose sizes rise by equal factors."""
    falling = np.sort(prices[prices >= 0])[::-1]
    sizes = np.geomspace(1, len(falling), TREES).round().astype(int)
    bounds = np.unique(falling[sizes - 1])[::-1]
    return np.where(prices < 0, NEVER, np.searchsorted(-bounds, -prices)).astype(np.uint8)
