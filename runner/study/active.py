"""A study at work: it holds its folder, has an executor fill it, and has the writer mirror it."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Literal, Self, TypeAlias

from runner import masking
from runner.machine import environment
from runner.records import history, summary
from runner.records.files import FINDINGS, SCRATCH
from runner.records.folder import Folder, Outcome
from runner.records.made import Made
from runner.records.summary import Summary
from runner.settings import InputError, TrialFailed, build
from runner.study import plan as plans
from runner.study.dispatcher import Dispatcher
from runner.study.holding import Holding
from runner.study.mending import Repair, diagnose
from runner.study.mirroring import Mirroring
from runner.study.observer import Observer
from runner.study.plan import Plan
from runner.study.probes import Probes
from runner.study.progress import Ended
from runner.study.scratch import Scratch
from runner.study.study import Study
from runner.tracking.mirror import NOTE
from runner.tracking.writer import Writer
from runner.training.executors import Executor
from runner.training.executors.jobs import FolderJob, Job
from runner.training.own.placeholders import require_carried
from runner.training.provenance import provenance
from runner.training.run import Run
from runner.training.trainers import check, trainer_of
from runner.training.trial import Trial

# A new study cannot do without these names, and so finds out before it trains whether they are free.
_NEEDED = (summary.NAME, history.NAME, FINDINGS, NOTE, "report.html", "results.csv", "verdict.json", "schedule.csv")
PROBE = "probe"  # the scratch folder of a trial that checks the user's code
Listener: TypeAlias = Callable[[Sequence[Ended]], None]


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
        self.earlier = earlier
        self.executor = build("executor", plan.shared["executor"], Executor)
        self.mirroring = Mirroring(plan, writer, observer)
        self.probes = Probes(plan, observer, self._probe, self.shown)
        self.dispatcher = Dispatcher(self.executor, holding, observer)
        self.began = time.time()
        self.is_claimed = False
        self._said: set[str] = set()
        self._has_trained = False
        self._environment = contextlib.ExitStack()
        if earlier == "refused" and (self.root / plans.NAME).exists():
            raise self._taken()

    @cached_property
    def made(self) -> Made:
        return self.holding.made

    @cached_property
    def scratch(self) -> Scratch:
        return Scratch(self.made)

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
        require_carried([*self.plan.trials, *trials])
        self.plan.trials += trials

    def check_stored_scores(self) -> None:
        """Check scores that were only read, if they are to stand for code that may not be what gave them."""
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
        self.plan.save(self.made)

    def start(self, spared: Collection[str] = ()) -> None:
        """Get the folder, the executor and the writer ready. Failed trials are tried again, but for those `spared`."""
        self.claim()
        if self.dispatcher.is_open:
            return
        self.dispatcher.open()  # first, so that nothing is mended while an earlier command's task still trains it
        self._mend({self.root / name for name in spared})
        self.mirroring.follow(self.holding)

    def reopen(self, trials: Sequence[Trial] = ()) -> None:
        """Mark the study as unfinished, once it is known that these trials, or else all, can be trained."""
        self._require_same_data(trials or self.plan.trials)
        if (self.root / summary.NAME).exists():
            for trial in trials or self.plan.trials:
                trial.build_parts()
        self.probes.require_same_scores()
        self.save_plan()
        self.made.remove([self.root / summary.NAME, self.root / FINDINGS])

    def run(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """The run of each trial, trained now unless the folder has it."""
        self.start()
        self.train(runs := self.runs(trials), label=label)
        return runs

    def train(
        self, runs: Sequence[Run], tuning: Sequence[Trial] = (), label: str = "Training", listen: Listener | None = None
    ) -> None:
        """Train what has not ended of `runs`, and of the `tuning` trials, which keep no folder.

        `listen` is called many times a second, and hears of each trial once, even if it had ended before.
        """

        def hear(ended: Sequence[Ended]) -> None:
            for trial, outcome, _ in ended:
                self.probes.note_outcome(trial, outcome)
            if listen:
                listen(ended)

        for run in runs:
            if not run.trial.stacks and not run.folder.is_finished:
                self.scratch.promote(run)
        runs = [*runs, *(self.scratch.run(trial) for trial in tuning if not trial.stacks)]
        stacked, earlier = [trial for trial in tuning if trial.stacks], self.scratch.earlier_outcomes()
        hear([Ended(trial, earlier[trial.key]) for trial in stacked if trial.key in earlier])
        hear([Ended(run.trial, run.folder.outcome(), run.folder) for run in runs if run.folder.is_finished])

        runs = [replace(run, provenance=self._provenance) for run in runs if not run.folder.is_finished]
        stacked = [trial for trial in stacked if trial.key not in earlier]
        if trials := [*(run.trial for run in runs), *stacked]:
            self.reopen(trials)
            jobs: list[Job] = [
                FolderJob([runs[n] for n in each]) for each in self.executor.cohorts(trials[: len(runs)])
            ]
            jobs += [self.scratch.job([stacked[n] for n in each]) for each in self.executor.cohorts(stacked)]
            self._has_trained = True
            self._train(jobs, label, hear)
            self.check_code()

    def check_code(self) -> None:
        """See what the trials so far say of the user's code. It may save the plan, so `reopen` comes first."""
        if self.probes.check_comparison(reuses_processes=self.executor.reuses_processes):
            self.save_plan()  # with what need not be found out again

    def hand_over(self, numbers: Sequence[int]) -> None:
        """Get ready for one of Hydra's own launchers, which trains the plan's trial n in the folder n."""
        self.start()
        self.reopen([self.plan.trials[number] for number in numbers])
        self.dispatcher.claim([FolderJob([Run(self.plan.trials[n], Folder(self.root / str(n)))]) for n in numbers])
        self.made.claim(trees=[self.root / ".submitit"])

    @property
    def undelivered(self) -> list[str]:
        """A warning, if the study is closed and MLflow lacks some of it."""
        return [] if self._is_deleted else self.mirroring.warnings(self.resume_command)

    def __enter__(self) -> Self:
        self._environment.enter_context(environment(masking.reveal(self.plan.variables)))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._environment, self.holding:
            self.dispatcher.close(kind, error, traceback)
            if isinstance(error, InputError | TrialFailed) and self._has_trained and not self._is_deleted:
                with contextlib.suppress(OSError):
                    Summary.of_failure(error).save(self.made)
            self.mirroring.close(error)
        if self._is_deleted:
            raise FileNotFoundError(f"{self.root} was deleted while its trials trained, so their results are lost")
        if self.is_claimed and error is not None and not isinstance(error, InputError):
            if not self.plan.is_extended:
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

    def _mend(self, spared: Collection[Path]) -> None:
        folders = [*self.made.trial_folders(), *self.made.trial_folders(SCRATCH)]
        repairs = list(filter(None, (diagnose(folder) for folder in folders if folder.path not in spared)))
        if repairs:
            trials = list(map(check, self.plan.trials))  # what cannot be trained again is left as it is
            self._note_stored(repairs)
            self.reopen(trials)
        for repair in repairs:
            repair.apply(self.made)
            if repair.damage:
                self.observer.warn(f"{repair.damage}. That trial is trained again")

    def _note_stored(self, repairs: Sequence[Repair]) -> None:
        """A refusal of the user's changed code must come before a failed trial loses its traceback."""
        planned = {trial.fingerprint: trial for trial in self.plan.trials}
        codes = {repr(trial.config["model"]): trial.code for trial in self.plan.trials if trial.code}
        broken = {repair.folder.path for repair in repairs}
        for folder in self.made.trial_folders() if codes and not self.probes.has_scores else ():
            if folder.path not in broken and (about := folder.about()):
                stored = Trial.from_data(about.trial, trusted=True)
                trial = stored.with_data_of(planned[stored.fingerprint])  # which may have moved
                self.probes.note_outcome(
                    trial.knowing(code=codes.get(repr(trial.config["model"]), "")), folder.outcome()
                )

    def _require_same_data(self, trials: Sequence[Trial]) -> None:
        for trial in {trial.data.reading(): trial for trial in trials}.values():
            if trial.data.load().fingerprint != trial.fingerprint:
                raise InputError(f"the data has changed since {self.root} began; put it back, or start a new run")

    def _probe(self, trial: Trial, needs_new_process: bool) -> Outcome:
        """Train a trial for its outcome alone."""
        self._require_same_data([trial])
        folder = Folder(self.scratch.path / PROBE)
        job = FolderJob([Run(trial, folder)])
        job.needs_new_process = needs_new_process
        self.holding.record()
        self.made.remove_trial(folder)  # a command that was killed may have left it
        self._train([job], "Checking", lambda ended: None)
        outcome = folder.outcome()
        self.made.remove_trial(folder)
        self.made.remove([self.scratch.path])  # if that leaves it empty
        return outcome

    def _train(self, jobs: Sequence[Job], label: str, listen: Listener) -> None:
        with contextlib.closing(self.dispatcher.train(jobs, label)) as news:
            for ended in news:
                if self._is_deleted:
                    raise FileNotFoundError(self.root)
                listen(ended)
                self.mirroring.listen()

    @cached_property
    def _provenance(self) -> dict[str, str]:
        return provenance()

    @property
    def _is_deleted(self) -> bool:
        return self.is_claimed and not (self.root / plans.NAME).exists()

    def _take_over(self, earlier: Plan) -> None:
        """Finished work of the user's own classes is not reused, since their code may have changed."""
        ending = Summary.load(self.root)
        is_finished = ending is not None and ending.outcome != "failed"
        if self.earlier == "refused" or not self.plan.repeats(earlier) or (is_finished and self.plan.has_users_code):
            raise self._taken()
        self.plan.go_on_from(earlier)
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
