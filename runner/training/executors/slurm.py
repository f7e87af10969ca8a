"""The executor for a Slurm cluster: a job array, with a cohort to a task. submitit writes and requeues the jobs."""

import contextlib
import hashlib
import importlib.util
import io
import os
import pickle
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from runner import definitions
from runner.machine import threads
from runner.settings import Count, InputError, Limit, SettingError, Whole
from runner.training.executors.jobs import Job
from runner.training.executors.local import Executor, Say, Submit
from runner.training.executors.workers import Worker, Workers
from runner.training.stacked.memory import most_in
from runner.training.stop import Stop
from runner.training.trainers import trainer_of
from runner.training.trial import Trial

if TYPE_CHECKING:
    import submitit

LOGS = "slurm"
ARRAY_TASKS = 1000  # Slurm's default MaxArraySize allows no more, and a cluster may allow fewer
WARNING_SECONDS = 60  # before the time limit; Slurm may signal up to a minute earlier still
BRIEF_WARNING_SECONDS = 10  # for code that has no checkpoint to write
LAST_SECONDS = 180  # a signal that comes with less time left than this is that warning
CANCEL_SECONDS = 60  # Slurm kills a cancelled task after KillWait, which is 30 s by default
PYTHON_GB = 0.5  # a task's memory before it loads any data
_CHATTER = re.compile(r"$|submitit [A-Z]|srun: (?!error)|srun: .*exit code")  # log lines that name no cause


class Queue:
    """The tasks of one folder. They are found by name, so a later command finds those of one that was killed."""

    programs: ClassVar[tuple[str, ...]] = ("sbatch", "srun", "squeue", "scancel")

    def __init__(self, root: Path, say: Say, sbatch: Mapping[str, Any] | None = None) -> None:
        prefix = _normalized(sbatch).get("job_name") or "runner"
        self.say = say
        self.logs = root / LOGS
        self.name = f"{prefix}-{hashlib.sha256(bytes(root)).hexdigest()[:12]}"
        self._tasks: set[str] = set()
        self._changed = self._asked = time.monotonic()

    def submit(self, work: "Work", cohorts: Sequence[Job], max_timeouts: int, **options: Any) -> list["SlurmTask"]:
        from submitit.core.utils import FailedJobError

        executor, jobs = self.executor(max_timeouts, options), []
        size = min(ARRAY_TASKS, self.array_limit)
        for first in range(0, len(cohorts), size):
            try:
                with contextlib.redirect_stderr(io.StringIO()):  # submitit prints the refusal that it also raises
                    jobs += executor.map_array(work, list(map(pack, cohorts[first : first + size])))
            except FailedJobError as error:
                raise InputError(f"Slurm refused the job. {error}") from None
            array = jobs[-1].job_id.partition("_")[0]
            executor.update_parameters(dependency=f"afterany:{array}")  # or each array would run `workers` tasks
            self.say(f"Submitted Slurm job {array}; tasks: {len(jobs) - first}")
        self._tasks |= {job.job_id for job in jobs}
        self._changed = self._asked = time.monotonic()
        return [SlurmTask(self, job, cohort) for job, cohort in zip(jobs, cohorts, strict=True)]

    def executor(self, max_timeouts: int, options: Mapping[str, Any]) -> "submitit.Executor":
        import submitit

        executor = submitit.SlurmExecutor(self.logs, max_timeouts)
        executor.update_parameters(job_name=self.name, **options)
        return executor

    @cached_property
    def array_limit(self) -> int:
        """The most tasks that this cluster takes in one array."""
        try:
            settings = " ".join(_run("scontrol", "show", "config"))
        except (ChildProcessError, FileNotFoundError):
            return ARRAY_TASKS
        limits = re.findall(r"(?:MaxArraySize = |max_array_tasks=)(\d+)", settings)
        return max(min(map(int, limits), default=ARRAY_TASKS), 1)

    def ask(self) -> set[str]:
        """The tasks that are queued or running. submitit would ask sacct, which many clusters lack."""
        return set(_run("squeue", f"--name={self.name}", "--all", "--array", "--noheader", "--format=%i"))

    def cancel(self) -> None:
        _run("scancel", f"--name={self.name}")

    def tasks(self) -> set[str]:
        """A recent answer to `ask`: a second old just after a change, and up to half a minute later on."""
        if time.monotonic() - self._asked > min(1 + (self._asked - self._changed) / 4, 30):
            with contextlib.suppress(ChildProcessError):  # tasks go on while the controller is out of reach
                self._tasks = self.ask()
            self._asked = time.monotonic()
        return self._tasks

    def wait_for_earlier(self) -> None:
        self._tasks = self.ask()
        if self._tasks:
            self.say(f"Waiting for the tasks that Slurm still has of this folder: squeue --name={self.name}")
        while self.tasks():
            time.sleep(0.1)

    def clear(self) -> None:
        """Cancel the tasks, and give them time to checkpoint."""
        self.cancel()
        self._changed = self._asked = time.monotonic()
        while self.tasks() and time.monotonic() - self._changed < CANCEL_SECONDS:
            time.sleep(0.1)


