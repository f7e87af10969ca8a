"""The estimate of memory against the measured peak, and the limits of a container."""

import gc
import tracemalloc
import weakref

import pytest

from runner import machine
from runner.models import MLP, RBM
from runner.optimizers import SGD, Adam
from runner.records.folder import Folder
from runner.training import loop
from runner.training.jobs import FolderJob
from runner.training.memory import shared_bytes, total_bytes
from runner.training.run import Run
from runner.training.stop import Stop
from tests.support import Blobs, make_trial


def make_runs(root, model, features, optimizers):
    data = Blobs(rows=3500, features=features, binarize=True, standardize=False)
    trials = [make_trial(model, steps=4, data=data, optimizer=each, seed=seed) for seed, each in enumerate(optimizers)]
    root.mkdir()
    return [Run(trial, Folder(root / str(trial.seed))) for trial in trials]


@pytest.mark.parametrize(
    ("model", "features"),
    [(RBM(hidden=8), 784), (RBM(hidden=1000, ais_temperatures=1), 64), (MLP(hidden=(600, 600)), 64), (MLP(), 784)],
    ids=["784 × 8", "64 × 1000", "deep MLP", "wide data"],
)
def test_the_peak_is_within_the_estimate_and_not_far_below(tmp_path, model, features):
    optimizers = [Adam(lr=1e-3, amsgrad=True)] * 3 + [Adam(lr=1e30, amsgrad=True)]
    FolderJob(make_runs(tmp_path / "compiling", model, features, optimizers[:1])).train(Stop())
    runs = make_runs(tmp_path / "measured", model, features, optimizers)
    tracemalloc.start()
    FolderJob(runs).train(Stop())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert runs[0].completed
    estimate = shared_bytes(runs[0].trial) + len(runs) * total_bytes(runs[0].trial)
    assert estimate / 15 < peak <= estimate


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
