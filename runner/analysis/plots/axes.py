"""Axes that show a score against a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from runner.analysis.plots.drawing import log_scale, plain
from runner.analysis.tables import as_number
from runner.overrides import shortened


def focus(axes: Axes, scores: Sequence[float], sign: int) -> None:
    """Keep a few very bad scores from flattening the rest. `sign` is −1 where more is better."""
    if (limit := outlier_limit(scores, sign)) is not None:
        best = min(scores, key=lambda score: sign * score)
        axes.set_ylim(*sorted((best - 0.15 * (limit - best), limit)))
        hidden = sum(sign * (score - limit) > 0 for score in scores)
        axes.set_title(f"{hidden} far worse, off the scale", loc="left", y=1, fontsize=9, color="0.4")


def outlier_limit(scores: Sequence[float], sign: int) -> float | None:
    """A score six times as far from the best as the median is, if any is worse than that."""
    signed = sign * np.array(scores)
    limit = signed.min() + 6 * (np.median(signed) - signed.min())
    return float(sign * limit) if signed.min() < limit < signed.max() else None


def lay_out(axes: Axes, levels: list[str], room: int = 36, *, names_each: bool = True) -> tuple[dict[str, float], bool]:
    """Set up the x axis, and return each level's place on it and whether they are numbers.

    `room` is in characters. With `names_each`, a few numbers get a tick each.
    """
    numbers = [number for number in map(as_number, levels) if number is not None]
    if len(numbers) < len(levels):
        axes.set_xticks(range(len(levels)), [tick_label(level) for level in levels], **slant(levels, room * 4 // 3))
        axes.set_xlim(-0.5, len(levels) - 0.5)
        return {level: place for place, level in enumerate(levels)}, False
    is_wide = numbers[-1] >= (10 if names_each else 4) * numbers[0] > 0
    positive = [number for number in numbers if number > 0]
    if is_wide:
        axes.set_xlim(numbers[0] / 1.3, numbers[-1] * 1.3)
        log_scale(axes, "x", most_ticks=room // 4)
    elif numbers[0] == 0 and positive and positive[-1] >= 10 * positive[0]:  # as weight decays often are
        axes.set_xscale("symlog", linthresh=positive[0])
    if len(levels) <= (8 if names_each else 3):
        axes.set_xticks(numbers, [tick_label(level) for level in levels], **slant(levels, room))
    return dict(zip(levels, numbers, strict=True)), True


def tick_label(level: str) -> str:
    return plain(shortened(level), 24)


def slant(labels: Sequence[str], room: int) -> dict[str, Any]:
    crowded = len(labels) * max(len(tick_label(label)) for label in labels) > room
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
