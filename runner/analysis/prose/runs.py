"""Sweeps, and what any result says of its runs."""

from runner.analysis.ranking import Ranking
from runner.findings.stored import RATE
from runner.overrides import as_text, describe
from runner.training.trial import Trial
from runner.words import counted, direction, in_words, paragraph


def rate_is_for(trial: Trial) -> str:
    """The optimizer, without which a rate means nothing."""
    model, node = trial.config["model"], trial.config["optimizer"]
    name = trial.choices.get("optimizer") or node["_target_"].rpartition(".")[2]
    settings = {key: as_text(value) for key, value in node.items() if value and key not in ("_target_", "lr")}
    if "command" in model:
        optimizer = f"the script's own optimizer{f', {name}' if '{optimizer' in str(model['command']) else ''}"
    elif "fn" in model:
        optimizer = f"the optimizer that {model['fn']} builds. It was offered {name}, as trial.optimizer"
    else:
        optimizer = f"the optimizer {name}{f' ({describe(settings)})' if settings else ''}"
    return f"The rate is for {optimizer}. With another optimizer, model or batch size, tune it again."


def sweep_advice(ranking: Ranking, score: str) -> str:
    best, name = ranking.rows[0], in_words(ranking.metric.val)
    if not best.completed:
        has_diverged = any(row.count("diverged") for row in ranking.rows)
        return "No trial completed. Lower optimizer.lr." if has_diverged else "No trial completed."
    if len(ranking.rows) == 1:
        return f"The mean {name} is {score}, over {counted(len(best.completed), 'seed')}."
    if len(best.completed) == 1:
        sureness = "That is of one seed, so its lead may be luck."
    elif close := ranking.close_rows:
        sureness = f"Its lead may be luck: its interval overlaps that of {counted(len(close), 'other config')}."
    else:
        sureness = "No other config's interval overlaps its own, but a sweep does not test that lead."
    rates = ranking.levels.get(RATE)
    side = {rates[0]: "lower", rates[-1]: "higher"}.get(best.settings[RATE]) if rates else None
    return paragraph(
        f"Use {best.name}, which has the best {name} here, {score}.",
        sureness,
        "" if best.is_whole else f"Only {len(best.completed)} of its {len(best.seeds)} seeds completed.",
        f"That rate is at the edge of those tried, so a {side} one may be better." if side else "",
    )


def sweep_caveats(ranking: Ranking) -> list[str]:
    better = direction(ranking.metric.maximize)
    caveats = [
        f"These are trials of {ranking.title}, ranked by {ranking.metric.val} ({better}). Each row "
        "is the mean of the seeds that completed, with its 95% interval."
    ]
    if len(ranking.rows) > 1 and ranking.rows[0].completed:
        if not all(row.is_whole for row in ranking.rows):
            caveats.append("A config that diverged or failed on some seed ranks below all that never did.")
        caveats.append(
            "The top score flatters its config, which was picked for it, and holds for this one split of the data. "
            "The test score plays no part in the ranking."
        )
    return caveats
