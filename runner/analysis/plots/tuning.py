"""The figure of what tuning tried."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from runner.analysis.plots.axes import focus, lay_out
from runner.analysis.plots.drawing import Plot, add_legend, axis_label, panels, plain
from runner.analysis.standings import rates_tried, settings_of
from runner.analysis.tables import in_order
from runner.findings.stored import RATE, Condition, Tried
from runner.styles import Style


def tried_figure(condition: Condition, styles: Mapping[str, Style], *, are_scattered: bool) -> Plot | None:
    """The score of the full runs against the rate, at the best other settings. Scattered values get a panel each."""
    tuned = [each for each in condition.candidates if each.is_tuned]
    tried = {
        each.name: [one for one in each.tried if one.share == 1] if are_scattered else rates_tried(each)
        for each in tuned
    }
    keys = [key for key in condition.tuned if are_scattered or key == RATE]
    if not (keys and any(tried.values())):
        return None
    figure, all_axes = panels(len(keys), 1 if len(keys) <= 3 else 2, 2.7 if len(keys) == 1 else 1.9, sharey=True)
    for axes, key in zip(all_axes, keys, strict=True):
        fixed = {each.name: settings_of(condition, each).get(key) for each in condition.candidates if not each.is_tuned}
        values = [*fixed.values(), *(each.settings.get(key) for own in tried.values() for each in own)]
        places, _ = lay_out(axes, in_order(filter(None, values)), room=36 if len(keys) <= 3 else 18, names_each=False)
        for name, value in fixed.items():
            if value:
                axes.axvline(places[value], color=styles[name].color, linestyle="--", linewidth=1)
        for index, standing in enumerate(tuned):
            own = [(places[each.settings[key]], each) for each in tried[standing.name] if key in each.settings]
            style = styles[standing.name] if len(keys) == 1 else Style(styles[standing.name].color, "")
            _draw_tried(axes, sorted(own, key=lambda item: item[0]), standing.best, style, 0.97 - 0.045 * (index % 10))
        axes.set_xlabel("peak rate" if key == RATE else plain(key.removeprefix("model.settings."), 26))
    if scores := [each.score for own in tried.values() for each in own if _is_steady(each)]:
        focus(all_axes[0], scores, -1 if condition.design.maximize else 1)
    all_axes[0].set_ylabel(axis_label(condition.design.tuning_score))
    add_legend(figure, {each.name: styles[each.name] for each in condition.candidates})
    return figure


def _draw_tried(axes: Axes, own: Sequence[tuple[float, Tried]], best: Tried | None, style: Style, top: float) -> None:
    """Crosses near the `top` mark the values that diverged. A training that failed is not drawn."""
    steady = [(place, each.score) for place, each in own if _is_steady(each)]
    axes.plot(*zip(*steady, strict=True), marker=".", linewidth=1.2, **style._asdict())
    for place, each in own:
        if each.diverged:
            axes.plot(place, top, "x", color=style.color, transform=axes.get_xaxis_transform())
        if best and each.settings == best.settings:
            axes.plot(place, each.score, "o", color=style.color, markersize=9, fillstyle="none")


def _is_steady(tried: Tried) -> bool:
    return not (tried.diverged or math.isnan(tried.score))