@dataclass(frozen=True)
class SlurmTask:
    """A cohort on the cluster. Its files say when it has finished, and the queue when it never will."""

    queue: Queue
    job: "submitit.Job[None]"
    cohort: Job

    def done(self) -> bool:
        return self.cohort.is_finished or self.job.job_id not in self.queue.tasks()

    def result(self) -> None:
        for folder in (self.queue.logs.parent, *self.cohort.names().folders):
            with contextlib.suppress(FileNotFoundError), os.scandir(folder):
                pass  # opening a folder makes an NFS client forget which files it has found missing
        for outcome in self.cohort.outcomes(range(len(self.cohort.trials))).values():
            if outcome.cause == "input":  # such as a missing score. It ends the command, as it would here
                raise InputError(outcome.error)
        if not self.cohort.is_finished:
            raise ChildProcessError(f"Slurm task {self.job.job_id} ended before its trials did: {self._cause()}")

    def _cause(self) -> str:
        lines = [line for line in (self.job.stderr() or "").splitlines() if not _CHATTER.match(line)]
        if not lines:
            return f"it logged nothing. It was cancelled in the queue, or its node cannot write to {self.queue.logs}"
        return f"{lines[-1]}\nIts log: {self.job.paths.stderr}"


@dataclass(frozen=True, kw_only=True)
class Slurm(Executor):
    partition: str | None = None
    minutes: Annotated[int, Limit("a whole number, 3 or more", lambda minutes: minutes >= 3)] = 60
    cpus: Count | None = None
    gpus: Whole | str | None = None
    memory_gb: Annotated[float, Limit("a number, 1 or more", lambda size: size >= 1)] = 4.0
    max_timeouts: Whole = 20
    sbatch: Mapping[str, Any] | None = None

    logs: ClassVar[str] = LOGS
    queue: ClassVar[type[Queue]] = Queue

    def slots(self, trial: Trial) -> int:
        return self.workers or 1

    def capacity(self, trial: Trial) -> int:
        """Judged by what a task asks for, since this node's memory and cards say nothing of the task's."""
        if self.cpus and self.cpus < trial.backend.threads:
            raise SettingError("executor.cpus", self.cpus, f"at least backend.threads, {trial.backend.threads}")
        self._check_installed()
        try:
            return trainer_of(trial).capacity(int((self.memory_gb - PYTHON_GB) * 2**30), trial, 1)
        except InputError as error:
            raise InputError(f"{error}, or raise executor.memory_gb") from None

    @contextlib.contextmanager
    def open(self, root: Path, say: Say, first: Worker | None = None) -> Iterator[Submit]:
        queue = self.queue(root, say, self.sbatch)
        queue.wait_for_earlier()
        work = Work(self.minutes, self.timeout_seconds)
        try:
            yield lambda cohorts: queue.submit(work, cohorts, self.max_timeouts, **self.options(cohorts))
        except BaseException:
            queue.clear()
            raise

    def options(self, cohorts: Sequence[Job]) -> dict[str, Any]:
        """What each task asks of Slurm, in submitit's words."""
        backends = [cohort.trial.backend for cohort in cohorts]
        cpus = int(self._sbatch.get("cpus_per_task") or 0) or self.cpus or max(backend.threads for backend in backends)
        gpus = int(any(backend.exclusive for backend in backends)) if self.gpus is None else self.gpus
        has_own_memory = not self._sbatch.keys().isdisjoint({"mem", "mem_per_cpu", "mem_per_gpu"})
        options = {
            "partition": self.partition,
            "time": self.minutes,
            "cpus_per_task": cpus,
            "srun_args": [f"--cpus-per-task={cpus}"],  # Slurm 22.05 does not pass this on from sbatch
            "setup": [f"export {name}={count}" for name, count in threads(cpus).items()],  # it may not be bound to them
            "gres": f"gpu:{gpus}" if gpus else None,
            "mem": None if has_own_memory else f"{int(self.memory_gb * 1024)}M",
            "array_parallelism": self.workers or ARRAY_TASKS,
            "signal_delay_s": WARNING_SECONDS if cohorts[0].trial.stacks else BRIEF_WARNING_SECONDS,
        }
        given = {"requeue": True, "ntasks": 1, **self._sbatch, "job_name": None}
        unset = {key for key, value in given.items() if value is None or value is False}
        options |= dict.fromkeys(unset & {"partition", "gres"})
        return options | {"additional_parameters": {key: value for key, value in given.items() if key not in unset}}

    @property
    def _sbatch(self) -> dict[str, Any]:
        return _normalized(self.sbatch)

    def _check_installed(self) -> None:
        if importlib.util.find_spec("submitit") is None:
            raise InputError("executor=slurm needs submitit: install the extra, with pip install -e '.[slurm]'")
        for program in self.queue.programs:
            if shutil.which(program) is None:
                raise InputError(f"executor=slurm found no {program} on the PATH: run it on a cluster's login node")


