"""The sections that only the report has."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from runner.analysis.comparisons import answer, tables
from runner.analysis.comparisons.setup import setup_section
from runner.analysis.plots import curves, tuning, verdicts
from runner.analysis.prose import across
from runner.analysis.report import Section
from runner.analysis.standings import rate_of
from runner.analysis.tables import Table
from runner.findings.stored import MOST_PAIRS, TUNED, Condition, Findings, Standing
from runner.overrides import brief_keys
from runner.styles import Style
from runner.training.run import Run
from runner.training.trial import Trial
from runner.words import in_words, paragraph


def across_sections(findings: Findings, styles: Mapping[str, Style]) -> list[Section]:
    """Of several conditions: whichever of the overall verdict and the leaders is not the answer, and the scores."""
    overall, noun, conditions = findings.across, answer.noun_of(findings), findings.conditions
    found = []
    if overall:
        caption = (
            f"Diamonds are mean ranks, and grey dots the ranks on single {noun}s, larger where a rank is commoner. "
            f"A hollow diamond is not shown to differ from {overall.reference}."
        )
        found.append(
            answer.leaders_section(findings) if findings.by_rank else answer.overall_section(findings, overall)
        )
        found.append(Section("Ranks", [caption], figure=verdicts.ranks_figure(overall, styles), name="overall"))
    name, heading = "scores" if findings.source else "conditions", f"Scores by {noun}"
    caption = f"Each candidate's mean {across.scores(conditions)}, with the 95% interval of its own runs."
    first, *others = verdicts.scores_figures(conditions, styles)
    found.append(Section(heading, [caption], tables.scores_table(conditions, list(styles)), first, name))
    return found + [
        Section(f"{heading}, part {n}", figure=each, name=f"{name}_{n}") for n, each in enumerate(others, 2)
    ]


def pair_sections(findings: Findings, condition: Condition, styles: Mapping[str, Style]) -> list[Section]:
    if not condition.pairs or findings.task == "tune":  # whose advice has its one interval
        return []
    design, reference, is_whole = condition.design, condition.reference, len(condition.pairs) <= MOST_PAIRS
    differences = (
        f"Each candidate against {reference}, with intervals that hold together at 95%. One that lies wholly inside "
        "the shaded margin is too small to matter. Otherwise one to the right of zero is worse, and one to its left "
        "better."
    )
    are_unequal = design.paired and len({len(condition.by_name[name].scores) for name in condition.judged}) > 1
    unequal = f"It is taken over the {design.unit}s that both have, so it may differ from that of their means."
    pairs = paragraph(
        "Each verdict is that of the candidate ahead against the one behind. The gap is its lead in "
        f"{in_words(design.score)}, with bounds that hold together at 95%.",
        unequal if are_unequal else "",
    )
    table = tables.pairs_table(findings, condition, condition.pairs if is_whole else [*condition.against.values()])
    return [
        Section(
            "Differences", [differences], figure=verdicts.differences_figure(condition, styles), name="differences"
        ),
        Section("Every pair" if is_whole else f"Every pair with {reference}", [pairs], table, name="pairs"),
    ]


def training_sections(
    findings: Findings,
    condition: Condition,
    styles: Mapping[str, Style],
    completed: Callable[[Standing], Sequence[Run]],
) -> list[Section]:
    """What tuning tried, the leaders' curves, and what the candidates share."""
    found = _tuning_sections(findings, condition, styles)
    trials = {each.name: Trial.from_data(each.trial) for each in condition.candidates if each.trial}
    trained = {each.name: runs for each in condition.candidates[: curves.LEADERS] if (runs := completed(each))}
    peaks = {each.name: rate_of(condition, each) for each in condition.candidates}
    if trained:
        found += curves.runs_section(trained, styles, trials[condition.leader.name].running_metric.val, peaks)
    return [*found, setup_section(trials, condition.design)]


def numbered(sections: Sequence[Section], condition: Condition, number: int) -> list[Section]:
    return [
        replace(each, heading=f"{condition.name}: {each.heading.lower()}", name=f"{each.name}_{number}")
        for each in sections
    ]


def _tuning_sections(findings: Findings, condition: Condition, styles: Mapping[str, Style]) -> list[Section]:
    figure = tuning.tried_figure(condition, styles, are_scattered=findings.has_budget)
    if figure is None:
        return []
    caption = "The plot has the validation scores of full tuning runs, with the choice ringed. A cross is a divergence."
    if findings.has_budget:
        caption += " The choice also weighs similar runs and each seed's luck, so it need not have the best score."
    if findings.task != "tune":
        heading = "Score against each setting" if findings.has_budget and condition.tuned[1:] else "Score against rate"
        return [Section(heading, [caption], figure=figure, name="rates")]
    tuned = condition.by_name[TUNED]
    caption += " A dashed line is today's value. The other settings vary from dot to dot."
    found = [Section("What was tried", [caption], tables.tried_table(condition, tuned), figure, "tried")]
    if shares := dict(sorted(tuned.importance.items(), key=lambda item: -item[1])):
        caption = (
            "An estimate, from the few trainings of the search: each setting's share of the variation in the score, "
            "over the values that were searched. It has no interval, and another search may give other shares."
        )
        percent = [round(100 * share) for share in shares.values()]
        data = Table.of({"setting": key, "estimated share": share} for key, share in shares.items()).data
        table = Table(data, {"setting": [*brief_keys([*shares]).values()], "estimated share (%)": percent})
        found.append(Section("How much each setting seems to matter", [caption], table, name="importance"))
    return found
