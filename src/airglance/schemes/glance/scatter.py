"""How descriptors vary within an item and between items, and the whitening that follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from airglance.core.files import Array, Arrays


@dataclass(frozen=True)
class Scatter:
    """Descriptors' statistics. The covariances are of `(descriptor - mean) * scales`."""

    mean: Array
    scales: Array
    within: Array
    between: Array

    @classmethod
    def measure(
        cls, descriptions: Sequence[Arrays], labels: Sequence[int], scales: Array | None = None
    ) -> "Scatter":
        """Measure it; without `scales`, each block is given the variance of its weight."""
        samples = np.concatenate([d["descriptors"] for d in descriptions])
        mean = samples.mean(axis=0)
        samples -= mean
        if scales is None:
            scales = _block_scales(samples.var(axis=0), descriptions[0]["blocks"])
        samples *= scales
        _, item, counts = np.unique(
            np.repeat(labels, [len(d["descriptors"]) for d in descriptions]),
            return_inverse=True,
            return_counts=True,
        )
        items = np.stack([samples[item == i].mean(axis=0) for i in range(len(counts))])
        samples -= items[item]
        items *= np.sqrt(counts / len(samples), dtype=np.float32)[:, None]
        within = samples.T @ samples / max(len(samples) - len(items), 1)
        return cls(mean, scales, within, items.T @ items)

    def whitening(self, dimensions: int, shrinkage: float) -> tuple[Array, Array]:
        """Return the projection that best tells items apart, and its directions' variances."""
        size = len(self.mean)
        floor = shrinkage * self.within.diagonal().mean() + 1e-9
        noise = (1 - shrinkage) * self.within + floor * np.eye(size, dtype=np.float32)
        kept = (size - min(dimensions, size), size - 1)
        variances, directions = eigh(self.between + self.within, noise, subset_by_index=kept)
        projection = self.scales[:, None] * directions[:, ::-1]
        return projection.astype(np.float32), np.maximum(variances[::-1], 1e-3)


def _block_scales(variances: Array, blocks: Array) -> Array:
    lengths, weights = blocks[:, 0].astype(int), blocks[:, 1]
    totals = np.add.reduceat(variances, np.cumsum(lengths) - lengths)
    return np.repeat(weights / np.sqrt(totals + 1e-9), lengths).astype(np.float32)
