"""The answer of `tune`: the settings to use, and their gain over today's."""

import contextlib
import math
import shlex

import numpy as np

from runner.analysis.digits import digits, supported
from runner.analysis.prose.verdicts import why_no_verdict
from runner.analysis.standings import settings_of
from runner.findings.stored import RATE, TODAY, TUNED, Condition, Contrast, Findings, Standing
from runner.overrides import USERS_KEYS, brief_keys, describe
from runner.settings import Array
from runner.statistics.outright import chance_of_all, only_others_diverge, wins_every_seed
from runner.training.command import placeholders_in
from runner.training.own.placeholders import command_of, pasted
from runner.training.trial import Trial
from runner.words import in_words, listed, naming, paragraphs


def is_tuned_advised(condition: Condition) -> bool:
    """Where there is a verdict, only if that shows the tuned settings to be better, or they win outright."""
    if pair := _pair(condition):
        # Seeds that share test rows, or the error of an estimate, win together by the same luck.
        are_independent = not (condition.design.has_row_scores or any(each.is_blurred for each in condition.candidates))
        if pair.verdict == "undecided" and are_independent and wins_every_seed(*_gains(condition)):
            return True
        return (pair.ahead == TUNED and pair.verdict == "better") or only_others_diverge(*_gains(condition))
    tuned, today = condition.by_name[TUNED], condition.by_name[TODAY]
    return tuned.has_score and (not today.has_score or (condition.leader is tuned and _plain_gain(condition) > 0))


def recipe_advice(findings: Findings, condition: Condition) -> str:
    tuned, today, pair = condition.by_name[TUNED], condition.by_name[TODAY], _pair(condition)
    score = _score_name(condition)
    if is_tuned_advised(condition):
        use = f"Use {as_typed(condition, tuned)}."
        if only_others_diverge(*_gains(condition)):
            return (
                f"{use} Today's settings diverged in {today.diverged} of {len(today.scores)} runs, and these in none."
            )
        if today.status == "not trained":
            return f"The best that was found is {as_typed(condition, tuned)}. There was no time to train today's."
        if not today.has_score:
            return f"{use} Today's settings gave no score to compare that with."
        if pair is None:
            gain = digits(_plain_gain(condition))
            return (
                f"{use} It did better than today's settings by {gain} in {score}. {why_no_verdict(findings, condition)}"
            )
        if pair.verdict == "better" and not pair.significant:
            return f"{use} It diverges less often than today's settings, with 95% confidence."
        gain, low, high = _gain(pair)
        if pair.verdict == "undecided":
            seeds = min(len(tuned.scores), len(today.scores))
            return (
                f"{use} It beat today's settings on all {seeds} fresh seeds, which luck does once in "
                f"{1 / chance_of_all(seeds):,.0f} times. Its mean gain in {score} is "
                f"{gain} ({low} to {high}, with 95% confidence)."
            )
        return f"{use} It beats today's settings by {gain} in {score} ({low} to {high}, with 95% confidence)."
    keep = "Keep today's settings."
    if pair is None or not pair.has_interval:
        return f"{keep} Nothing that was tried is shown to be better."
    gain, low, high = _gain(pair)
    if pair.ahead == TUNED and pair.significant and pair.verdict == "equivalent":
        finding = f"The best that was found gains less than the margin of {digits(condition.margin or 0)}"
    else:
        finding = "Nothing that was tried is shown to be better"
    return f"{keep} {finding}: the gain in {score} is {gain} ({low} to {high}, with 95% confidence)."


def edges(condition: Condition) -> str:
    """The advised settings that moved to an end of the numbers tried. The advice itself speaks of the rate."""
    tuned, today = (settings_of(condition, condition.by_name[name]) for name in (TUNED, TODAY))
    names = []
    for key, name in brief_keys(condition.tuned).items():
        with contextlib.suppress(KeyError, ValueError):  # its values are no numbers
            tried, chosen = {float(each.settings[key]) for each in condition.by_name[TUNED].tried}, float(tuned[key])
            has_moved = key != RATE and tuned[key] != today.get(key)
            if has_moved and len(tried) > 2 and chosen != 0 and chosen in (min(tried), max(tried)):
                names.append(name)
    sentence = "The best value of {} is at the edge of those tried, so one beyond it may be better."
    return naming(names, sentence) if is_tuned_advised(condition) else ""


def as_typed(condition: Condition, standing: Standing) -> str:
    """Its tuned settings as a script's own arguments, or else as overrides."""
    settings = settings_of(condition, standing)
    if not (standing.trial and "command" in standing.trial["config"]["model"]):
        return describe(settings)
    trial = Trial.from_data(standing.trial)
    command, words, shown = command_of(trial), [], set()
    for before, template, text in zip(["", *command.command], command.command, pasted(trial), strict=False):
        keys = settings.keys() & map(command.key_for, placeholders_in(template))
        if keys and text is not None:
            is_value = before.startswith("-") and "{" not in before and template.startswith("{") and text[:2] != "--"
            words += [before, text] if is_value else [text]
            shown |= keys
    others = {key.removeprefix(USERS_KEYS): value for key, value in settings.items() if key not in shown}
    return listed(paragraphs(shlex.join(words), describe(others) if others else ""))


def _gains(condition: Condition) -> list[Array]:
    sign = 1 if condition.design.maximize else -1
    return [sign * np.array(condition.by_name[name].scores, float) for name in (TUNED, TODAY)]


def _pair(condition: Condition) -> Contrast | None:
    return next(iter(condition.pairs), None)


def _gain(pair: Contrast) -> list[str]:
    return supported(pair.lead_of(TUNED), (pair.high - pair.low) / 2)


def _plain_gain(condition: Condition) -> float:
    """Of the means on fresh seeds if both have those, and else of the scores in tuning."""
    tuned, today = condition.by_name[TUNED], condition.by_name[TODAY]
    gap = tuned.mean - today.mean
    if math.isnan(gap):
        gap = tuned.tuning_score - today.tuning_score
    return gap if condition.design.maximize else -gap


def _score_name(condition: Condition) -> str:
    """As the script prints it, if that is a plain name."""
    score, trial = condition.design.score, condition.leader.trial
    label = (trial["config"]["model"].get("scores") or {}).get(score) if trial else None
    return label if isinstance(label, str) and "{}" not in label else in_words(score)
