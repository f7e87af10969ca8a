"""One progress bar, read from the run folders, so that it works wherever the cohorts run."""

import sys
import time
from collections.abc import Sequence

from tqdm import tqdm

from runner.records.run_folder import Result
from runner.training.executors import Handle
from runner.training.run import Run
from runner.training.stop import Stop

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"


def watch(cohorts: Sequence[Sequence[Run]], handles: Sequence[Handle], stop: Stop, label: str) -> None:
    """Wait for the cohorts, or for `stop`, and report each lost trial as soon as it ends."""
    pending = {index: list(runs) for index, runs in enumerate(cohorts)}
    trials = sum(map(len, cohorts))
    total = sum(run.trial.horizon.total_steps for runs in cohorts for run in runs)
    trials_done = steps_done = 0
    with tqdm(desc=label, total=total, bar_format=_BAR, disable=None, leave=False, smoothing=0.1) as bar:
        while pending:
            time.sleep(0.05 + len(pending) / 10_000)
            if stop:
                return
            steps_under_way = 0
            for index, runs in list(pending.items()):
                is_done = handles[index].done()
                if runs and runs[0].folder.path.exists():
                    for run in [run for run in runs if run.folder.is_finished]:
                        runs.remove(run)
                        trials_done, steps_done = trials_done + 1, steps_done + run.trial.horizon.total_steps
                        if _is_news(run, result := run.folder.result()) and trials > 1:
                            bar.write(f"{run.job.name} {result}", file=sys.stderr)
                    steps_under_way += sum(run.folder.points.steps_done() for run in runs[:1]) * len(runs)
                if is_done and not stop:
                    handles[index].result()  # raises what the machine, not a trial, is to blame for
                    del pending[index]
            if trials > 1:
                bar.set_postfix_str(f"{trials_done:,} of {trials:,} trials done", refresh=False)
            bar.update(steps_done + steps_under_way - bar.n)


def _is_news(run: Run, result: Result) -> bool:
    """A search for a rate is meant to go too far."""
    return result.outcome == "failed" or (result.outcome == "diverged" and not run.trial.tuning)
