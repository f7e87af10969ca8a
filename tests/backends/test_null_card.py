"""The real CuPy, on cards that compute nothing. It shows faults of types, signatures and memory, and of no number."""

import importlib.util
import json
import multiprocessing
import os
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from benchmarks import launches, null_card
from runner.backends import CuPyBackend
from runner.models import MLP, RBM
from runner.optimizers import Adam
from runner.records.folder import Folder
from runner.settings import InputError
from runner.training.executors.jobs import FolderJob
from runner.training.executors.local import Local
from runner.training.run import Run
from runner.training.stacked import memory
from runner.training.stacked.cohort import Cohort
from runner.training.stop import Stop
from runner.training.trial import Train
from tests.support import OPTIMIZERS, Blobs, make_trial

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("cupy"), reason="needs the extra null-card"),
]

BITS = Blobs(features=22, binarize=True, standardize=False)
MODELS = {
    "classes": (MLP(hidden=(7, 5), dropout=0.2, class_weights="balanced"), Blobs()),
    "a number": (MLP(hidden=(), activation="tanh"), Blobs(classes=0)),
    "an exact RBM": (RBM(hidden=6, persistent=True), BITS),
    "an annealed RBM": (RBM(hidden=21, sample_visible=False, visible_bias=False, ais_temperatures=3), BITS),
}
MIB = 2**20

# Python runs this at the start of every process of a command. At its end, each writes what its card holds.
STARTUP = """
import atexit, json, os
from benchmarks import null_card

def note():
    with open(f"{os.getpid()}.card", "w") as file:
        json.dump([sorted(card.opened), card.used, len(card.kernels)], file)

card, leave = null_card.install(), os._exit
atexit.register(note)
os._exit = lambda status: (note(), leave(status))
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    with mock.patch.dict(os.environ, CUPY_CACHE_DIR=str(tmp_path_factory.mktemp("kernels"))):
        yield


@pytest.fixture(scope="module")
def on_card(compiled):
    """Calls a function of this module in a process that has the null card."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), null_card.install) as process:
        yield lambda function, *arguments: process.submit(function, *arguments).result()


@pytest.fixture
def command(compiled, project):
    project.write("startup/sitecustomize.py", STARTUP)
    project.environment["PYTHONPATH"] = os.pathsep.join([str(project.path / "startup"), str(Path(__file__).parents[2])])
    project.environment["CUPY_CACHE_DIR"] = os.environ["CUPY_CACHE_DIR"]
    return lambda *overrides, status=0: project.shell("-m", "backend=cupy", "tracking=none", *overrides, status=status)


def make_runs(root, count, model, backend=CuPyBackend(), **settings):  # noqa: B008
    return [Run(make_trial(model, seed=n, backend=backend, **settings), Folder(root / str(n))) for n in range(count)]


def endings(runs):
    return [run.outcome.error or run.outcome.state for run in runs]


def train_until(step, runs):
    stop, advance = Stop(), Cohort.advance

    def stopping(cohort, count):
        if cohort.step + count >= step:
            stop.set()
        return advance(cohort, count)

    with mock.patch.object(Cohort, "advance", stopping):
        FolderJob(runs).train(stop)


def stop_and_resume(root, model, data, optimizer, dtype):
    train = Train(steps=24, batch_size=16, eval_every=8, keep="best", log_grad_norm=True, short_batch="scaled")
    runs = make_runs(root, 3, model, CuPyBackend(dtype=dtype), data=data, optimizer=optimizer, train=train)
    card = null_card.install()
    train_until(16, runs)
    saved = [run.folder.checkpoint() for run in runs]
    card.kernels.clear()
    FolderJob(runs).train(Stop())
    return [state and int(state["step"]) for state in saved], endings(runs), card.kernels


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda optimizer: type(optimizer).__name__)
@pytest.mark.parametrize(("kind", "dtype"), [*((kind, "float32") for kind in MODELS), ("an annealed RBM", "float64")])
def test_training_evaluates_checkpoints_and_resumes(on_card, tmp_path, kind, dtype, optimizer):
    optimizer = replace(optimizer, clip_norm=1.0)
    steps, ended, kernels = on_card(stop_and_resume, tmp_path, *MODELS[kind], optimizer, dtype)
    assert steps == [16] * 3
    assert ended == ["completed"] * 3
    assert kernels.count("clip") == 24 - 16


