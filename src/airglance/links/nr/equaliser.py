"""The linear MMSE equaliser."""

import numpy as np

from airglance.core.files import Array
from airglance.core.jit import compiled

# Keeps a layer that the channel has wiped out from dividing by zero.
_LEAST_GAIN = np.float32(1e-7)


@compiled
def equalise(heard: Array, response: Array, noise: Array, places: Array) -> tuple[Array, Array]:
    """Return the unbiased symbols at `places` of the grid, and each one's error variance.

    `noise` is each OFDM symbol's noise variance. The layers come out interleaved, as they went in.
    """
    antennas, layers, rows, width = response.shape
    symbols = np.empty((layers, rows * width), np.complex64)
    variances = np.empty((layers, rows * width), np.float32)
    # H*H + noise, with H*y as its last column, for a whole row of subcarriers at once.
    system = np.empty((layers, layers + 1, width), np.complex64)
    factors = np.empty(width, np.complex64)
    for row in range(rows):
        for i in range(layers):
            for j in range(layers + 1):
                total = system[i, j]
                total[:] = noise[row] if i == j else 0
                for antenna in range(antennas):
                    left = response[antenna, i, row]
                    right = response[antenna, j, row] if j < layers else heard[antenna, row]
                    for n in range(width):
                        total[n] += left[n].conjugate() * right[n]
        _invert(system, factors)
        for i in range(layers):
            inverse, solved = system[i, i], system[i, layers]
            to, spread = symbols[i, row * width :], variances[i, row * width :]
            for n in range(width):
                error = noise[row] * abs(inverse[n].real)
                scale = np.float32(1) / max(np.float32(1) - error, _LEAST_GAIN)
                to[n], spread[n] = solved[n] * scale, error * scale
    return _collect(symbols, places), _collect(variances, places)


@compiled
def _invert(system: Array, factors: Array) -> None:
    """Gauss-Jordan in place: the matrix becomes its inverse, and the last column the solution."""
    layers, columns, width = system.shape
    for pivot in range(layers):
        head = system[pivot, pivot]
        for n in range(width):
            factors[n], head[n] = np.float32(1) / head[n].real, np.float32(1)
        for j in range(columns):
            entry = system[pivot, j]
            for n in range(width):
                entry[n] *= factors[n]
        for i in range(layers):
            if i != pivot:
                head = system[i, pivot]
                for n in range(width):
                    factors[n], head[n] = head[n], np.float32(0)
                for j in range(columns):
                    entry, above = system[i, j], system[pivot, j]
                    for n in range(width):
                        entry[n] -= factors[n] * above[n]


@compiled
def _collect(grid: Array, places: Array) -> Array:
    values = np.empty(len(grid) * len(places), grid.dtype)
    for layer in range(len(grid)):
        row, own = grid[layer], values[layer :: len(grid)]
        for n in range(len(places)):
            own[n] = row[places[n]]
    return values
