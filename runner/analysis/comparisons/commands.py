"""What to run after a comparison."""

import shlex
from pathlib import Path

from runner.analysis.prose.recipe import is_tuned_advised
from runner.analysis.standings import open_pairs, rounded_up
from runner.findings.stored import TODAY, TUNED, Condition, Findings
from runner.overrides import command
from runner.records.folder import RATES
from runner.study.study import Study
from runner.training.own.placeholders import command_of, values_of
from runner.training.trial import Trial


def next_commands(findings: Findings, study: Study) -> dict[str, str]:
    """Each under its caption."""
    if not findings.is_finished:
        return {"Unless it is still running, this finishes it": study.resume_command} if findings.can_go_on else {}
    main = findings.main
    commands = _extension(findings, study) if findings.can_go_on else {}
    if findings.leader is None or (findings.task == "tune" and not is_tuned_advised(main)):
        return commands
    caption = "To rerun the leader" if main.leader.name == findings.leader else f"To rerun {main.leader.name}"
    if findings.task == "tune":
        caption = "To train with those settings"
    return commands | {
        f"{caption}, under {main.name}" if findings.conditions[1:] else caption: rerun(findings, main, study)
    }


def rerun(findings: Findings, condition: Condition, study: Study, *more: str) -> str:
    """The command that trains what the advice names. For a tuned script, that is the script's own."""
    standing = condition.leader
    if findings.task == "tune":
        standing = condition.by_name[TUNED if is_tuned_advised(condition) else TODAY]
    if standing.trial is None:
        return ""
    trial = Trial.from_data(standing.trial)
    if findings.task != "tune" or "command" not in trial.config["model"]:
        return study.command([*trial.overrides, *more])
    folder = study.shown / next(iter([*standing.runs, *standing.tuning_runs]), "")  # which keeps its {rates}
    arguments = command_of(trial).fill(values_of(trial, Path()) | {"rates": folder / RATES})
    return shlex.join(text for text in arguments if text is not None)


def on_all_rows(findings: Findings, study: Study) -> dict[str, str]:
    trial = findings.main.leader.trial
    data = trial["config"]["data"] if trial else {}
    if data.get("all_rows") is not False or "count" in data:
        return {}
    what = "the advised settings" if findings.task == "tune" else "the leader"
    return {f"To train {what} on all the rows": rerun(findings, findings.main, study, "data.all_rows=true")}


def _extension(findings: Findings, study: Study) -> dict[str, str]:
    """To the fewest replicates that could decide an open pair. With no forecast, to twice as much."""
    extend = ["extend", str(study.shown)]
    undecided = [(each, name, pair) for each in findings.conditions for name, pair in open_pairs(each).items()]
    if findings.spending and findings.has_budget:
        is_open = undecided or findings.outcome == "failed" or not all(each.judged for each in findings.conditions)
        budget = findings.spending.budget
        doubled = [f"task.budget={2 * budget:g}"] if isinstance(budget, int | float) else []
        return {"To double the budget": command([*extend, *doubled])} if is_open and findings.seed_matters else {}
    so_far = max(len(each.leader.scores) for each in findings.conditions)
    if forecasts := [(pair.seeds_needed, each, name) for each, name, pair in undecided if pair.seeds_needed]:
        count, condition, rival = min(forecasts, key=lambda forecast: forecast[0])
        caption = f"To try to separate {condition.reference} and {rival}"
        caption += f" under {condition.name}" if condition.name else ""
    elif any(not pair.needs_data for _, _, pair in undecided):
        count, caption = 2 * so_far, "To add replicates"
    else:
        return {}
    return {caption: command([*extend, f"task.seeds={rounded_up(max(count, so_far + 1))}"])}
