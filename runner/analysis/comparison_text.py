"""What a comparison's report says of its set-up and its method, and of its conditions together."""

import itertools
from collections.abc import Sequence

from runner.analysis.comparison import Comparison
from runner.analysis.tables import DataFrame, frame
from runner.overrides import PEAK_KEYS, as_text, describe, flatten
from runner.training.trial import PARTS, Trial


def settings_of(trial: Trial) -> dict[str, str]:
    choices = {part: trial.choices[part] for part in PARTS if part in trial.choices}
    flat = flatten({part: trial.config[part] for part in PARTS})
    flat = {key: int(x) if isinstance(x, float) and x.is_integer() and abs(x) < 1e6 else x for key, x in flat.items()}
    return choices | {key: as_text(x) for key, x in flat.items() if key not in PEAK_KEYS and "_target_" not in key}


def differing(comparison: Comparison) -> DataFrame:
    """Every setting in which the candidates are not alike, whether it was typed or is a default."""
    each = {candidate.name: settings_of(candidate.best.trial) for candidate in comparison.candidates}
    keys = sorted({key for own in each.values() for key in own}, key=lambda key: (PARTS.index(key.split(".")[0]), key))
    keys = [key for key in keys if len({own.get(key, "null") for own in each.values()}) > 1]
    return frame(
        {"setting": keys} | {name + " " * (name == "setting"): list(map(own.get, keys)) for name, own in each.items()}
    )


def setup(comparison: Comparison) -> list[str]:
    each = [settings_of(candidate.best.trial) for candidate in comparison.candidates]
    shared = {key: x for key, x in each[0].items() if x not in ("null", "[]") and all(o.get(key) == x for o in each)}
    trial, metric = comparison.leader.best.trial, comparison.metric
    data = trial.config["data"].get("path") or trial.choices.get("data", "the data")
    model = trial.config["model"].get("fn") or f"an {trial.kind.upper()}"
    said = [f"{len(each)} candidates train {model} on {data}, and are judged by {metric.test}: {metric.direction}."]
    for part in ("model", "train", "optimizer", "schedule"):
        if own := {key.partition(".")[2]: x for key, x in shared.items() if key.startswith(f"{part}.")}:
            said.append(f"In all of them, {part}{f' ({shared[part]})' if part in shared else ''}: {describe(own)}.")
    return said


def method(comparisons: Sequence[Comparison], *, climbed: bool) -> str:
    last = comparisons[-1]
    verdict, run = last.verdict, last.leader.runs[0]
    together = f"{len(verdict.pairs)} pair(s)" + f" in each of {len(comparisons)} conditions" * (len(comparisons) > 1)
    rule = (
        f"A pair is equivalent if its interval lies within ±{verdict.margin:.2g}; otherwise one candidate is better if "
        "the interval excludes zero."
    )
    if "replicate" not in run.trial.tags:
        return (
            "Each candidate's rate was tuned once on validation rows, and retested on fresh seeds. Paired t intervals "
            f"hold together at 95% over {together}, by Bonferroni's correction. {rule} {last.coverage}"
        )
    rows = [each.rows["rows"].tobytes() for each in last.leader.completed if each.rows]
    split = "has its own seed and split of the data"
    if run.trial.config["data"]["_target_"].endswith(".NoData"):
        split = "has its own seed"
    elif len(set(rows)) == 1 < len(rows):
        split = "has its own seed and validation rows, and all share one test set"
    elif rows:
        split = "is one fold of a repeated cross-validation, with its own seed and validation rows"
    tuned = "".join(f" and {key}" for key in last.leader.best.others)
    search = "by climbing from three neighbouring rates" if climbed else f"over {len(last.leader.ladder)} rates"
    variance = (
        "the sum of a term for the sampling of rows, from each row's mean difference, and a term for the spread of "
        "the replicates beyond what their rows explain"
        if rows
        else "that of the replicates' differences"
    )
    counts = ", ".join(str(max(look.counts.values())) for look in verdict.looks)
    return (
        f"Each replicate {split}. Within it, every candidate's peak rate{tuned} were tuned on the validation rows "
        f"alone, {search} around the best of a pilot, and the chosen trial was scored on the test rows. Candidates "
        f"are paired by replicate, and the variance of a mean difference is {variance}. The t intervals hold together "
        f"at 95% over {together} and over every look (here at {counts} replicates), those of a later extension too, by "
        f"Bonferroni's correction. {rule} A replicate that diverged counts as a loss by the widest gap seen in its "
        f"pair. The ± beside a mean is the spread of the replicates alone. {last.coverage}"
    ).replace("rate were", "rate was")


def conditions_table(comparisons: Sequence[Comparison]) -> DataFrame:
    return frame(
        each.condition
        | {"leader": each.leader.name, "settings": each.leader.settings, "score": each.table()[each.metric.test][0]}
        | {"may cost": each.verdict.cost, "shown worse": ", ".join(_beaten(each)) or None}
        for each in comparisons
    )


def changes(comparisons: Sequence[Comparison]) -> list[str]:
    """Where the answer changes, and whether that is more than luck."""
    said = []
    for before, after in itertools.pairwise(comparisons):
        old, new = before.leader.name, after.leader.name
        if old != new:
            places = [(old, after), (new, before)]
            shown = [f"{name} is worse at {describe(at.condition)}" for name, at in places if name in _beaten(at)]
            said.append(
                f"The leader changes from {old} at {describe(before.condition)} to {new} at "
                f"{describe(after.condition)}: {' and '.join(shown) or 'that may be luck, as neither is shown worse'}."
            )
    beaten = {name for each in comparisons for name in _beaten(each)}
    safe = [candidate.name for candidate in comparisons[-1].candidates if candidate.name not in beaten]
    return [
        *(said or [f"{comparisons[0].leader.name} leads under every condition."]),
        f"Never shown worse: {', '.join(safe)}." if safe else "Every candidate is worse under some condition.",
    ]


def _beaten(comparison: Comparison) -> list[str]:
    return list(dict.fromkeys(pair.behind for pair in comparison.verdict.pairs if pair.verdict == "better"))
