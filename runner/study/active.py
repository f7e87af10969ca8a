"""A study at work: it holds its folder, has an executor fill it, and has the writer mirror it."""

import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Literal, Self

from runner import masking
from runner.machine import environment
from runner.records import ledger, summary
from runner.records.files import SCRATCH
from runner.records.folder import Folder, Outcome
from runner.records.made import Made
from runner.records.summary import Summary
from runner.settings import InputError, TrialFailed, build
from runner.study import plan as plans
from runner.study.dispatcher import Dispatcher
from runner.study.holding import Holding
from runner.study.mending import Repair, diagnose
from runner.study.observer import Observer
from runner.study.plan import Plan
from runner.study.probes import Probes
from runner.study.study import Study
from runner.study.ticker import Ticker
from runner.tracking import writer as writers
from runner.tracking.address import Tracking, settle
from runner.tracking.directions import directions
from runner.tracking.mirror import NOTE
from runner.tracking.writer import Delivery, Writer
from runner.training.checks import check
from runner.training.executors import Executor
from runner.training.jobs import FolderJob, Job
from runner.training.provenance import provenance
from runner.training.run import Run
from runner.training.trainers import trainer_of
from runner.training.trial import Trial
from runner.training.workers import TOO_LONG

# A new study cannot do without these names, and so finds out before it trains whether they are free.
_NEEDED = (summary.NAME, ledger.NAME, NOTE, "report.html", "results.csv", "verdict.json", "schedule.csv")
PROBE = "probe"  # the scratch folder of a trial that checks the user's code