@dataclass(frozen=True)
class Work:
    """What a task runs."""

    minutes: int
    timeout: float | None

    def __call__(self, packed: bytes) -> None:
        job: Job = pickle.loads(packed)
        with deferred_signals() as stop:
            if self.timeout or not job.trial.stacks:
                self._train_in_worker(job, stop)
            else:
                most = most_in(job.trial.backend.memory(), job.trial)  # only here is the card known
                job.train(stop, most)

    def checkpoint(self, packed: bytes) -> "submitit.helpers.DelayedSubmission":
        """submitit requeues only what has this method. By the time it is called, the files hold the state."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, packed)

    def _train_in_worker(self, job: Job, stop: Stop) -> None:
        """A trial that has no checkpoint would only reach the time limit again, so it fails there."""
        error = None
        try:
            with contextlib.closing(Workers(stop, self.timeout)) as workers:
                workers.train(job)
        except ChildProcessError as raised:
            time.sleep(1)  # Slurm signals every process of a task, and the worker may have had its signal first
            error = None if stop else raised
        if stop.signal == _requeue_signal() and not job.trial.stacks and _is_out_of_time():
            error = ChildProcessError(f"the trial took longer than executor.minutes allows, {self.minutes}: raise that")
            stop.signal = None
        if error and not (job.is_finished or job.take_blame(error)):
            raise error


def _normalized(sbatch: Mapping[str, Any] | None) -> dict[str, Any]:
    """Options of sbatch as submitit spells them."""
    return {key.lstrip("-").replace("-", "_"): value for key, value in (sbatch or {}).items()}


def pack(job: Job) -> bytes:
    try:
        return definitions.dumps(job)
    except pickle.PicklingError as reason:
        raise InputError(f"your code cannot be sent to Slurm ({reason}): move it to a module of its own") from None


@contextlib.contextmanager
def deferred_signals() -> Iterator[Stop]:
    """Hold a signal back until the loop has checkpointed, then pass it on. submitit's handler would act in mid-step."""
    with Stop().on(signal.SIGINT, signal.SIGTERM, _requeue_signal()) as stop:
        yield stop
    if stop.signal == signal.SIGTERM and _about_task("%T") == "RUNNING":
        signal.raise_signal(_requeue_signal())  # this is a pre-emption's grace time, and to exit would end the task
    elif stop.signal:
        signal.raise_signal(stop.signal)


def _requeue_signal() -> signal.Signals:
    return signal.Signals["SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2")]


def _is_out_of_time() -> bool:
    """A cluster may send the same signal before it pre-empts a task. Slurm gives the time left as [[D-]H:]M:S."""
    left = _about_task("%L")
    if match := re.fullmatch(r"(\d+):(\d+)", left):
        return 60 * int(match[1]) + int(match[2]) < LAST_SECONDS
    return left in ("", "INVALID")  # the second is a limit that has passed


def _about_task(field: str) -> str:
    """What squeue says of the task that this process belongs to. Nothing, outside Slurm."""
    if os.environ.get("SUBMITIT_EXECUTOR") != "slurm":
        return ""
    import submitit

    return " ".join(_run("squeue", f"--jobs={submitit.JobEnvironment().job_id}", "--noheader", f"--format={field}"))


def _run(*command: str) -> list[str]:
    """The words that a Slurm command prints, free of the filters that a user's variables may set."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
    process = subprocess.run(command, capture_output=True, text=True, env=environment)
    if process.returncode:
        raise ChildProcessError(f"{' '.join(command[:2])} failed: {process.stderr.strip()}")
    return process.stdout.split()
