"""From raw rows to a model's inputs, and from its outputs back to labels or units. Saved with the weights."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from runner.data.messages import listed
from runner.data.schema import BLOCK_ROWS, Column, Schema, width
from runner.settings import Array, InputError


@dataclass(frozen=True, kw_only=True)
class Encoding(Schema):
    """inputs = (raw / full_scale, cut at one half if `binarize`, − mean) / std. Every field is plain JSON."""

    full_scale: float = 1.0
    binarize: bool = False
    mean: list[float] | None = None
    std: list[float] | None = None
    image_shape: list[int] | None = None
    classes: list[Any] | None = None  # None: the target is a number, or there is none
    target_mean: float = 0.0
    target_std: float = 1.0

    def inputs(self, rows: Any) -> Array:
        """Raw rows, images or a file as a new (rows, features) array. A table's rows may go by name.

        Warns of gaps filled, categories that are new, and a scale unlike training's.
        """
        if self.columns or isinstance(rows, str | os.PathLike):
            from runner.data.tables.prediction import read_rows

            x, notes = read_rows(rows, self)
        else:
            x, notes = self._array(rows), []
        notes += self._strange_pixels(x)
        x = self.scale(self.fill(x))
        for note in notes + self._strange_columns(x):
            warnings.warn(note, stacklevel=4)  # the caller of a model's `predict`
        return x

    def _array(self, rows: Any) -> Array:
        try:
            x = np.array(rows, dtype=np.float32, ndmin=2)
        except (TypeError, ValueError) as error:
            raise InputError(f"expected rows of {self.features} numbers: {error}") from None
        if list(x.shape) == self.image_shape:
            x = x[None]
        if not len(x) or x[0].size != self.features:
            raise InputError(f"expected rows of {self.features} values, got the shape {x.shape}")
        if not np.isfinite(x).all():
            raise InputError(f"row {np.argwhere(~np.isfinite(x))[0, 0] + 1} has a missing or infinite value")
        return x.reshape(len(x), -1)

    def _strange_pixels(self, raw: Array) -> list[str]:
        low, high = raw.min(), raw.max()
        if self.full_scale == 1 or (low >= 0 and (high == 0 or 1 < high <= self.full_scale)):
            return []
        return [f"the scale is far from training's: pixels run from {low:g} to {high:g}, not 0 to {self.full_scale:g}"]

    def _strange_columns(self, x: Array) -> list[str]:
        """Standardised numbers that mostly lie far out, or that huddle away from the mean, as after a division."""
        if self.mean is None or not self.columns:
            return []
        x = x[:: len(x) // BLOCK_ROWS + 1]
        spread, centre = x.std(axis=0), np.median(np.abs(x), axis=0)
        strange = (centre > 8) | ((len(x) >= 10) & (spread > 1e-6) & (spread < 0.02) & (centre > 0.5))
        columns = [column for column, is_so in zip(self._column_of_each_feature(), strange, strict=True) if is_so]
        names = [column["name"] for column in columns if not column["categories"] and "part" not in column]
        return [f"the scale of {listed(names)} is far from training's: are the units the same?"] if names else []

    def scale(self, x: Array) -> Array:
        """Turn a float32 array of raw values into inputs, in place."""
        x /= self.full_scale
        if self.binarize:
            self._refuse_outside_unit_range(x)
            np.greater(x, 0.5, out=x)
        if self.mean is not None and self.std is not None:
            x -= np.array(self.mean, dtype=x.dtype)
            x /= np.array(self.std, dtype=x.dtype)
        return x

    def with_fills(self, x: Array, train: Array) -> Self:
        """This encoding, with the median over the rows `train` of raw values `x` for each fill that is still NaN."""
        if not self.columns:
            return self
        columns, feature = [], 0
        has_gaps = np.any([np.isnan(block.min(axis=0)) for block in _blocks(x, train)], axis=0)
        sample = train[:: len(train) // BLOCK_ROWS + 1]  # which will do for later predictions
        for column in self.columns:
            if column["fill"] is not None and np.isnan(column["fill"]):
                values = x[train if has_gaps[feature] else sample, feature].astype(np.float32)
                known = values[~np.isnan(values)]
                column = column | {"fill": column["offset"] + (float(np.median(known)) if len(known) else 0.0)}
            columns.append(column)
            feature += width(column)
        return replace(self, columns=columns)

    def fill(self, x: Array) -> Array:
        """Fill the gaps in an array of raw values, in place."""
        if self.columns and np.isnan(x.min()):
            columns = zip(self._column_of_each_feature(), self.mean or [0.0] * self.features, strict=True)
            fills = [mean if column["fill"] is None else column["fill"] - column["offset"] for column, mean in columns]
            np.copyto(x, np.array(fills, x.dtype), where=np.isnan(x))
        return x

    def standardized(self, x: Array, train: Array) -> Self:
        """This encoding, fitted to give the rows `train` of raw values `x` a mean of 0 and a deviation of 1.

        Images share one mean and deviation: a pixel that is almost always blank would otherwise be blown up.
        For the same reason the zeros and ones of a categorical column stay as they are.
        """

        def inputs() -> Iterator[Array]:
            return (self.scale(self.fill(block)) for block in _blocks(x, train))

        axis = None if self.image_shape else 0
        count = len(train) * self.features if self.image_shape else len(train)
        mean = sum(block.sum(axis, dtype=np.float64) for block in inputs()) / count
        std = np.sqrt(sum(np.square(block - mean).sum(axis) for block in inputs()) / count)
        std = np.where(std > np.finfo(np.float32).tiny, std, 1)
        if self.columns:
            is_number = [column["categories"] is None for column in self._column_of_each_feature()]
            mean, std = np.where(is_number, mean, 0), np.where(is_number, std, 1)
        return replace(self, mean=np.ravel(mean).tolist(), std=std.ravel().tolist())

    def _column_of_each_feature(self) -> list[Column]:
        return [column for column in self.columns or () for _ in range(width(column))]

    def _refuse_outside_unit_range(self, x: Array) -> None:
        if x.min() < 0 or x.max() > 1:
            row, feature = np.unravel_index(np.argmax((x < 0) | (x > 1)), x.shape)
            name = (
                f"column {self._column_of_each_feature()[feature]['name']!r}" if self.columns else f"feature {feature}"
            )
            raise InputError(
                f"data.binarize, which an RBM uses, needs values from 0 to {self.full_scale:g}, but {name} holds "
                f"{x[row, feature] * self.full_scale:g}. Rescale it, or list it in data.exclude or data.categorical"
            )


def _blocks(x: Array, rows: Array) -> Iterator[Array]:
    """Copies of those `rows` of `x` in float32, a few at a time."""
    for start in range(0, len(rows), BLOCK_ROWS):
        yield x.take(rows[start : start + BLOCK_ROWS], axis=0).astype(np.float32, copy=False)