def test_launches_meet_their_targets(on_card):
    counts = on_card(launches.counts)
    assert [count for count in counts if not 0 < count.kernels <= count.required] == []


def first_word_of_a_clip():
    with (backend := CuPyBackend()).active():
        backend.clipper([backend.zeros(1, 5, 7)], backend.zeros(1, 1, 1))(backend.zeros(1))
    return null_card.install().first_word


def test_cupy_passes_the_table_of_parameters_by_value(on_card):
    assert on_card(first_word_of_a_clip) == 5 * 7


def train_with_free_memory(root, count, mebibytes):
    """The cohort is made as if the card were empty, as when another process takes its memory afterwards."""
    card, runs = null_card.install(), make_runs(root, count, MLP(hidden=(300, 300)), steps=4)
    card.kernels.clear()
    with mock.patch.object(card, "size", card.used + mebibytes * MIB):
        FolderJob(runs).train(Stop())
    return endings(runs), card.kernels.count("apply")


@pytest.mark.parametrize("free", [24, 31, 38])
def test_a_cohort_that_runs_out_of_memory_finishes_in_parts(on_card, tmp_path, free):
    ended, updates = on_card(train_with_free_memory, tmp_path, 32, free)
    assert ended == ["completed"] * 32
    assert 2 * 4 <= updates <= 7 * 4  # halves or quarters


def test_a_trial_that_does_not_fit_alone_fails_with_the_reason(on_card, tmp_path):
    ended, _ = on_card(train_with_free_memory, tmp_path, 2, 1)
    assert all("OutOfMemoryError" in error for error in ended)


def peak_on_the_host(root, host, hidden):
    """Stops and resumes the cohort that the executor chooses for an 80 GB card."""
    train = Train(steps=2, checkpoint_seconds=1e-9, keep="best")
    runs = make_runs(root, 64, MLP(hidden=(hidden, hidden)), optimizer=Adam(lr=0.01, amsgrad=True), train=train)
    with mock.patch.object(memory, "usable_memory", return_value=host):
        cohort = [runs[place] for place in Local().cohorts([run.trial for run in runs])[0]]
    FolderJob(make_runs(root / "first", 1, MLP(), optimizer=Adam(lr=0.01, amsgrad=True), train=train)).train(Stop())
    tracemalloc.start()
    train_until(1, cohort)
    FolderJob(cohort).train(Stop())
    peak = tracemalloc.get_traced_memory()[1]  # the card's pinned memory is among it
    tracemalloc.stop()
    return endings(cohort), peak


def test_a_cohort_fits_the_hosts_memory_too(on_card, tmp_path):
    (tmp_path / "first").mkdir()
    ended, peak = on_card(peak_on_the_host, tmp_path, 200 * MIB, 600)
    assert set(ended) == {"completed"}
    assert 80 * MIB < peak < 200 * MIB
    with pytest.raises(InputError, match="the host"):
        on_card(peak_on_the_host, tmp_path, 200 * MIB, 3000)


@pytest.mark.parametrize("timeout", ["null", "600"])
def test_a_command_touches_only_its_card_and_no_process_keeps_memory_there(project, command, timeout):
    command("backend.device=1", f"executor.timeout={timeout}", "model.hidden=[999,999],[998,998]", "train.steps=3")
    cards = [json.loads(path.read_text()) for path in project.path.glob("*.card")]
    assert {number for opened, _, _ in cards for number in opened} == {1}
    assert sum(kernels > 0 for _, _, kernels in cards) == (1 if timeout == "null" else 2)
    assert {used for _, used, _ in cards} == {0}


def test_headers_of_another_cuda_version_are_refused_before_training(project, command):
    project.write("include/cuda_fp16.h", "#error this is for another version")
    found = "import cuda.pathfinder; cuda.pathfinder.find_nvidia_header_directory = lambda _: 'include'"
    project.write("startup/sitecustomize.py", STARTUP + found)
    assert "this is for another version" in command("train.steps=3", status=2)
    assert not list(project.path.rglob("config.yaml"))
