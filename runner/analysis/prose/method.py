"""How a comparison was made, and so what its intervals allow for."""

from runner.analysis.digits import digits
from runner.analysis.prose import across
from runner.findings.stored import RATE, Condition, Design, Findings, Source
from runner.words import counted, in_words, listed, naming, paragraph, paragraphs


def coverage(findings: Findings) -> list[str]:
    if findings.source:
        return _coverage_elsewhere(findings.source)
    return list(dict.fromkeys(_coverage(each.design) for each in findings.conditions if each.judged))


def method(findings: Findings) -> list[str]:
    judged = [each for each in findings.conditions if each.judged]
    making = _pairing(findings, findings.source) if findings.source else _making(findings, findings.main)
    if not judged:
        return [making]
    pairs = counted(sum(len(each.pairs) for each in judged), "pair")
    counts = naming(findings.main.looks, f" (here at {{}} {findings.main.design.unit}s)")
    looks = "" if findings.source else f" and over every look{counts}, those of a later extension too"
    intervals = (
        f"By Bonferroni's correction, the t intervals of the gaps hold together at 95% over {pairs}{looks}. The ± "
        "beside a mean is the 95% interval of that candidate's runs alone: two may overlap where a gap is real."
    )
    return paragraphs(making, intervals, _rule(judged), across.METHOD if findings.across else "")


def _coverage(design: Design) -> str:
    """The luck of tuning is allowed for only where each replicate was tuned anew."""
    allowed, fixed = ["seeds"], []
    if design.has_one_split:
        fixed.append("this split of the data")
    elif not design.has_row_scores and not design.has_own_data:
        allowed.append("splits")
    if design.has_row_scores:
        allowed.append("test groups" if design.has_groups else "test rows")
    else:
        fixed.append("these rows")
    if design.is_tuned_in_each_replicate:
        allowed.append("tuned rates")
    else:
        fixed.insert(0, "these settings")
    if not design.has_test_score:
        reach = f"There is no test score, so they are of {in_words(design.score)}, on seeds that tuning never saw."
    elif not design.has_row_scores:
        reach = f"To allow for the rows too, a function can return {design.score} for each test row."
    elif design.has_own_data:
        reach = "They take the test rows as independent, and do not allow for the choice of your training rows."
    elif design.is_in_time_order:
        reach = "They hold for later rows only if the future behaves as the test period did."
    else:
        reach = "They should hold on new data from the same source."
    return f"The intervals allow for the choice of {listed(allowed)}{naming(fixed, ', and hold only for {}')}. {reach}"


def _coverage_elsewhere(source: Source) -> list[str]:
    return paragraphs(
        naming(source.tuned, "No run both picked a {} and scored it, so the search does not flatter the scores."),
        "The intervals allow for what varied from run to run, and no more: not the luck of the rows"
        f"{'' if source.tuned else ', nor of any tuning that was done once'}. Judging again after each new run would "
        "invite a false winner: if you add runs, fix their number first, and wait for all.",
    )


def _making(findings: Findings, condition: Condition) -> str:
    design = condition.design
    tuned = listed("peak rate" if key == RATE else key for key in condition.tuned) or "settings"
    if not design.is_tuned_in_each_replicate:
        has_short_runs = any(each.share < 1 for standing in condition.candidates for each in standing.tried)
        return paragraph(
            f"A search chose the {tuned} once, by validation scores alone.",
            "Some of its runs were short, each with its whole schedule." if has_short_runs else "",
            "Today's settings were left as they are." if findings.task == "tune" else "",
            "Those that were tested were then trained on fresh seeds, the same for all, and only those runs are judged."
            if condition.judged
            else "",
        )
    return (
        f"Each replicate has its own seed{'' if design.has_own_data else ' and split of the data'}. Within it, each "
        f"candidate's {tuned} came from a search on the validation rows alone, and the chosen trial was scored on the "
        "test rows. Candidates are paired by replicate. The table's rate is the best on average over the replicates."
    )


def _pairing(findings: Findings, source: Source) -> str:
    paired = [each.design.paired for each in findings.conditions]
    where = "" if all(paired) else " where all the candidates have the same seeds"
    return paragraph(
        f"Runs are paired by {source.seed or 'seed'}{where}." if any(paired) else "",
        ""
        if all(paired)
        else "Unpaired runs get Welch's intervals. Where their counts are unequal, a verdict must also hold with the "
        "degrees of freedom of the smaller one.",
        naming(
            source.tuned,
            "Each half of a candidate's runs scores the {} that the other half picks. An interval is widened by as "
            "much as the best setting's plain mean lies beyond that score.",
        ),
    )


def _rule(conditions: list[Condition]) -> str:
    margin = "each one's own, in the table of leaders" if conditions[1:] else f"±{digits(conditions[0].margin or 0)}"
    has_divergences = any(each.diverged for condition in conditions for each in condition.candidates)
    return paragraph(
        f"A pair is equivalent if its interval lies within the margin: {margin}. Otherwise one candidate is better if "
        "the interval excludes zero. The margin is 1% of the best score, unless it is set.",
        "A run that diverged counts as a loss by the widest gap seen in its pair, or by the margin if that is wider. "
        "The candidate ahead is also better if Fisher's exact test shows that it diverges less."
        if has_divergences
        else "",
    )
