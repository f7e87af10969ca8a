"""Takes the look that a method asks for."""

from collections.abc import Collection, Sequence

from runner.methods.history import History, Judge, Look
from runner.statistics import looks, verdict
from runner.statistics.samples import Sample


def take_look(
    history: History, asked: Judge, samples: Sequence[Sample], margin: float | None, share: float = 1
) -> Look:
    """`samples` holds all the tests of each candidate that has any. `share` is the condition's, of the error rate."""
    taken = history.standing_looks
    before = taken[-1].stopped if taken else ()
    look = Look(asked.level, asked.next_level, {sample.name: len(sample.gains) for sample in samples}, before)
    found = verdict_at([*taken, look], samples, margin, history.baseline, share)
    stopped = looks.stopped_after(found)
    can_go_on = asked.horizon > max(look.counts.values())
    return look._replace(
        stopped=sorted(stopped) if can_go_on else before,
        is_decided=_is_decided(found, stopped),
        is_worth_going_on=can_go_on and looks.is_worth_going_on(found, stopped, asked.horizon),
        ends_budget=asked.ends_budget,
        trainings=len(history.trainings),
    )


def verdict_at(
    taken: Sequence[Look], samples: Sequence[Sample], margin: float | None, baseline: str | None, share: float = 1
) -> verdict.Verdict:
    """As of the last standing look. Later replicates give no verdict, or a user who watched would see false ones."""
    last = taken[-1]
    seen = [sample.first(last.counts[sample.name]) for sample in samples if sample.name in last.counts]
    # A look at the same replicates with a higher level is no second chance to be wrong: it replaces the first.
    by_counts = {
        tuple(sorted(each.counts.items())): verdict.Look(share * each.level, dict(each.counts)) for each in taken
    }
    return verdict.Verdict(
        seen,
        margin,
        baseline if baseline in last.counts else None,
        looks=list(by_counts.values()),
        next_level=share * last.next_level,
        stopped=last.stopped,
    )


def _is_decided(found: verdict.Verdict, stopped: Collection[str]) -> bool:
    return all(pair.other(found.reference) in stopped for pair in found.undecided)