class ActiveStudy(Study):
    """Use it in a `with`. Nothing is written until the first trials are asked for.

    A folder that already has a plan is refused, or gone on with if that plan is the `same`, or else `resumed`.
    """

    def __init__(
        self,
        holding: Holding,
        plan: Plan,
        observer: Observer,
        writer: Writer,
        earlier: Literal["refused", "same", "resumed"] = "refused",
    ) -> None:
        super().__init__(holding.root, plan)
        self.holding = holding
        self.observer = observer
        self.writer = writer
        self.earlier = earlier
        self.executor = build("executor", plan.shared["executor"], Executor)
        self.tracking = build("tracking", plan.shared["tracking"], Tracking)
        self.delivery: Delivery | None = None  # what MLflow got, once the study is closed
        self.probes = Probes(plan, observer, self._probe, self.shown)
        self.dispatcher = Dispatcher(self.executor, holding, observer)
        self.ticker = Ticker(observer)
        self.began = time.time()
        self.is_claimed = False
        self.is_plan_saved = earlier == "resumed"
        self._said: set[str] = set()
        self._has_trained = False
        self._as_it_was: dict[Path, bytes] = {}  # the plan and summary of a finished study that is being reopened
        self._environment = contextlib.ExitStack()
        if earlier == "refused" and (self.root / plans.NAME).exists():
            raise self._taken()

    @cached_property
    def made(self) -> Made:
        return self.holding.made

    def expect_many_trials(self) -> None:
        """Have a worker load while they are planned."""
        self.dispatcher.start_a_worker()

    def add(self, trials: Sequence[Trial]) -> None:
        """Check trials, and put them in the plan."""
        fitting = set()  # trials that can be stacked take the same room
        for trial in trials:
            try:
                key = trainer_of(check(trial)).cohort_key(trial)
                trial.data.require_answers()
                if key not in fitting:
                    self.executor.capacity(trial)
                    fitting.add(key)
            except InputError as error:
                raise InputError(f"{error}\nin the job {trial.name}" if len(trials) > 1 else error) from None
            self._announce([trial])
            self.is_plan_saved = False
        for trainer in {trainer_of(trial) for trial in trials}:
            trainer.check_together([trial for trial in [*self.plan.trials, *trials] if trainer_of(trial) is trainer])
        self.plan.trials += trials

    def follow_code(self, *, keep_scores: bool) -> None:
        """Take the user's code as it is now. Unless `keep_scores`, it must give the old scores before it adds any."""
        self.probes.follow_code(self.plan.trials)
        self.probes.is_vouched_for = keep_scores
        if self.probes.has_changed:
            self.is_plan_saved = False

    def vouch(self) -> None:
        """Check stored scores that were only read, if they are to stand for code that may not be what gave them."""
        if self.earlier == "same" or self.probes.has_changed:
            self.probes.require_same_scores()

    def claim(self) -> None:
        """Hold the folder. A new study saves its plan at once, and `resume` can start from there."""
        if self.is_claimed:
            return
        self.holding.take()
        if not (self.root / plans.NAME).exists():
            self._begin()
        elif self.earlier != "resumed":
            self._take_over(Plan.load(self.root))
        self._announce(self.plan.trials)
        self.is_claimed = True

    def save_plan(self) -> None:
        self.holding.record()
        if not self.is_plan_saved:
            self.plan.save(self.made)
            self.is_plan_saved = True

    def start(self) -> None:
        """Get the folder, the executor and the writer ready for trials."""
        self.claim()
        if self.dispatcher.is_open:
            return
        self.dispatcher.open()  # first, so that nothing is mended while an earlier command's task still trains it
        self._mend()
        if self.tracking.enabled:
            self.holding.record()
            self.made.claim([self.root / writers.LOCK])
            self.writer.follow(self.root, self.plan.outline, self.tracking)

    def run(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """The run of each trial, trained now unless the folder has it."""
        self.start()
        runs = super().run(trials)
        self._note_runs(runs)
        if missing := self._unfinished(runs):
            self.probes.require_same_scores()
            self._reopen([run.trial for run in missing])
            for run in missing:
                self.scratch.promote(run.trial, run.folder)
            self._train(self._folder_jobs(missing), label)
            self._note_runs(missing)
            self._check_code()
        return runs

    def scores(self, trials: Sequence[Trial], label: str = "Tuning") -> list[Mapping[str, float] | Run]:
        self.start()
        self._note_tuning(trials)
        if new := [trial for trial in trials if trial.key not in self.ledger]:
            self.probes.require_same_scores()
            self._reopen(new)
            self._tune(
                [trial for trial in new if self.scratch.outcome(trial).state in ("interrupted", "failed")], label
            )
            outcomes = {trial.key: self.scratch.outcome(trial) for trial in new}
            ended = {key: outcome for key, outcome in outcomes.items() if outcome.state in ("completed", "diverged")}
            self._note_tuning(new)
            if not self.ledger:
                _require_in_time(new, list(outcomes.values()))
            self._check_code()  # before the scores go on record
            self.ledger.add({key: _validation_scores(outcome.scores) for key, outcome in ended.items()})
            if seconds := [outcome.seconds for outcome in ended.values() if outcome.state == "completed"]:
                self.dispatcher.pace = sum(seconds) / len(seconds) / self.executor.slots(new[0])
        return super().scores(trials, label)

    def discard(self, trials: Sequence[Trial]) -> None:
        self.scratch.discard([trial for trial in trials if trial.key in self.ledger])

    def show_standings(self) -> None:
        if self._has_trained:
            self.ticker.show()

    def foretell(self, text: str, trials: int) -> None:
        self.dispatcher.foretell(text, trials)

    def hand_over(self, numbers: Sequence[int]) -> None:
        """Get ready for one of Hydra's own launchers, which trains the plan's trial n in the folder n."""
        self.start()
        self._reopen([self.plan.trials[number] for number in numbers])
        self.dispatcher.claim([FolderJob([Run(self.plan.trials[n], Folder(self.root / str(n)))]) for n in numbers])
        self.made.claim(trees=[self.root / ".submitit"])
        self._has_trained = True

    @property
    def undelivered(self) -> list[str]:
        """A warning, if the study is closed and MLflow lacks some of it."""
        if self.delivery is None or self.delivery.error is None or self._is_deleted:
            return []
        lack = f"MLflow lacks some of this ({self.delivery.error})"
        remedy = f"{self.resume_command} --experiment NAME" if self.delivery.needs_experiment else self.resume_command
        return [f"{lack}.\nThe folder has everything. To deliver the rest: {remedy}"]

    def __enter__(self) -> Self:
        self._environment.enter_context(environment(masking.reveal(self.plan.variables)))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._environment, self.holding:
            self.dispatcher.close(kind, error, traceback)
            if isinstance(error, Exception):
                self._put_back()
            if self.writer.is_following:
                self.delivery = self.writer.finish(error)
            self.writer.dismiss()
        if self._is_deleted:
            raise FileNotFoundError(f"{self.root} was deleted while its trials trained, so their results are lost")
        if self.is_claimed and error is not None and not isinstance(error, InputError):
            if self.is_plan_saved:
                error.add_note(f"Stopped before the end. To finish: {self.resume_command}")
            else:
                error.add_note(f"Nothing was trained, and {self.shown} is as it was. To try again, repeat the command")

    def _begin(self) -> None:
        needed = [self.root / name for name in _NEEDED]
        if self.plan.is_single:
            needed += [
                *Folder(self.root).paths,
                *FolderJob([Run(self.plan.trials[0], Folder(self.root))]).names().trees,
            ]
        self.made.require_free(needed)
        made_parent = self.root.parent in self.holding.new_folders
        self.made.describe({"id": self.plan.id, "tracking": self.plan.shared["tracking"], "made_parent": made_parent})
        self.save_plan()

    def _mend(self) -> None:
        folders = [*self.made.trial_folders(), *self.made.trial_folders(SCRATCH)]
        repairs = list(filter(None, map(diagnose, folders)))
        if repairs:
            trials = list(map(check, self.plan.trials))  # what cannot be trained again is left as it is
            self._check_code_before(repairs)
            self._reopen(trials, saves_plan=self.probes.is_vouched_for or not self.probes.has_changed)
            self._has_trained = True
        for repair in repairs:
            repair.apply(self.made)
            if repair.damage:
                self.observer.warn(f"{repair.damage}. That trial is trained again")

    def _check_code_before(self, repairs: Sequence[Repair]) -> None:
        """A refusal of the user's changed code must come before a failed trial loses its traceback."""
        planned = {trial.fingerprint: trial for trial in self.plan.trials}
        codes = {repr(trial.config["model"]): trial.code for trial in self.plan.trials if trial.code}
        broken = {repair.folder.path for repair in repairs}
        for folder in self.made.trial_folders() if codes else ():
            if folder.path not in broken and (about := folder.about()):
                stored = Trial.from_data(about.trial, trusted=True)
                trial = stored.with_data_of(planned[stored.fingerprint])  # which may have moved
                vars(trial)["code"] = codes.get(repr(trial.config["model"]), "")
                self.probes.note_outcome(trial, folder.outcome())
        if self.probes.has_scores:
            self.probes.require_same_scores()

    def _reopen(self, trials: Sequence[Trial], *, saves_plan: bool = True) -> None:
        """Mark the study as unfinished, once it is known that these trials can be trained."""
        self._require_same_data(trials)
        summary_path = self.root / summary.NAME
        if self.made.owns(summary_path) and summary_path.exists():
            for trial in trials:
                trial.build_parts()
            self._as_it_was = {path: path.read_bytes() for path in (self.root / plans.NAME, summary_path)}
        if saves_plan:
            self.save_plan()
        self.made.remove([summary_path])

    def _require_same_data(self, trials: Sequence[Trial]) -> None:
        for trial in {trial.data.reading(): trial for trial in trials}.values():
            if trial.data.load().fingerprint != trial.fingerprint:
                raise InputError(f"the data has changed since {self.root} began; put it back, or start a new run")

    def _put_back(self) -> None:
        """Undo `_reopen`, if no trial came of it."""
        if self._as_it_was and not self._has_trained and not self.dispatcher.has_begun_a_job:
            with contextlib.suppress(OSError):
                for path, content in self._as_it_was.items():
                    self.made.write(path, content)
                    self.is_plan_saved = False

    def _note_runs(self, runs: Sequence[Run]) -> None:
        for run in runs:
            if trainer_of(run.trial).runs_users_code and not self._unfinished([run]):
                self.probes.note_outcome(run.trial, run.folder.outcome())

    def _note_tuning(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            if trial.key in self.ledger:
                self.probes.note(trial, self.ledger[trial.key])
            elif trainer_of(trial).runs_users_code:
                self.probes.note_outcome(trial, self.scratch.outcome(trial))

    def _check_code(self) -> None:
        """See what the latest trials say of the user's code, and store what need not be found out again."""
        if self.probes.check_comparison(reuses_processes=self.executor.reuses_processes):
            self.is_plan_saved = False
            self.save_plan()

    def _probe(self, trial: Trial, needs_new_process: bool) -> Outcome:
        """Train a trial for its outcome alone."""
        self._require_same_data([trial])
        folder = Folder(self.scratch.path / PROBE)
        job = FolderJob([Run(trial, folder)])
        job.needs_new_process = needs_new_process
        self.holding.record()
        self.made.remove_trial(folder)  # a command that was killed may have left it
        has_trained = self._has_trained
        self._train([job], "Checking")
        self._has_trained = has_trained  # the study is as it was
        outcome = folder.outcome()
        self.made.remove_trial(folder)
        self.made.remove([self.scratch.path])  # if that leaves it empty
        return outcome

    def _tune(self, trials: Sequence[Trial], label: str) -> None:
        runs = [Run(trial, self.scratch.folder(trial)) for trial in trials if self.scratch.has_folder(trial)]
        entries = [self.scratch.entry(trial) for trial in trials if not self.scratch.has_folder(trial)]
        folderless = list(map(self.scratch.job, self.executor.cohorts(entries)))
        self._train([*self._folder_jobs(runs), *folderless], label)
        self.scratch.read(job.record for job in folderless)

    def _unfinished(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in runs if not run.folder.is_finished]

    def _folder_jobs(self, runs: Sequence[Run]) -> list[Job]:
        ready = []
        for run in self._unfinished(runs):
            ready.append(replace(run, provenance=self._provenance, head_start=self.scratch.head_start(run.trial)))
        return list(map(FolderJob, self.executor.cohorts(ready)))

    def _train(self, jobs: Sequence[Job], label: str) -> None:
        if jobs:
            self.dispatcher.train(jobs, label, self._while_training)
            self._has_trained = True

    def _while_training(self) -> None:
        self._hear_writer()
        self.ticker.tick()
        if self._is_deleted:
            raise FileNotFoundError(self.root)

    def _hear_writer(self) -> None:
        if greeting := self.writer.greeting():
            self.observer.say(directions(settle(self.tracking.uri), greeting))
        if self.writer.has_given_up and not (self.delivery or self._is_deleted):
            self.delivery = self.writer.finish()
            self.observer.warn(f"tracking has stopped, and training goes on: {self.delivery.error}")

    @cached_property
    def _provenance(self) -> dict[str, str]:
        return provenance()

    @property
    def _is_deleted(self) -> bool:
        return self.is_claimed and not (self.root / plans.NAME).exists()

    def _take_over(self, earlier: Plan) -> None:
        """Finished work of the user's own classes is not reused, since their code may have changed."""
        self.plan.go_back_to(earlier)
        ending = Summary.load(self.root)
        is_finished = ending is not None and ending.outcome != "failed"
        if self.earlier == "refused" or not self.plan.repeats(earlier) or (is_finished and self.plan.has_users_code):
            raise self._taken()
        self.plan.id, self.plan.began = earlier.id, earlier.began
        self.plan.validation_only, self.plan.passed = earlier.validation_only, earlier.passed
        self.probes.follow_code(earlier.trials)

    def _taken(self) -> InputError:
        return InputError(f"{self.root} already holds a run: choose another folder, or {self.resume_command}")

    def _announce(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            for text in trial.notes:
                if text not in self._said:
                    self.observer.say(text)
            for text in trial.warnings:
                if text not in self._said:
                    self.observer.warn(text)
            self._said.update(trial.notes, trial.warnings)


def _require_in_time(trials: Sequence[Trial], outcomes: Sequence[Outcome]) -> None:
    """If all the first trials ran out of time, so would every other rate."""
    if all(TOO_LONG in outcome.error for outcome in outcomes):
        raise TrialFailed(f"{outcomes[0].error}{trials[0].name} failed, as did all the first trials")


def _validation_scores(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if name.startswith("val/")}
