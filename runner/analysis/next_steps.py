"""The comparisons that would follow a run or a sweep, as overrides."""

from collections.abc import Sequence

from runner.analysis.ranking import Ranking
from runner.overrides import PEAK_KEYS, key_of

MOST_RIVALS = 3


def comparison_of_schedules(overrides: Sequence[str]) -> list[str]:
    """The usual schedules, on what a run with these overrides trained."""
    return ["task=compare", *(text for text in overrides if key_of(text).partition(".")[0] not in ("schedule", "task"))]


def comparison_of_configs(ranking: Ranking) -> list[str]:
    """The best configs that differ in more than the rate, which a comparison tunes. Empty if there are not two."""
    keys = [key for key in ranking.levels if key not in PEAK_KEYS]
    rivals: dict[tuple[str, ...], int] = {}  # the rank of each one's best row
    for rank, row in enumerate(ranking.contenders, 1):
        rivals.setdefault(tuple(row.settings[key] for key in keys), rank)
    if len(rivals) < 2:
        return []
    best = list(rivals)[:MOST_RIVALS]
    shared = [text for text in ranking.rows[0].seeds[0].trial.overrides if key_of(text) not in (*keys, "seed", "task")]
    if keys in (["schedule"], ["optimizer"]):
        return ["task=compare", f"task.{keys[0]}s=[{','.join(name for (name,) in best)}]", *shared]
    candidates = []
    for values in best:
        settings = ",".join(f"{key}:{value}" for key, value in zip(keys, values, strict=True))
        candidates.append(f"rank{rivals[values]}:{{{settings}}}")
    return ["task=compare", f"task.candidates={{{','.join(candidates)}}}", *shared]
