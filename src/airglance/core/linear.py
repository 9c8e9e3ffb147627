"""Matrix products that stay on the calling thread."""

import numpy as np

from airglance.core.files import Array

# OpenBLAS keeps a product of up to this many multiplications to one thread.
_QUIET = 1 << 18
_TILE_ROWS = 32


def product(left: Array, right: Array) -> Array:
    """Return `left @ right`, worked out in small tiles.

    A large product wakes the BLAS library's threads, which then spin for a tenth of a second on the
    cores that the backbone needs next. That doubles the time of its passes.
    """
    rows = min(max(len(left), 1), _TILE_ROWS)
    columns = max(_QUIET // (rows * len(right)), 1)
    result = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    for start in range(0, right.shape[1], columns):
        part = slice(start, start + columns)
        for top in range(0, len(left), rows):
            np.matmul(left[top : top + rows], right[:, part], out=result[top : top + rows, part])
    return result
