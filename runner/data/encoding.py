"""From raw rows to a model's inputs, and from its outputs back to labels or units. Saved with the weights."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from runner.settings import Array, InputError

BLOCK_ROWS = 8192  # statistics are summed in float64, a block at a time, so as not to copy the table


@dataclass(frozen=True, kw_only=True)
class Encoding:
    """inputs = (raw / full_scale, cut at one half if `binarize`, − mean) / std. Every field is plain JSON."""

    features: int
    full_scale: float = 1.0
    binarize: bool = False
    mean: list[float] | None = None
    std: list[float] | None = None
    image_shape: list[int] | None = None
    classes: list[Any] | None = None  # None: the target is a number, or there is none
    target_mean: float = 0.0
    target_std: float = 1.0

    def inputs(self, rows: Any) -> Array:
        """Raw rows, or images, as a new (rows, features) array."""
        x = np.array(rows, dtype=np.float32, ndmin=2)
        if not len(x) or x[0].size != self.features:
            raise InputError(f"expected rows of {self.features} values, got the shape {x.shape}")
        return self.scale(x.reshape(len(x), -1))

    def scale(self, x: Array) -> Array:
        """Turn a float32 array of raw values into inputs, in place."""
        x /= self.full_scale
        if self.binarize:
            np.greater(x, 0.5, out=x)
        if self.mean is not None and self.std is not None:
            x -= np.array(self.mean, dtype=x.dtype)
            x /= np.array(self.std, dtype=x.dtype)
        return x

    def standardized(self, train: Array) -> Self:
        """This encoding, fitted to give the raw rows `train` a mean of 0 and a deviation of 1.

        Images share one mean and deviation: a pixel that is almost always blank would otherwise be blown up.
        """
        blocks = [train[start : start + BLOCK_ROWS] for start in range(0, len(train), BLOCK_ROWS)]
        axis = None if self.image_shape else 0
        count = train.size if self.image_shape else len(train)
        mean = sum(self.scale(block.copy()).sum(axis, dtype=np.float64) for block in blocks) / count
        std = np.sqrt(sum(np.square(self.scale(block.copy()) - mean).sum(axis) for block in blocks) / count)
        return replace(self, mean=np.ravel(mean).tolist(), std=np.where(std > 0, std, 1).ravel().tolist())
