"""Figures of a ranking: the leaders' curves, and the score against each swept setting."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from runner.analysis.plots import LEGEND, Style, draw, draw_noisy, extremes, log_if_wide, log_scale, panels, plain
from runner.analysis.ranking import Ranking, Row, all_curves
from runner.analysis.tables import as_number
from runner.metrics import Metric
from runner.overrides import PEAK_KEYS, shortened
from runner.settings import Array
from runner.statistics.intervals import half_widths
from runner.training.run import Run

LEADERS = 6  # configs whose curves are drawn
MOST_LEVELS = 40  # on a side of the heat map
MOST_LABELS = 150  # numbers written into it


def curves_figure(configs: Mapping[str, Sequence[Run]], styles: Mapping[str, Style]) -> Figure:
    """For each name, the rate and loss of its first run, and the mean validation score of all with its 95% band."""
    logged = {name for runs in configs.values() for name in runs[0].folder.points.names()}
    firsts = [name for name in ("lr", "train/loss") if name in logged]  # a user's code need log neither
    figure, all_axes = panels(len(firsts) + 2, columns=2, height=2.9)
    of_first, (score, ending) = dict(zip(firsts, all_axes, strict=False)), all_axes[-2:]
    metric = next(iter(configs.values()))[0].trial.running_metric.val
    curves = {name: all_curves(runs, metric) for name, runs in configs.items()}
    luck, scale = _shared_luck(configs, [values for _, values in curves.values()])
    bands = []
    for name, runs in reversed(list(configs.items())):  # the best is drawn last, on top
        points, color = runs[0].folder.points, styles[name].color
        if "lr" in of_first:
            draw(of_first["lr"], *points.curve("lr"), color=color)
        if "train/loss" in of_first:
            draw_noisy(of_first["train/loss"], *points.curve("train/loss"), color=color, alpha=0.15)
        steps, values = curves[name]
        mean, half = values.mean(axis=0), half_widths(values - luck[: len(values)]) * scale
        for axes, first in ((score, 0), (ending, 2 * len(steps) // 3)):
            draw(axes, steps[first:], mean[first:], color=color, label=plain(name, 110) if axes is score else None)
            shown = first + extremes(mean[first:])
            bands.append((axes, steps[shown], (mean - half)[shown], (mean + half)[shown], color))
    for axes, label in zip(all_axes, [*firsts, metric, f"{metric}, in the last third"], strict=True):
        axes.set(xlabel="step", ylabel=plain(label))
    if "train/loss" in of_first:
        log_if_wide(of_first["train/loss"])
    log_if_wide(score)
    ending.margins(y=0.3)
    for axes, steps, low, high, color in bands:  # a wide band must not flatten the curves
        axes.set_ylim(axes.get_ylim())
        axes.fill_between(steps, low, high, color=color, alpha=0.15, linewidth=0)
    figure.legend(loc="outside upper center", ncols=2 if max(map(len, configs)) < 55 else 1, reverse=True, **LEGEND)
    return figure


def _shared_luck(configs: Mapping[str, Sequence[Run]], curves: Sequence[Array]) -> tuple[Array, float]:
    """What each seed adds to the end of every config's curve, and the factor that makes up for taking it out."""
    seeds = [[run.trial.seed for run in runs] for runs in configs.values()]
    most = max(map(len, curves))
    longest = max(seeds, key=len)
    is_paired = all(own == longest[: len(values)] and values.size for own, values in zip(seeds, curves, strict=True))
    ends = [values[:, -1:] for values in curves if len(values) == most]
    if not is_paired or len(ends) < 2:
        return np.zeros((most, 1)), 1.0
    return np.mean(ends, axis=0), (len(ends) / (len(ends) - 1)) ** 0.5  # Morey (2008)


