"""The estimate of memory against the measured peak, and the limits of a container."""

import gc
import tracemalloc
import weakref

import pytest

from runner import machine
from runner.backends import NumPyBackend
from runner.models import MLP, RBM
from runner.optimizers import SGD, Adam, Muon, RMSprop
from runner.records.folder import Folder
from runner.training.executors.jobs import FolderJob
from runner.training.run import Run
from runner.training.stacked import loop
from runner.training.stacked.cohort import Cohort
from runner.training.stacked.memory import shared_bytes, total_bytes
from runner.training.stop import Stop
from runner.training.trial import Train
from tests.support import Blobs, make_trial

WIDE, DEEP = {"rows": 1500, "features": 784}, MLP(hidden=(400, 400), dropout=0.1)
CASES = {  # the model, the data, and further settings
    "RBM 784 × 8": (RBM(hidden=8), WIDE, {}),
    "RBM 64 × 100": (RBM(hidden=100, ais_temperatures=1), {"rows": 1000, "features": 64}, {}),
    "RBM, large batches": (RBM(hidden=8, persistent=True), WIDE, {"train": Train(steps=8, batch_size=1000)}),
    "wide data": (MLP(), WIDE, {}),
    "long data": (MLP(), {"rows": 50_000, "features": 20}, {}),
    "long data, a number": (MLP(), {"rows": 50_000, "features": 20, "classes": 0}, {}),
    "many classes": (MLP(), {"rows": 10_000, "classes": 100}, {}),
    "large batches": (DEEP, {"rows": 3500}, {"train": Train(steps=8, batch_size=1000)}),
    "SGD, the best weights": (DEEP, {}, {"optimizer": SGD(lr=0.01, momentum=0.9), "train": Train(keep="best")}),
    "AMSGrad, float64": (
        DEEP,
        {},
        {"optimizer": Adam(lr=0.01, amsgrad=True), "backend": NumPyBackend(dtype="float64")},
    ),
    "RMSprop": (DEEP, {}, {"optimizer": RMSprop(lr=0.01, centered=True)}),
    "Muon": (DEEP, {}, {"optimizer": Muon(lr=0.01, ns_steps=1)}),
}


def peak_of_a_life(trials):
    """Training, an evaluation, a checkpoint, a divergence and the final scores."""
    tracemalloc.start()
    try:
        cohort = Cohort(trials)
        cohort.advance(4)
        cohort.evaluate()
        cohort.states()
        cohort.keep(range(len(trials)))
        cohort.advance(4)
        cohort.evaluate()
        cohort.final_scores()
        cohort.states()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("case", CASES)
def test_the_peak_is_within_the_estimate_and_over_half_of_it(case):
    model, shape, settings = CASES[case]
    sources = [Blobs(**shape, binarize=True, standardize=False, replicate=number) for number in range(4)]
    trials = [make_trial(model, data=source, **settings) for source in sources]
    with trials[0].backend.active():
        peak_of_a_life(trials[:1])  # which reads the data and compiles the kernels
        shared = trials[0].data.load().shared
        peak = shared.inputs.nbytes + shared.targets.nbytes + peak_of_a_life(trials)
    estimate = shared_bytes(trials[0]) + len(trials) * total_bytes(trials[0])
    assert estimate / 2 < peak <= estimate


def test_replicates_do_not_copy_the_rows():
    sources = [Blobs(rows=20_000, features=200, replicate=number) for number in range(10)]
    table = sources[0].load().shared.inputs
    tracemalloc.start()
    cohort = Cohort([make_trial(data=source) for source in sources])
    cohort.advance(1)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < table.nbytes / 4


def make_runs(root, model, features, optimizers):
    data = Blobs(rows=3500, features=features, binarize=True, standardize=False)
    trials = [make_trial(model, steps=4, data=data, optimizer=each, seed=seed) for seed, each in enumerate(optimizers)]
    root.mkdir()
    return [Run(trial, Folder(root / str(trial.seed))) for trial in trials]


def test_no_cohort_outlives_a_divergence_or_its_training(tmp_path, monkeypatch):
    made, alive_at_birth = [], []

    class Counted(loop.Cohort):
        def __init__(self, *arguments):
            alive_at_birth.append(sum(each() is not None for each in made))
            made.append(weakref.ref(self))
            super().__init__(*arguments)

    monkeypatch.setattr(loop, "Cohort", Counted)
    gc.disable()
    try:
        FolderJob(make_runs(tmp_path / "runs", MLP(), 8, [SGD(lr=0.1), SGD(lr=1e9)])).train(Stop())
        assert alive_at_birth == [0]
        assert [each() for each in made] == [None]
    finally:
        gc.enable()


def test_a_cohort_that_runs_out_of_memory_is_gone_before_its_halves_begin(tmp_path, monkeypatch):
    alive = weakref.WeakSet()

    class Cramped(loop.Cohort):
        def advance(self, count):
            alive.add(self)
            if sum(len(each.trials) for each in alive) > 2:
                raise MemoryError
            return super().advance(count)

    monkeypatch.setattr(loop, "Cohort", Cramped)
    runs = make_runs(tmp_path / "runs", MLP(), 8, [SGD(lr=0.1)] * 4)
    FolderJob(runs).train(Stop())
    assert [run.outcome.state for run in runs] == ["completed"] * 4


@pytest.mark.parametrize(
    "files",
    [
        {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "memory.max": "1000000"},
        {
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
            "memory/memory.limit_in_bytes": "1000000",
        },
    ],
)
def test_a_containers_limits_are_respected(tmp_path, monkeypatch, files):
    for name, text in (files | {"own": "0::/job/step\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine, "OWN_GROUP", tmp_path / "own")
    monkeypatch.setattr(machine, "_limits", machine._limits.__wrapped__)
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 1_000_000)
