"""Follows training by reading the run folders, which works wherever the cohorts run."""

import time
from collections.abc import Iterator, Sequence

from runner.records.folder import Outcome
from runner.study.observer import Observer, Progress
from runner.training.executors import Handle
from runner.training.run import Run


def watch(
    cohorts: Sequence[Sequence[Run]], handles: Sequence[Handle], observer: Observer, label: str
) -> Iterator[Run | None]:
    """Yield now and then until the cohorts have ended, and each run that fails. Each loss is reported at once."""
    pending = {index: list(runs) for index, runs in enumerate(cohorts)}
    trials = sum(map(len, cohorts))
    steps = sum(run.trial.horizon.total_steps for runs in cohorts for run in runs)
    trials_done = steps_done = 0
    while pending:
        time.sleep(0.02 + len(pending) / 5_000)
        yield None
        steps_under_way = 0
        for index, runs in list(pending.items()):
            if is_done := handles[index].done():
                _settle(handles[index], runs)
                del pending[index]
            if runs and (is_done or runs[0].folder.path.exists()):
                for run in [run for run in runs if run.folder.is_finished]:
                    runs.remove(run)
                    trials_done, steps_done = trials_done + 1, steps_done + run.trial.horizon.total_steps
                    if _is_news(run) and trials > 1:
                        observer.say(f"{run.trial.name} {run.outcome}")
                    if run.outcome.state == "failed":
                        yield run
                steps_under_way += sum(run.folder.points.steps_done() for run in runs[:1]) * len(runs)
        observer.progress(Progress(label, min(steps_done + steps_under_way, steps), steps, trials_done, trials))


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(44), duration(200), duration(9000)
    ('about 1 s', 'about 44 s', 'about 3 min', 'about 2.5 h')
    """
    if seconds < 90:
        return f"about {max(seconds, 1):.0f} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:,.1f} h"


def _settle(handle: Handle, unfinished: Sequence[Run]) -> None:
    """Raise what the machine is to blame for. A process that dies in a user's function fails that trial alone."""
    try:
        handle.result()
    except ChildProcessError as error:
        if not (unfinished and (run := unfinished[0]).trial.function and run.folder.about_path.exists()):
            raise
        run.folder.finish(Outcome("failed", run.folder.outcome().step, error=f"{error}\n"))


def _is_news(run: Run) -> bool:
    """A search for a rate is meant to go too far."""
    is_search = run.trial.tuning or "candidate" in run.trial.tags
    return run.outcome.state == "failed" or (run.outcome.state == "diverged" and not is_search)