def settings_figure(ranking: Ranking) -> Figure:
    """A panel for each setting: every config in grey, and the best one at each value with its interval."""
    rows = [row for row in ranking.rows if row.completed]
    figure, all_axes = panels(len(ranking.levels), columns=3, height=3.2, sharey=True)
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
            markersize=4,
            capsize=2,
        )
        shares = [np.mean([r.count("diverged") for r in ranking.rows if r.settings[key] == level]) for level in levels]
        lost = [place[level] for level, share in zip(levels, shares, strict=True) if share > min(shares)]
        axes.plot(lost, [0.97] * len(lost), "x", color="C3", transform=axes.get_xaxis_transform())
        axes.set_xlabel(plain(key))
    all_axes[0].set_ylabel(ranking.metric.val)
    focus(all_axes[0], [row.mean for row in rows], ranking.metric)
    return figure


def focus(axes: Axes, scores: Sequence[float], metric: Metric) -> None:
    """Keep a few very bad scores from flattening the rest."""
    if (limit := _outlier_limit(scores, metric)) is not None:
        best = min(scores, key=lambda score: metric.sign * score)
        axes.set_ylim(*sorted((best - 0.15 * (limit - best), limit)))
        hidden = sum(metric.sign * (score - limit) > 0 for score in scores)
        axes.set_title(f"{hidden} far worse, off the scale", loc="left", fontsize=8, color="0.4")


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
    for cell, row in cells.items():
        grid[cell] = row.mean
    figure, (axes,) = panels(1, columns=1, height=1.2 + min(0.45 * len(ys), 6))
    lower_is_better = not ranking.metric.maximize
    limit = _outlier_limit(grid[np.isfinite(grid)].tolist(), ranking.metric)
    low, high = (None, limit) if lower_is_better else (limit, None)
    image = axes.imshow(grid, cmap="viridis_r" if lower_is_better else "viridis", aspect="auto", vmin=low, vmax=high)
    worse_end = "max" if lower_is_better else "min"
    figure.colorbar(image, label=ranking.metric.val, extend="neither" if limit is None else worse_end)
    axes.set_xticks(range(len(xs)), [_tick(x) for x in xs], **_slant(xs, room=90))
    axes.set_yticks(range(len(ys)), [_tick(y) for y in ys])
    axes.set(xlabel=plain(x_key), ylabel=plain(y_key))
    axes.grid(False)
    if grid.size <= MOST_LABELS and len(xs) <= 16:
        for (y, x), row in cells.items():
            dark = row.completed and image.to_rgba(np.array([row.mean]))[0, 1] < 0.6
            axes.text(x, y, _cell_text(row), ha="center", va="center", fontsize=8, color="white" if dark else "black")
    return figure


def _cell_text(row: Row) -> str:
    if not row.completed:
        return row.seeds[0].outcome.state
    return f"{row.mean:.4g}" if row.completed == row.seeds else f"{row.mean:.4g}*"


def _outlier_limit(scores: Sequence[float], metric: Metric) -> float | None:
    """A score six times as far from the best as the median is, if any is worse than that."""
    signed = metric.sign * np.array(scores)
    limit = signed.min() + 6 * (np.median(signed) - signed.min())
    return float(metric.sign * limit) if signed.min() < limit < signed.max() else None


def _lay_out(axes: Axes, levels: list[str]) -> tuple[dict[str, float], bool]:
    """Set up the x axis, and return each level's place on it and whether they are numbers."""
    numbers = [number for number in map(as_number, levels) if number is not None]
    is_wide = len(numbers) == len(levels) and numbers[-1] >= 10 * numbers[0] > 0
    if len(numbers) == len(levels) and len(levels) > 8:
        if is_wide:
            axes.set_xlim(numbers[0] / 1.3, numbers[-1] * 1.3)
            log_scale(axes, "x")
        return dict(zip(levels, numbers, strict=True)), True
    axes.set_xticks(range(len(levels)), [_tick(level) for level in levels], **_slant(levels, room=36))
    axes.set_xlim(-0.5, len(levels) - 0.5)
    return {level: place for place, level in enumerate(levels)}, len(numbers) == len(levels)


def _tick(level: str) -> str:
    return plain(shortened(level), 24)


def _slant(labels: Sequence[str], room: int) -> dict[str, Any]:
    crowded = len(labels) * max(len(_tick(label)) for label in labels) > room
    return {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
