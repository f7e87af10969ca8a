"""What a sweep ends with: tables for the terminal and for CSV, and the sections of its report."""

from collections.abc import Sequence

from runner.analysis.ranking import Ranking, on_test
from runner.analysis.report import Section
from runner.analysis.sweep_plots import LEADERS, curves_figure, heat_map, settings_figure
from runner.analysis.table import Table
from runner.models.base import sign
from runner.records.plan import shortened
from runner.training.run import Ended

_LOSSES = ("diverged", "failed", "interrupted")


def heading(ranking: Ranking) -> str:
    return (
        f"{ranking.title}, ranked by {ranking.metric} ({'lower' if sign(ranking.metric) > 0 else 'higher'} is better)"
    )


def ranking_table(ranking: Ranking) -> Table:
    keys = list(ranking.levels)
    losses = [loss for loss in _LOSSES if loss == "diverged" or any(row.count(loss) for row in ranking.rows)]
    rows: list[list[object]] = [
        [
            place if row.completed else "–",
            *(shortened(row.settings[key]) for key in keys),
            *(row.mean, row.half_width, len(row.seeds), *map(row.count, losses), row.test_mean),
        ]
        for place, row in enumerate(ranking.rows, 1)
    ]
    return Table(["rank", *keys, ranking.metric, "± 95%", "seeds", *losses, on_test(ranking.metric)], rows)


def results_table(rankings: Sequence[Ranking]) -> Table:
    """Every config, with the same columns whatever happened."""
    keys = list(rankings[0].rows[0].settings)
    rows: list[list[object]] = [
        [
            place if row.completed else "",
            *(row.settings[key] for key in keys),
            *(ranking.metric, row.mean, row.mean - row.half_width, row.mean + row.half_width, len(row.seeds)),
            *(*map(row.count, _LOSSES), row.test_mean, " ".join(seed.run.folder.path.name for seed in row.seeds)),
        ]
        for ranking in rankings
        for place, row in enumerate(ranking.rows, 1)
    ]
    return Table(["rank", *keys, "ranked_by", "mean", "low", "high", "seeds", *_LOSSES, "test_mean", "folders"], rows)


def casualties(trials: Sequence[Ended]) -> Table:
    lost = [ended for ended in trials if not ended.completed]
    return Table(["folder", "trial", "outcome"], [[e.run.folder.path.name, e.run.job.name, e.result] for e in lost])


def ranking_sections(ranking: Ranking, command: str | None) -> list[Section]:
    sentences = [
        "Each row is the mean of the seeds that completed, with its 95% t interval. A config that lost a seed ranks "
        "below all that lost none. The test score plays no part in the ranking.",
        "The top score flatters its config, which was picked for it; task=compare retests on fresh seeds.",
    ]
    sections = [Section(heading(ranking), sentences, ranking_table(ranking), command=command)]
    leaders = {row.name: [seed.run for seed in row.completed] for row in ranking.rows[:LEADERS] if row.completed}
    if not leaders:
        return sections
    note = "The rate and loss of the first seed, with every peak kept; the validation score is the mean of all."
    sections.append(Section("Curves of the leading configs", [note], figure=curves_figure(leaders)))
    if ranking.levels:
        note = "Grey: every config. Blue: the best config at each value, with its interval."
        sections.append(Section("Score against each setting", [note], figure=settings_figure(ranking)))
    if figure := heat_map(ranking):
        note = "Each cell holds its best config; brighter is better, and * marks one that lost a seed."
        sections.append(Section("Two settings together", [note], figure=figure))
    return sections
