"""What to use, and how sure that is. Whatever casts doubt on the advice is part of it."""

import math

from runner.analysis.digits import digits
from runner.analysis.prose.recipe import is_tuned_advised, recipe_advice
from runner.analysis.prose.verdicts import why_no_verdict
from runner.analysis.standings import bound_of, others_of, settings_of
from runner.findings.stored import RATE, TUNED, Across, Condition, Findings, Standing
from runner.overrides import describe, shortened
from runner.words import counted, in_words, listed, naming, paragraph


def advice(findings: Findings, condition: Condition) -> str:
    """Under one condition, once the comparison has finished."""
    leader = condition.leader
    if not leader.has_score:
        remedy = " Lower optimizer.lr." if leader.diverged or (leader.best and leader.best.diverged) else ""
        return f"No training gave a score, so there is no advice.{remedy}"
    if condition.outlier and findings.source:
        return (
            f"Do not choose by the mean score. One {findings.source.seed}, {condition.outlier.name}, decides that "
            f"mean: without it {condition.outlier.favourite} would lead. If those are data sets and not seeds, give "
            "their column as across."
        )
    if findings.task == "tune":
        text, tuned = recipe_advice(findings, condition), condition.by_name[TUNED]
        return paragraph(text, _risk(condition, tuned), _edge(tuned)) if is_tuned_advised(condition) else text
    column = f"{findings.source.candidate[0]} " if findings.source and leader.name.isdigit() else ""
    rivals = [each.name for each in condition.candidates[1:] if each.is_at_edge and each.scores and each.has_score]
    return paragraph(
        f"Use {column}{leader.name}{at_settings(condition, leader)}.",
        _bound(condition) if condition.judged else why_no_verdict(findings, condition),
        _risk(condition, leader),
        _edge(leader),
        naming(rivals, "A rate beyond those tried may do better for {}."),
    )


def advice_under_each(findings: Findings) -> list[str]:
    texts = {each.name: advice(findings, each) for each in findings.conditions}
    return [f"Under {name}, {text[0].lower()}{text[1:]}" for name, text in texts.items()]


def overall_advice(findings: Findings, across: Across, noun: str) -> str:
    leader = across.leader
    is_tied = any(each.mean_rank == leader.mean_rank for each in across.candidates[1:])
    if across.units < across.fewest_units:
        sureness = "That is too few to show that it is best elsewhere."
    elif across.baseline and leader.status == "better":
        sureness = f"It is better than the baseline, {across.baseline}, with 95% confidence."
    elif across.baseline and across.baseline != leader.name:
        sureness = f"It is not shown to be better than the baseline, {across.baseline}."
    elif across.named("undecided") or across.named("better"):
        sureness = naming(across.named("undecided") + across.named("better"), "It is not shown to beat {}.", "or")
    else:
        sureness = "It is better than every other candidate, with 95% confidence."
    own = [(each, each.by_name[leader.name]) for each in findings.conditions if not findings.source]
    return paragraph(
        f"Use {leader.name}, which {'ties for the best rank' if is_tied else 'ranks best'} over "
        f"{counted(len(leader.ranks), noun)}.",
        sureness,
        naming((f"{at_settings(each, one).strip()} under {each.name}" for each, one in own), "Train it {}."),
        naming((each.name for each, one in own if one.is_at_edge), "A rate beyond those tried may do better under {}."),
    )


def at_settings(condition: Condition, standing: Standing) -> str:
    """What follows its name, as in " at a peak rate of 0.4, with optimizer.momentum=0.9"."""
    rate, others = settings_of(condition, standing).get(RATE), others_of(condition, standing)
    parts = [f" at a peak rate of {shortened(rate)}"] if rate else []
    return ",".join([*parts, f" with {describe(others)}"] if others else parts)


def _bound(condition: Condition) -> str:
    rival = "candidate" if len(condition.judged) == len(condition.candidates) else "tested candidate"
    bound, mean = bound_of(condition), abs(condition.leader.mean)
    if bound is None:
        return f"These runs cannot tell by how much another {rival} may be better."
    if not bound:
        return f"No other {rival} is better, with 95% confidence."
    share = f" ({digits(100 * bound / mean)}%)" if bound < mean else ""
    return (
        f"If another {rival} is better, it is by at most {digits(bound)} in {in_words(condition.design.score)}{share}, "
        "with 95% confidence."
    )


def _risk(condition: Condition, standing: Standing) -> str:
    best = standing.best
    if standing.diverged:
        return (
            f"But it diverged in {standing.diverged} of {counted(len(standing.scores), condition.design.unit)}, so its "
            f"risk of diverging may be as high as {digits(100 * standing.highest_risk)}%."
        )
    if best and best.diverged:
        return f"But at that rate it diverged in {best.diverged} of {best.trainings} trainings: a lower one is safer."
    if condition.has_leader_run_diverged:
        return "But at that rate it diverged on the plain split of the data: a lower one is safer."
    return ""


def _edge(standing: Standing) -> str:
    if not (standing.is_at_edge and standing.best and standing.best.rate):
        return ""
    rates = [each.rate or math.nan for each in standing.tried if each.share == 1]
    ends = {"lower": min(rates, default=None), "higher": max(rates, default=None)}
    sides = [side for side, rate in ends.items() if rate == standing.best.rate] or list(ends)
    return f"That rate is at the edge of those tried, so a {listed(sides, 'or')} one may be better."
