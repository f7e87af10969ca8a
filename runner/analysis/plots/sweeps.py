"""Figures of a ranking: the score against each swept setting."""

import matplotlib as mpl
import numpy as np

from runner.analysis.plots.axes import focus, lay_out, outlier_limit, slant, tick_label
from runner.analysis.plots.curves import LEADERS, runs_section
from runner.analysis.plots.drawing import Plot, axis_label, panels, plain
from runner.analysis.ranking import Ranking, Row
from runner.analysis.report import Section
from runner.overrides import PEAK_KEYS

MOST_LEVELS = 40  # on a side of the heat map
MOST_LABELS = 150  # numbers written into it


def sweep_sections(ranking: Ranking) -> list[Section]:
    rows, sign = ranking.contenders[:LEADERS], ranking.metric.sign
    if not rows:
        return []
    if (limit := outlier_limit([row.mean for row in ranking.contenders], sign)) is not None:
        rows = [row for row in rows if sign * (row.mean - limit) <= 0]
    leaders = {ranking.label(row): row.completed for row in rows}
    found = runs_section(leaders, ranking.styles, rows[0].seeds[0].trial.running_metric.val, peaks={})
    if ranking.levels:
        caption = (
            "Grey dots are all the configs that completed on every seed, and black ones the best at each value, with "
            "its interval. A cross marks a value at which more trials diverged."
        )
        found.append(Section("Score against each setting", [caption], figure=settings_figure(ranking), name="settings"))
    if grid := heat_map(ranking):
        caption = (
            "Each cell holds its best config, and brighter is better. In a grey cell with a cross, no config completed "
            "on every seed."
        )
        found.append(Section("Two settings together", [caption], figure=grid, name="heat_map"))
    return found


def settings_figure(ranking: Ranking) -> Plot:
    """A panel for each setting: every config in grey, and the best one at each value with its interval."""
    rows = ranking.contenders
    figure, all_axes = panels(len(ranking.levels), columns=1, height=2.2, sharey=True)
    for axes, (key, levels) in zip(all_axes, ranking.levels.items(), strict=True):
        place, is_numeric = lay_out(axes, levels)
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
    focus(all_axes[0], [row.mean for row in rows], ranking.metric.sign)
    return figure


def heat_map(ranking: Ranking) -> Plot | None:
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
    limit = outlier_limit(grid[np.isfinite(grid)].tolist(), ranking.metric.sign)
    low, high = (None, limit) if lower_is_better else (limit, None)
    palette = mpl.colormaps["viridis_r" if lower_is_better else "viridis"].with_extremes(bad="0.25")
    image = axes.imshow(grid, cmap=palette, aspect="auto", vmin=low, vmax=high, interpolation="nearest")
    worse_end = "max" if lower_is_better else "min"
    figure.colorbar(image, label=axis_label(ranking.metric.val), extend="neither" if limit is None else worse_end)
    axes.set_xticks(range(len(xs)), [tick_label(x) for x in xs], **slant(xs, room=32))
    axes.set_yticks(range(len(ys)), [tick_label(y) for y in ys])
    axes.set(xlabel=plain(x_key), ylabel=plain(y_key))
    axes.grid(False)
    if grid.size <= MOST_LABELS and len(xs) <= 8:
        for (y, x), row in cells.items():
            text = "×" if np.isnan(grid[y, x]) else f"{row.mean:.3g}"
            color = "white" if image.to_rgba(grid[y, x : x + 1])[0, 1] < 0.6 else "black"
            axes.text(x, y, text, ha="center", va="center", fontsize=8, color=color)
    return figure
