"""Figures of a ranking: the score against each swept setting."""

from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runner.analysis.plots import (
    axis_label,
    log_scale,
    panels,
    plain,
)
from runner.analysis.ranking import Ranking, Row
from runner.analysis.tables import as_number
from runner.metrics import Metric
from runner.overrides import PEAK_KEYS, shortened

MOST_LEVELS = 40  # on a side of the heat map
MOST_LABELS = 150  # numbers written into it


def settings_figure(ranking: Ranking) -> Figure:
    """A panel for each setting: every config in grey, and the best one at each value with its interval."""
    rows = ranking.contenders
    figure, all_axes = panels(len(ranking.levels), columns=1, height=2.2, sharey=True)
    for axes, (key, levels) in zip(all_axes, ranking.levels.items(), strict=True):
        place, is_numeric = _lay_out(axes, levels)
        leaders = {row.settings[key]: row for row in reversed(rows)}
        best = [leaders[level] for level in levels if level in leaders]
        axes.plot([place[row.settings[key]] for row in rows], [row.mean for row in rows], ".", color="0.7")
        axes.errorbar(
            [place[row.settings[key]] for row in best],
            [row.mean for row in best],
            [row.half_width for row in best],
            fmt="o-" if is_numeric and len(levels) <= MOST_LEVELS else "o",
            color="black",
            markersize=4,
            capsize=2,
        )
        shares = [np.mean([r.count("diverged") for r in ranking.rows if r.settings[key] == level]) for level in levels]
        lost = [place[level] for level, share in zip(levels, shares, strict=True) if share > min(shares)]
        axes.plot(lost, [0.97] * len(lost), "x", color="black", transform=axes.get_xaxis_transform())
        axes.set(xlabel=plain(key, 50), ylabel=axis_label(ranking.metric.val))
    focus(all_axes[0], [row.mean for row in rows], ranking.metric)
    return figure


def focus(axes: Axes, scores: Sequence[float], metric: Metric) -> None:
    """Keep a few very bad scores from flattening the rest."""
    if (limit := outlier_limit(scores, metric)) is not None:
        best = min(scores, key=lambda score: metric.sign * score)
        axes.set_ylim(*sorted((best - 0.15 * (limit - best), limit)))
        hidden = sum(metric.sign * (score - limit) > 0 for score in scores)
        axes.set_title(f"{hidden} far worse, off the scale", loc="left", y=1, fontsize=9, color="0.4")


def heat_map(ranking: Ranking) -> Figure | None:
    """The score over the rate and the setting with the most values; with more settings, the best of each cell."""
    usable = [item for item in ranking.levels.items() if len(item[1]) <= MOST_LEVELS]
    if len(usable) < 2:
        return None
    (x_key, xs), (y_key, ys) = sorted(usable, key=lambda item: (item[0] not in PEAK_KEYS, -len(item[1])))[:2]
    cells: dict[tuple[int, int], Row] = {
        (ys.index(row.settings[y_key]), xs.index(row.settings[x_key])): row for row in reversed(ranking.rows)
    }
    grid = np.full((len(ys), len(xs)), np.nan)
    contenders = set(map(id, ranking.contenders))
    for cell, row in cells.items():
        if id(row) in contenders:
            grid[cell] = row.mean
    figure, (axes,) = panels(1, columns=1, height=1.2 + min(0.45 * len(ys), 6))
    lower_is_better = not ranking.metric.maximize
    limit = outlier_limit(grid[np.isfinite(grid)].tolist(), ranking.metric)
    low, high = (None, limit) if lower_is_better else (limit, None)
    palette = mpl.colormaps["viridis_r" if lower_is_better else "viridis"].with_extremes(bad="0.25")
    image = axes.imshow(grid, cmap=palette, aspect="auto", vmin=low, vmax=high, interpolation="nearest")
    worse_end = "max" if lower_is_better else "min"
    figure.colorbar(image, label=axis_label(ranking.metric.val), extend="neither" if limit is None else worse_end)
    axes.set_xticks(range(len(xs)), [_tick(x) for x in xs], **_slant(xs, room=32))
    axes.set_yticks(range(len(ys)), [_tick(y) for y in ys])
    axes.set(xlabel=plain(x_key), ylabel=plain(y_key))
    axes.grid(False)
    if grid.size <= MOST_LABELS and len(xs) <= 8:
        for (y, x), row in cells.items():
            text = "×" if np.isnan(grid[y, x]) else f"{row.mean:.3g}"
            color = "white" if image.to_rgba(grid[y, x : x + 1])[0, 1] < 0.6 else "black"
            axes.text(x, y, text, ha="center", va="center", fontsize=8, color=color)
    return figure


def outlier_limit(scores: Sequence[float], metric: Metric) -> float | None:
    """A score six times as far from the best as the median is, if any is worse than that."""
    signed = metric.sign * np.array(scores)
    limit = signed.min() + 6 * (np.median(signed) - signed.min())
    return float(metric.sign * limit) if signed.min() < limit < signed.max() else None


def _lay_out(axes: Axes, levels: list[str]) -> tuple[dict[str, float], bool]:
    """Set up the x axis, and return each level's place on it and whether they are numbers."""
    numbers = [number for number in map(as_number, levels) if number is not None]
    if len(numbers) < len(levels):
        axes.set_xticks(range(len(levels)), [_tick(level) for level in levels], **_slant(levels, room=48))
        axes.set_xlim(-0.5, len(levels) - 0.5)
        return {level: place for place, level in enumerate(levels)}, False
    is_wide = numbers[-1] >= 10 * numbers[0] > 0
    positive = [number for number in numbers if number > 0]
    if is_wide:
        axes.set_xlim(numbers[0] / 1.3, numbers[-1] * 1.3)
        log_scale(axes, "x")
    elif numbers[0] == 0 and positive and positive[-1] >= 10 * positive[0]:  # as weight decays often are
        axes.set_xscale("symlog", linthresh=positive[0])
    if len(levels) <= 8:
        axes.set_xticks(numbers, [_tick(level) for level in levels], **_slant(levels, room=36))
    return dict(zip(levels, numbers, strict=True)), True


def _tick(level: str) -> str:
    return plain(shortened(level), 24)


def _slant(labels: Sequence[str], room: int) -> dict[str, Any]:
    crowded = len(labels) * max(len(_tick(label)) for label in labels) > room
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
