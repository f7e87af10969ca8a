"""The evidence under one condition. The terminal shows that; the caveats, which seldom change, are for the report."""

import collections
import math

from runner.analysis.digits import digits
from runner.analysis.standings import means_of, open_pairs, rounded_up, status_of
from runner.findings.stored import Condition, Contrast, Findings
from runner.words import counted, direction, in_words, listed, naming, paragraph, paragraphs

MOST_OPEN_PAIRS = 3  # that get sentences. The table has them all


def evidence(findings: Findings, condition: Condition) -> list[str]:
    """The advice of `tune` has said all that there is to say of its one pair."""
    candidates = condition.candidates
    untrained = [each.name for each in candidates if each.scores and not each.has_score]
    unsteady = [each.name for each in candidates[1:] if each.diverged and each.has_score]
    blurred = [each.name for each in candidates if each.is_blurred]
    unit = condition.design.unit
    return paragraphs(
        "" if findings.task == "tune" else paragraph(lead(condition), *statuses(condition)),
        "" if findings.task == "tune" or condition.outlier else _open_pairs(findings, condition),
        naming(
            untrained, "Every run of {} diverged." if findings.source else "No rate trained {}: lower optimizer.lr."
        ),
        naming(unsteady, f"{{}} diverged in some {unit}s. Each of those counts as a loss."),
        naming(
            blurred, "The two estimates of the score disagree by more than the gap to {}: raise model.ais_temperatures."
        ),
    )


def lead(condition: Condition) -> str:
    leader, design = condition.leader, condition.design
    if not leader.has_score:
        return ""
    if math.isnan(leader.mean):
        return (
            f"{leader.name} leads in tuning, with a {in_words(design.tuning_score)} of "
            f"{digits(leader.tuning_score, 3)} ({direction(design.maximize)})."
        )
    return (
        f"{leader.name} leads, with a mean {in_words(design.score)} of {means_of(condition)[0]} "
        f"({direction(design.maximize)}) over {counted(len(leader.scores), design.unit)}."
    )


def statuses(condition: Condition) -> list[str]:
    """How the others stand against the leader or the baseline."""
    if not condition.judged:
        return []
    subject = f"The baseline, {condition.baseline}," if condition.baseline else "It"
    margin = f"the margin of {digits(condition.margin or 0)}"
    sentences = {
        "worse": f"{subject} is better than {{}}.",
        "better": f"{subject} is worse than {{}}.",
        "slightly worse": f"{subject} is really ahead of {{}}, but by less than {margin}.",
        "slightly better": f"{subject} is really behind {{}}, but by less than {margin}.",
        "equivalent": f"{subject} is equivalent to {{}}: no difference shows, and any is less than {margin}.",
        "ruled out": "Some other candidate is shown to be better than {}.",
        "screened only": "Nothing is claimed about {}, for want of fresh seeds.",
    }
    found = {each.name: status_of(condition, each) for each in condition.candidates}
    return paragraphs(
        *(naming((name for name in found if found[name] == status), text) for status, text in sentences.items())
    )


def why_no_verdict(findings: Findings, condition: Condition) -> str:
    if not findings.seed_matters:
        return "Your code takes no seed from runner, or ignores it, so there is no verdict, and that lead may be luck."
    if not any(each.has_score and each.status != "set aside" for each in condition.candidates[1:]):
        return "No other candidate could be trained, so there is no verdict."
    if any(each.scores for each in condition.candidates):
        return "There are too few fresh seeds for a verdict, so that lead may be luck."
    return "Nothing was tested on fresh seeds, so that lead may be luck."


def failures(findings: Findings) -> list[str]:
    """Each candidate that was set aside is named with its error."""
    found = []
    for condition in findings.conditions:
        where = f" under {condition.name}" if len(findings.conditions) > 1 else ""
        for each in condition.candidates:
            count, error = counted(each.failed, "training"), each.error.strip().rpartition("\n")[2]
            if each.status == "set aside":
                found.append(f"{each.name} was set aside{where}, since {count} failed: {error}")
            elif each.failed:
                found.append(
                    f"{count} of {each.name} failed{where}, which counts neither for it nor against it: {error}"
                )
    return found


def caveats(condition: Condition) -> list[str]:
    most, unit = max(len(each.scores) for each in condition.candidates), condition.design.unit
    stopped = (each for each in condition.candidates if each.was_stopped and len(each.scores) < most)
    ends = (f"{each.name} after {counted(len(each.scores), unit)}" for each in stopped)
    return paragraphs(naming(ends, "A candidate is stopped once it is shown worse: {}."))


def _open_pairs(findings: Findings, condition: Condition) -> str:
    """A forecast takes the gap that was seen for the truth, so it is no promise. Within a budget there is none."""
    found = collections.defaultdict[str, list[str]](list)
    for name, pair in open_pairs(condition).items():
        if not pair.has_interval:
            finding = "the scores are too few, or too alike, to give an interval."
        elif pair.significant and not condition.design.paired:
            finding = "they seem to differ, but one has too few runs to be sure."
        else:
            finding = paragraph("too close to call.", "" if findings.has_budget else _forecast(pair, condition))
        found[finding].append(name)
    sentences = [f"{condition.reference} against {listed(names)}: {finding}" for finding, names in found.items()]
    return paragraph(*sentences[:MOST_OPEN_PAIRS])


def _forecast(pair: Contrast, condition: Condition) -> str:
    unit = condition.design.unit
    if pair.seeds_needed:
        return f"Deciding it takes about {counted(rounded_up(pair.seeds_needed), unit)} if the gap holds, often more."
    if not (pair.needs_data or pair.data_needed):
        return ""
    rows = f" about {digits(pair.data_needed)} times the rows," if pair.data_needed and pair.data_needed >= 1.1 else ""
    return f"More {unit}s are unlikely to decide it: that takes more data,{rows} or a wider margin."
