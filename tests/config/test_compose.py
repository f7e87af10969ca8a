"""The config tree builds, and our quick composition equals Hydra's own."""

import dataclasses
import itertools

import numpy as np
import pytest
import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.utils import instantiate
from omegaconf import OmegaConf

from runner.config.compose import Composer
from runner.config.environment import CONF, borrowed
from runner.settings import imported
from runner.training.trainers import check


@pytest.fixture
def composer():
    with borrowed(), initialize_config_dir(str(CONF), version_base="1.3"):
        yield Composer(GlobalHydra.instance().config_loader(), compose("config", return_hydra_config=True))


@pytest.mark.parametrize(
    "axes",
    [
        [["schedule=cycle", "schedule=sequence"], ["optimizer.lr=0.1", "optimizer.lr=1e-3", "optimizer.lr=2"]],
        [["model.hidden=[3]", "model.hidden=[4,5]", "model.hidden=[]"], ["train.steps=5", "train.steps=null"]],
        [["+train.extra=1", "+train.extra=two"], ["++seed=1", "++seed=2"], ["~optimizer.nesterov", "~seed"]],
        [["experiment=rbm_cd"], ["optimizer.lr=0.3", "optimizer.lr=0.4"], ["seed=1", "seed=${train.epochs}", "seed=2"]],
        [["train.epochs=3", "train.epochs=4"], ["train={epochs:9}", "train.steps=${train.epochs}"]],
        [["schedule=sequence"], ["schedule.parts.1.curve=linear", "schedule.parts.1.curve=cosine"], ["~schedule.unit"]],
        [["+a.b=1", "+a.b=2"], ["tracking.experiment='x y'", "tracking.experiment='7'", "tracking.experiment=7"]],
        [
            ["schedule=sequence", "schedule=cycle"],
            ["optimizer.lr=0.1", "optimizer.lr=2"],
            ["seed=3", "train.steps=1e2"],
        ],
        [["optimizer.lr=0.3", "++optimizer.lr=0.4"], ["++optimizer.lr=0.5", "optimizer={lr:0.6}", "optimizer=adam"]],
        [["train.steps=${train.epochs}", "seed=${train.epochs}"], ["train.epochs=3", "train.epochs=4"]],
        [["train.steps=${oc.select:train.epochs}"], ["train.epochs=3", "train.epochs=4"]],
        [["train.steps=${oc.env:NO_SUCH_VARIABLE,7}"], ["train.keep=best", "train.keep=last", "train.keep=true"]],
        [["+a=${train}"], ["train.epochs=3", "train.epochs=4"], ["+b=x${seed}", "+b=${seed}"], ["seed=1", "seed=2"]],
        [["model._target_=runner.models.MLP", "model._target_=runner.models.RBM"]],
    ],
)
def test_configs_equal_hydras_own(composer, axes):
    for overrides in itertools.product(*axes):
        wanted = OmegaConf.to_container(compose("config", list(overrides)), resolve=True)
        assert repr(composer.trial(overrides).config) == repr(wanted)


def test_a_job_may_set_more_keys_or_fewer_than_the_one_before(composer):
    more = ["optimizer.lr=0.3", "train.steps=7", "model.dropout=0.5"]
    for first in ["schedule=sequence"], ["seed=${train.epochs}", "train.batch_size=${seed}"]:
        for overrides in first, [*first, *more], [*first, "train.epochs=2"], first:
            wanted = OmegaConf.to_container(compose("config", overrides), resolve=True)
            assert repr(composer.trial(overrides).config) == repr(wanted)


def test_a_number_at_a_mistyped_key_is_refused(composer):
    composer.trial([])
    with pytest.raises(HydraException, match=r"optimizer\.momentun"):
        composer.trial(["optimizer.momentun=0.5"])


def test_jobs_that_differ_in_values_alone_share_the_rest_of_their_config(composer):
    jobs = [composer.trial([f"seed={seed}", f"++optimizer.lr={seed + 1}"]) for seed in range(3)]
    assert all(job.config["model"] is jobs[0].config["model"] for job in jobs)


def test_a_typed_peak_wins_over_one_in_a_file(project):
    project.write("mine/experiment/high.yaml", "# @package _global_\nschedule:\n  max_lr: 0.5\n")
    for typed, peak in {"seed=0": 0.5, "optimizer.lr=0.7": 0.7, "schedule.max_lr=0.2": 0.2}.items():
        project.quick("-cd", "mine", "experiment=high", "schedule=sequence", "train.steps=20", typed)
        config = yaml.safe_load((project.latest / "config.yaml").read_text())
        peaks = config["optimizer"]["lr"], config["schedule"]["max_lr"], config["schedule"]["parts"][0]["max_lr"]
        assert peaks == (peak, peak, peak)


def test_plateaus_patience_follows_the_number_of_evaluations(composer):
    trial = check(composer.trial(["schedule=plateau", "train.steps=100", "train.eval_every=1"]))
    stalled = dataclasses.replace(trial.horizon, scores=tuple((step, 1.0) for step in range(1, 20)))
    assert trial.rates(np.array([11, 12]), stalled) == pytest.approx([0.05, 0.005])


def test_each_job_sees_its_own_number(composer):
    jobs = [composer.trial(["seed=${hydra:job.num}"], number) for number in range(3)]
    assert [job.config["seed"] for job in jobs] == [0, 1, 2]


@pytest.mark.parametrize("group", ["schedule", "optimizer", "momentum", "model"])
def test_every_choice_builds_as_hydra_would_instantiate_it(composer, group):
    programs = {CONF / "model" / f"{name}.yaml" for name in ("function", "command")}  # which need the user's code
    for path in set((CONF / group).glob("*.yaml")) - programs:
        job = composer.trial([f"{group}={path.stem}"])
        assert getattr(check(job), group) == instantiate(job.config[group], _convert_="all")


@pytest.mark.parametrize("path", sorted(CONF.glob("experiment/*.yaml")), ids=lambda path: path.stem)
def test_every_experiment_builds(composer, path):
    trial = check(composer.trial([f"experiment={path.stem}", "data=digits"]))
    assert trial.optimizer.lr == trial.schedule.max_lr


@pytest.mark.parametrize("group", ["optimizer", "momentum", "model", "backend", "task"])
def test_python_defaults_are_those_of_the_yaml_files(group):
    for path in (CONF / group).glob("*.yaml"):
        node = OmegaConf.to_container(OmegaConf.load(path))
        cls = imported("_target_", node.pop("_target_"))
        defaults = {field.name: field.default for field in dataclasses.fields(cls)}
        for key, value in node.items():
            value = None if value == "${model_default:clip_norm}" else value
            if key not in ("lr", "momentum", "settings"):  # a choice brings its own, where Python follows PyTorch
                assert yaml.safe_load(yaml.safe_dump(defaults[key])) == value, f"{path.name}: {key}"
