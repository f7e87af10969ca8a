"""The figure of what tuning tried."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from runner.analysis.plots.axes import focus, lay_out
from runner.analysis.plots.drawing import Plot, add_legend, axis_label, panels, plain
from runner.analysis.standings import rates_tried, settings_of
from runner.analysis.styles import Style
from runner.analysis.tables import in_order
from runner.findings.stored import RATE, Condition, Tried


def tried_figure(condition: Condition, styles: Mapping[str, Style], *, are_scattered: bool) -> Plot | None:
    """The score against the rate, at the best other settings. Scattered values get a row for each setting.

    Short runs score worse than full ones, so they have a column of their own.
    """
    tuned = [each for each in condition.candidates if each.is_tuned]
    tried = {each.name: each.tried if are_scattered else rates_tried(each) for each in tuned}
    lengths = {
        "Short runs": {name: [each for each in own if each.share < 1] for name, own in tried.items()},
        "Full runs": {name: [each for each in own if each.share == 1] for name, own in tried.items()},
    }
    lengths = {title: each for title, each in lengths.items() if any(each.values())}
    keys = [key for key in condition.tuned if are_scattered or key == RATE]
    if not (lengths and keys):
        return None
    height = 2.7 if len(keys) == 1 else max(min(8.5 / len(keys), 1.9), 1.3)
    figure, all_axes = panels(len(keys) * len(lengths), len(lengths), height, sharey="col")
    for row, key in enumerate(keys):
        fixed = {each.name: settings_of(condition, each).get(key) for each in condition.candidates if not each.is_tuned}
        values = [*fixed.values(), *(each.settings.get(key) for own in tried.values() for each in own)]
        for column, (title, own) in enumerate(lengths.items()):
            axes = all_axes[row * len(lengths) + column]
            places, _ = lay_out(axes, in_order(filter(None, values)), room=36 // len(lengths), names_each=False)
            _draw_tried(axes, key, places, own, styles, is_joined=len(keys) == 1)
            for name, value in fixed.items():
                if value:
                    axes.axvline(places[value], color=styles[name].color, linestyle="--", linewidth=1)
            for each in tuned:
                if (best := each.best) and key in best.settings and (best.share == 1) == (title == "Full runs"):
                    place, color = places.get(best.settings[key], math.nan), styles[each.name].color
                    axes.plot(place, best.score, "o", color=color, markersize=9, fillstyle="none")
            axes.set_xlabel("peak rate" if key == RATE else plain(key.removeprefix("model.settings."), 26))
    for axes, (title, own) in zip(all_axes, lengths.items(), strict=False):
        if scores := [each.score for one in own.values() for each in one if _is_steady(each)]:
            focus(axes, scores, -1 if condition.design.maximize else 1)
        if len(lengths) > 1 or title != "Full runs":
            axes.set_title(title, fontsize=10, y=1.12 if axes.get_title("left") else 1)
    for axes in all_axes[:: len(lengths)]:
        axes.set_ylabel(axis_label(condition.design.tuning_score))
    add_legend(figure, {each.name: styles[each.name] for each in condition.candidates})
    return figure


def _draw_tried(
    axes: Axes,
    key: str,
    places: Mapping[str, float],
    tried: Mapping[str, Sequence[Tried]],
    styles: Mapping[str, Style],
    *,
    is_joined: bool,
) -> None:
    """Crosses at the top mark the values that diverged. A training that failed is no divergence, and is not drawn."""
    for index, (name, own) in enumerate(tried.items()):
        color, linestyle = styles[name]
        own = sorted((each for each in own if key in each.settings), key=lambda each: places[each.settings[key]])
        steady = [each for each in own if _is_steady(each)]
        line = [places[each.settings[key]] for each in steady], [each.score for each in steady]
        axes.plot(*line, marker=".", linewidth=1.2, color=color, linestyle=linestyle if is_joined else "")
        if diverged := [places[each.settings[key]] for each in own if each.diverged]:
            heights = [0.97 - 0.045 * (index % 10)] * len(diverged)
            axes.plot(diverged, heights, "x", color=color, transform=axes.get_xaxis_transform())


def _is_steady(tried: Tried) -> bool:
    return not (tried.diverged or math.isnan(tried.score))
