"""Whether what the method says of its finalists is true, in one replay."""

import math
from collections.abc import Sequence

from benchmarks.budget.methods import Ours
from benchmarks.budget.worlds import Replay


def intervals_hold(replay: Replay, budget: int, candidates: int) -> bool | None:
    """Whether every interval of the answer holds its pair's true gap. None if it gives no interval."""
    method = Ours(replay, candidates)
    *_, verdict = method.verdicts(budget)
    pairs = [pair for pair in verdict.pairs if not math.isnan(pair.difference)] if verdict else []
    if not pairs:
        return None
    truth = {name: replay.world.truth[method.choice_of(name)] for name in method.search.finalists}
    return all(pair.low <= truth[pair.behind] - truth[pair.ahead] <= pair.high for pair in pairs)


def has_false_winner(replay: Replay, candidates: int, budgets: Sequence[int]) -> bool:
    """For a user who reads the standings after every seed, and raises the budget until one is "better".

    With no margin, no difference is too small to be called so.
    """
    method = Ours(replay, candidates, margin=0)
    return any(
        pair.verdict == "better"
        for budget in budgets
        for verdict in method.verdicts(budget, most_at_once=1)
        for pair in (verdict.pairs if verdict else [])
    )
