"""The CuPy backend as a whole: it trains as the CPU does, stays on the device, and says why when it cannot run."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from runner.backends import CuPyBackend, NumPyBackend
from runner.models import MLP, RBM
from runner.optimizers import SGD
from runner.records.folder import Folder
from runner.settings import InputError
from runner.training.executors.jobs import FolderJob
from runner.training.run import Run
from runner.training.stop import Stop
from runner.training.trial import Train
from tests.backends.shim_arrays import downloads, traffic
from tests.support import OPTIMIZERS, Blobs, make_cohort, make_trial

RULES = [type(optimizer) for optimizer in OPTIMIZERS]
RBMS = {
    "persistent": RBM(hidden=6, gibbs_steps=2),
    "plain CD": RBM(hidden=15, persistent=False, sample_visible=False, visible_bias=False),
}

on_cupy = pytest.mark.parametrize("make_backend", ["shim", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
rules = pytest.mark.parametrize("rule", RULES)


def cohort_on(backend, model, steps, **settings):
    return make_cohort(*(make_trial(model, steps=steps, seed=seed, backend=backend, **settings) for seed in range(3)))


def train(backend, model, steps, **settings):
    """Curves, scores and final weights. Half-way, the cohort is rebuilt from its saved state."""
    with backend.active():
        cohort = cohort_on(backend, model, steps, **settings)
        first = cohort.advance(steps // 2)
        cohort = type(cohort)(cohort.trials, cohort.states())
        curves = {name: np.concatenate([first[name], curve]) for name, curve in cohort.advance(steps // 2).items()}
        weights = {name: backend.host(values) for name, values in cohort.weights.items()}
        return curves | cohort.evaluate() | cohort.final_scores() | weights


def assert_trains_like_the_cpu(backend, model, steps, **settings):
    got, want = (train(one, model, steps, **settings) for one in (backend, NumPyBackend(dtype=backend.dtype)))
    tolerance = {"float32": 1e-4, "float64": 1e-8}[backend.dtype]
    assert got.keys() == want.keys()
    for name, values in want.items():
        np.testing.assert_allclose(got[name], values, tolerance, tolerance * np.abs(values).max(), False, name)


@on_cupy
@pytest.mark.parametrize(
    ("dtype", "model", "data"),
    [
        ("float32", MLP(hidden=(37,), activation="tanh"), Blobs()),  # a ReLU could round to the other side of 0
        ("float64", MLP(hidden=(37, 5), dropout=0.2), Blobs()),
        ("float64", MLP(hidden=(7,), activation="sigmoid"), Blobs(classes=0)),
    ],
)
def test_the_first_100_mlp_steps_agree_with_the_cpu(make_backend, dtype, model, data):
    assert_trains_like_the_cpu(make_backend(dtype), model, 100, data=data)


@on_cupy
@pytest.mark.parametrize("kind", RBMS)
def test_rbm_training_and_exact_likelihood_agree_with_the_cpu(make_backend, kind):
    assert_trains_like_the_cpu(make_backend(), RBMS[kind], 40)


@on_cupy
def test_annealing_agrees_with_the_cpu(make_backend):
    model, data = (
        RBM(hidden=21, ais_chains=5, ais_temperatures=30),
        Blobs(features=22, binarize=True, standardize=False),
    )
    assert "val/log_likelihood_ais" in [metric.val for metric in model.metrics(data.load())]
    assert_trains_like_the_cpu(make_backend(), model, 10, data=data)


@on_cupy
@rules
def test_every_optimizer_agrees_with_the_cpu(make_backend, rule):
    optimizer = rule(lr=0.01, weight_decay=0.01, clip_norm=0.5)
    assert_trains_like_the_cpu(make_backend(), MLP(hidden=(7,)), 20, optimizer=optimizer)


@rules
@pytest.mark.parametrize("model", [MLP(hidden=(7,), dropout=0.2), *RBMS.values()], ids=["MLP", *RBMS])
def test_a_chunk_copies_only_before_its_first_step_and_after_its_last(shim, model, rule):
    with (backend := CuPyBackend()).active():
        cohort = cohort_on(backend, model, 12, optimizer=rule(lr=0.01, clip_norm=0.5))
        traffic.clear()
        cohort.advance(12)  # through a short batch and into the second epoch
    assert traffic == ["upload", "launch", "download"]


def replicates(model, count, **settings):
    """Trials on splits of two lengths: 203 rows do not divide into five folds."""
    sources = [Blobs(binarize=True, standardize=False, replicate=number) for number in range(count)]
    assert len({len(source.load().rows.val) for source in sources}) == 2
    return [make_trial(model, backend=CuPyBackend(), data=source, **settings) for source in sources]


@pytest.mark.parametrize(
    ("model", "metric"), [(MLP(hidden=(7,)), None), (MLP(hidden=(7,)), "val/auc"), (RBM(hidden=6), None)]
)
def test_an_evaluation_makes_one_copy_whatever_the_splits_and_dropping_trials_makes_none(shim, model, metric):
    cohort = make_cohort(*replicates(model, 10, metric=metric, train=Train(keep="best", log_grad_norm=True)))

    def copies(work, *arguments):
        downloads.clear()
        work(*arguments)
        return len(downloads)

    for _ in range(2):
        assert copies(cohort.advance, 3) == 1
        assert copies(cohort.evaluate) == 1
        assert copies(cohort.keep, range(1, len(cohort.trials))) == 0


def test_final_scores_make_two_copies_whatever_the_splits(shim):
    cohort = make_cohort(*replicates(MLP(hidden=(7,)), 10))
    downloads.clear()
    assert "test/auc" in cohort.final_scores()
    assert len(downloads) == 2  # the outputs for every row, and the cheap scores of the test rows


def test_a_divergence_costs_the_whole_loop_no_copy(shim, tmp_path, monkeypatch):
    monkeypatch.setattr("runner.training.stacked.loop._next_chunk", lambda *_: 100)  # not by the clock

    def copies(name, last_rate):
        train = Train(steps=20, eval_every=5)
        trials = replicates(MLP(hidden=(7,)), 5, train=train)
        trials.append(make_trial(backend=CuPyBackend(), data=trials[0].data, train=train, optimizer=SGD(lr=last_rate)))
        runs = [Run(trial, Folder(tmp_path / f"{name}{number}")) for number, trial in enumerate(trials)]
        downloads.clear()
        FolderJob(runs).train(Stop())
        return runs[-1].outcome.state, len(downloads)

    chunks, evaluations, final_scores, weights = 5, 4, 2, 4
    assert copies("steady", 0.1) == ("completed", chunks + evaluations + final_scores + weights)
    assert copies("wild", 1e9) == ("diverged", chunks + evaluations + final_scores + weights)


@on_cupy
def test_a_used_backend_is_still_a_plain_value(make_backend):
    backend = make_backend()
    assert backend.memory() > 0
    assert {pickle.loads(pickle.dumps(backend))} == {CuPyBackend(dtype="float64")}


def test_memory_is_most_of_what_that_card_has_free(shim):
    shim.free = [5000, 1000]
    assert CuPyBackend(device=1).memory() == 800


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(InputError, match=r"needs CuPy.*pip install.*cuda12.*cuda13"):
        CuPyBackend().memory()


def test_no_driver_or_card(shim):
    shim.cuda.runtime.getDeviceCount = raising(RuntimeError("cudaErrorInsufficientDriver"))
    with pytest.raises(InputError, match=r"no NVIDIA GPU.*cudaErrorInsufficientDriver.*nvidia-smi"):
        CuPyBackend().memory()


@pytest.mark.parametrize(("user", "library"), [("cuda.get_cublas_handle", "libcublas"), ("RawModule", "libnvrtc")])
def test_no_cuda_library(shim, user, library):
    setattr(shim.cuda if "." in user else shim, user.rpartition(".")[2], raising(ImportError(f"cannot find {library}")))
    with pytest.raises(InputError, match=rf"cannot find {library}.*pip install"):
        CuPyBackend().memory()


@on_cupy
def test_no_such_device(make_backend):
    count = make_backend().xp.cuda.runtime.getDeviceCount()
    with pytest.raises(InputError, match=rf"backend.device must be below {count}, .* got {count}"):
        CuPyBackend(device=count).memory()


def test_gpu_work_imports_nothing_that_a_gpu_machine_may_lack_and_cupy_only_at_first_use():
    absent = ["cupy", "hydra", "mlflow", "omegaconf", "pooch", "scipy", "sklearn", "threadpoolctl", "tqdm", "yaml"]
    absent += ["cachetools", "cloudpickle", "matplotlib", "msgspec", "orjson", "pandas", "pyarrow", "sqlalchemy"]
    root = Path(__file__).parents[2]
    tests = re.search(r"pytest (-m gpu .*)", (root / "Makefile").read_text())[1].split()
    code = f"""
import sys; sys.modules.update(dict.fromkeys({absent}))
import benchmarks.gpu, pytest
benchmarks.gpu.CuPyBackend()
sys.exit(pytest.main({tests} + ["--collect-only", "-qq", "-p", "no:cacheprovider"]))
"""
    subprocess.run(
        [sys.executable, "-c", code], cwd=root, env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, check=True
    )
