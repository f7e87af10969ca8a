"""Several data sets or conditions, side by side."""

import itertools
from collections.abc import Sequence

from runner.analysis.digits import digits
from runner.findings.stored import Across, Condition
from runner.words import counted, direction, in_words, listed, naming, paragraph, paragraphs

METHOD = (
    "The overall verdict takes the data set as its unit, so it speaks of further data sets like these. The candidates "
    "are ordered by mean rank. A pair's gaps, each divided by the spread of its runs, are put to Wilcoxon's exact "
    "signed-rank test. By Holm's correction, the chance of any false overall verdict is at most 5%."
)


def evidence(across: Across, conditions: Sequence[Condition], noun: str) -> list[str]:
    leader = across.leader
    level = [each.name for each in across.candidates[1:] if each.mean_rank == leader.mean_rank]
    lead = paragraph(
        f"{leader.name} has the best mean rank, {digits(leader.mean_rank, 3)}, among {len(across.candidates)} "
        f"candidates over {counted(len(leader.ranks), noun)}, by {scores(conditions)}.",
        naming(level, "It shares that rank with {}."),
    )
    if across.units < across.fewest_units:
        verdict = paragraph(
            "Those that share their test rows count as one data set." if across.units < len(leader.ranks) else "",
            f"An overall verdict on these candidates takes at least {across.fewest_units} data sets, and there "
            f"{'is' if across.units == 1 else 'are'} {across.units}. So this ranking may not hold on others.",
        )
    else:
        subject = f"the baseline, {across.baseline}," if across.baseline else "it"
        verdict = paragraph(
            naming(across.named("worse"), f"Overall, {subject} is better than {{}}."),
            naming(across.named("better"), f"Overall, {subject} is worse than {{}}."),
            naming(across.named("undecided"), f"It takes more {noun}s to separate {across.reference} from {{}}.", "or"),
        )
    outlier = across.outlier and (
        f"By mean score {across.outlier.favourite} would lead, but only because of one {noun}, {across.outlier.name}."
    )
    unranked = naming(across.unranked, "The ranks leave out {}, where some candidate has no runs.")
    return paragraphs(lead, verdict, outlier or "", unranked)


def scores(conditions: Sequence[Condition]) -> str:
    designs = (each.design for each in conditions)
    return listed(dict.fromkeys(f"{in_words(each.score)} ({direction(each.maximize)})" for each in designs), "or")


def caveats(across: Across) -> list[str]:
    is_odd = across.leader.status == "undecided" and across.named("better")
    return paragraphs(
        f"A verdict weighs the size of each win and loss, and a rank does not. So {across.leader.name} can rank first, "
        "and still be undecided."
        if is_odd
        else "",
        f"Wins, ties and losses are against {across.reference}, each by its own 95% interval, or by the scores alone "
        "where there is a single run. Unlike the verdicts, they do not allow for the number of comparisons.",
    )


def changes(conditions: Sequence[Condition]) -> list[str]:
    """Where the answer changes, and whether that is more than luck."""
    beaten = {name for each in conditions for name in each.beaten}
    found = []
    for before, after in itertools.pairwise(conditions):
        first, second = before.leader.name, after.leader.name
        if first != second:
            elsewhere = {first: after, second: before}
            shown = [
                f"{name} is worse under {other.name}." for name, other in elsewhere.items() if name in other.beaten
            ]
            change = f"The leader changes from {first} under {before.name} to {second} under {after.name}."
            found.append(paragraph(change, *shown or ["That may be luck, as neither is shown worse."]))
    if not found:
        found.append(f"{conditions[0].leader.name} leads under every condition{'' if beaten else ', perhaps by luck'}.")
    if not beaten:
        return [*found, "No condition shows any candidate to be worse than another."]
    unbeaten = [name for name in conditions[-1].by_name if name not in beaten]
    return [
        *found,
        naming(unbeaten, "No condition shows {} to be worse.", "or") or "Each is worse under some condition.",
    ]
