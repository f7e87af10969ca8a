"""Follows training by reading the run folders, which works wherever the cohorts run."""

import time
from collections.abc import Iterator, Sequence

from runner.study.observer import Observer, Progress
from runner.training.executors import Handle
from runner.training.run import Run


def watch(
    cohorts: Sequence[Sequence[Run]], handles: Sequence[Handle], observer: Observer, label: str
) -> Iterator[None]:
    """Yield now and then until the cohorts have ended, and report each lost trial as soon as it ends."""
    pending = {index: list(runs) for index, runs in enumerate(cohorts)}
    trials = sum(map(len, cohorts))
    steps = sum(run.trial.horizon.total_steps for runs in cohorts for run in runs)
    trials_done = steps_done = 0
    while pending:
        time.sleep(0.02 + len(pending) / 5_000)
        yield
        steps_under_way = 0
        for index, runs in list(pending.items()):
            is_done = handles[index].done()
            if runs and runs[0].folder.path.exists():
                for run in [run for run in runs if run.folder.is_finished]:
                    runs.remove(run)
                    trials_done, steps_done = trials_done + 1, steps_done + run.trial.horizon.total_steps
                    if _is_news(run) and trials > 1:
                        observer.say(f"{run.trial.name} {run.outcome}")
                steps_under_way += sum(run.folder.points.steps_done() for run in runs[:1]) * len(runs)
            if is_done:
                handles[index].result()  # raises what the machine, not a trial, is to blame for
                del pending[index]
        observer.progress(Progress(label, steps_done + steps_under_way, steps, trials_done, trials))


def _is_news(run: Run) -> bool:
    """A search for a rate is meant to go too far."""
    return run.outcome.state == "failed" or (run.outcome.state == "diverged" and not run.trial.tuning)
