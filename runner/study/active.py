"""A study at work: it holds its folder, has an executor fill it, and has the writer mirror it."""

import contextlib
import shutil
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Literal, Self

from filelock import FileLock, Timeout

from runner.records import summary
from runner.records.files import SCRATCH, storing
from runner.records.folder import scratch_folders, trial_folders
from runner.records.mending import mend
from runner.records.summary import Summary
from runner.settings import InputError, TrialFailed, build, imported
from runner.study import plan as plans
from runner.study.observer import Observer
from runner.study.plan import Plan
from runner.study.progress import duration, watch
from runner.study.shelf import key_of
from runner.study.study import Study
from runner.tracking.address import Tracking
from runner.tracking.writer import Delivery, Writer
from runner.training.checks import check
from runner.training.digest import digest
from runner.training.executors import Executor, Submit
from runner.training.provenance import provenance
from runner.training.run import Run
from runner.training.trial import Trial

LOCK = ".lock"
_OUTPUTS = ("0", "config.yaml", "run.json", "result.json", "weights.npz", "results.csv", "report.html", "verdict.json")


class ActiveStudy(Study):
    """Use it in a `with`. Nothing is written until the first trials are asked for.

    A folder that already has a plan is refused, or gone on with if that plan is the `same`, or else `resumed`.
    """

    def __init__(
        self,
        root: Path,
        plan: Plan,
        observer: Observer,
        writer: Writer,
        earlier: Literal["refused", "same", "resumed"] = "refused",
    ) -> None:
        super().__init__(root.resolve(), plan)
        self.observer, self.writer, self.earlier = observer, writer, earlier
        self.executor = build("executor", plan.shared["executor"], Executor)
        self.tracking = build("tracking", plan.shared["tracking"], Tracking)
        self.delivery: Delivery | None = None  # what MLflow got, once the study is closed
        self.is_claimed, self._saved, self._said = False, len(plan.trials), set[str]()
        self._submit: Submit | None = None
        self._pace, self._outlook = 0.0, ""  # seconds for each trial in the latest batch; what to say before the next
        self._holdings, self._workers = contextlib.ExitStack(), contextlib.ExitStack()
        self._sweeper = ThreadPoolExecutor(1)
        if not (self.root / plans.NAME).exists():
            for path in filter(Path.exists, (self.root / name for name in _OUTPUTS)):
                raise InputError(f"this would overwrite {path}: choose another folder")
        elif earlier == "refused":
            raise self._taken()

    def add(self, trials: Sequence[Trial]) -> None:
        """Check trials, and put them in the plan."""
        for trial in trials:
            try:
                self.executor.capacity(check(trial))
            except InputError as error:
                raise InputError(f"{error}\nin the job {trial.name}" if len(trials) > 1 else error) from None
            self._announce([trial])
        self.plan.trials += trials

    def follow_code(self, *, keep_scores: bool) -> None:
        """Take a user's function as it is now, unless that would mix its scores with those of an earlier one."""
        trials = [trial for trial in self.plan.trials if trial.function_path]
        now = {path: digest(imported("model.fn", path)) for path in {trial.function_path for trial in trials}}
        if changed := [trial for trial in trials if trial.code != now[trial.function_path]]:
            folders = [*trial_folders(self.root), *scratch_folders(self.root)]
            has_scores = self.ledger or any(each.outcome().state in ("completed", "diverged") for each in folders)
            if has_scores and not keep_scores:
                raise InputError(
                    f"the source of {changed[0].function_path} has changed since {self.root} began, so new scores "
                    "would be mixed with old ones. Start anew, or if the change moves no score, add --keep-scores"
                )
            for trial in changed:
                vars(trial)["code"] = now[trial.function_path]
            self.claim()
            self.save_plan()

    def claim(self) -> None:
        """Hold the folder, and save the plan as it now stands."""
        if not self.is_claimed:
            self.root.mkdir(parents=True, exist_ok=True)
            try:
                self._holdings.enter_context(FileLock(self.root / LOCK, timeout=0))
            except Timeout:
                raise InputError(f"another process is working on {self.root}") from None
            if self.earlier != "resumed" and (self.root / plans.NAME).exists():
                self._take_over(Plan.load(self.root))
            self._announce(self.plan.trials)
            (self.root / summary.NAME).unlink(missing_ok=True)
        if self._saved != len(self.plan.trials):
            self.save_plan()
        self.is_claimed = True

    def save_plan(self) -> None:
        self.plan.save(self.root)
        self._saved = len(self.plan.trials)

    def start(self) -> Submit:
        """Get the folder, the executor and the writer ready for trials."""
        self.claim()
        if self._submit is None:
            # First, since on a cluster it waits for the tasks that an earlier command left.
            self._submit = self._workers.enter_context(self.executor.open(self.root, self.observer.say))
            for folder in (folders := [*trial_folders(self.root), *scratch_folders(self.root)]):
                if folder.is_training:
                    raise InputError(f"another process is still training {folder.path}")
            for damage in filter(None, map(mend, folders)):
                self.observer.warn(f"{damage}. That trial is trained again")
            if self.tracking.enabled:
                self.writer.follow(self.root, self.plan.outline, self.tracking)
        return self._submit

    def run(self, trials: Sequence[Trial], label: str = "Training") -> list[Run]:
        """The run of each trial, trained now unless the folder has it."""
        self.start()
        runs = super().run(trials)
        for run in runs:
            if (scratch := self.shelf.scratch(run.trial)).is_finished and not run.folder.path.exists():
                with storing(run.folder.path):
                    scratch.path.rename(run.folder.path)
        self.train([run for run in runs if not run.folder.is_finished], label)
        return runs

    def scores(self, trials: Sequence[Trial], label: str = "Tuning") -> list[Mapping[str, float] | Run]:
        self.start()
        if runs := [Run(trial, self.shelf.scratch(trial)) for trial in trials if key_of(trial) not in self.ledger]:
            (self.root / SCRATCH).mkdir(exist_ok=True)
            self.train([run for run in runs if not run.folder.is_finished], label)
            ended = {key_of(run.trial): run.outcome.scores for run in runs if run.outcome.state != "failed"}
            self.ledger.add({key: {k: x for k, x in own.items() if k.startswith("val/")} for key, own in ended.items()})
            if seconds := [run.outcome.seconds for run in runs if run.completed]:
                self._pace = sum(seconds) / len(seconds) / self.executor.slots(runs[0].trial)
        return super().scores(trials, label)

    def discard(self, trials: Sequence[Trial]) -> None:
        """In a thread, while the next trials train."""
        for trial in trials:
            if key_of(trial) in self.ledger:
                self._sweeper.submit(shutil.rmtree, self.shelf.scratch(trial).path, ignore_errors=True)

    def foretell(self, text: str, trials: int) -> None:
        self._outlook = f"{text}, which may take {duration(self._pace * trials)}" * bool(self._pace) if trials else text

    def train(self, runs: Sequence[Run], label: str) -> None:
        for trial in {run.trial.data.reading(): run.trial for run in runs}.values():
            if trial.data.load().fingerprint != trial.fingerprint:
                raise InputError(f"the data has changed since {self.root} began; put it back, or start a new run")
        if cohorts := self.executor.cohorts([Run(run.trial, run.folder, self._provenance) for run in runs]):
            if self._outlook:
                self.observer.say(self._outlook)
                self._outlook = ""
            try:
                for run in watch(cohorts, self.start()(cohorts), self.observer, label):
                    if run and self.executor.fail_fast:
                        raise TrialFailed(f"{run.outcome.error}{run.trial.name} failed, and executor.fail_fast is set")
                    if self.writer.has_given_up and not (self.delivery or self._is_deleted):
                        self.delivery = self.writer.finish()
                        self.observer.warn(f"tracking has stopped, and training goes on: {self.delivery.error}")
                    if self._is_deleted:
                        raise FileNotFoundError(self.root)
            finally:
                self.observer.progress(None)

    @property
    def undelivered(self) -> list[str]:
        """A warning, if the study is closed and MLflow lacks some of it."""
        if self.delivery is None or self.delivery.error is None or self._is_deleted:
            return []
        lack = f"MLflow lacks some of this ({self.delivery.error})"
        return [f"{lack}.\nThe folder has everything. To deliver the rest: {self.resume_command}"]

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._holdings:
            self._workers.__exit__(kind, error, traceback)
            self._sweeper.shutdown()
            with contextlib.suppress(OSError):
                (self.root / SCRATCH).rmdir()
            if self.writer.is_following:
                self.delivery = self.writer.finish()
            self.writer.dismiss()
        if self._is_deleted:
            raise FileNotFoundError(f"{self.root} was deleted while its trials trained, so their results are lost")
        if self.is_claimed and error is not None and not isinstance(error, InputError):
            error.add_note(f"Stopped before the end. To finish: {self.resume_command}")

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
        self.plan.id, self.plan.began = earlier.id, earlier.began

    def _taken(self) -> InputError:
        return InputError(f"{self.root} already holds a run: choose another folder, or {self.resume_command}")

    def _announce(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            for texts, tell in (trial.notes, self.observer.say), (trial.warnings, self.observer.warn):
                for text in texts:
                    if text not in self._said:
                        self._said.add(text)
                        tell(text)
