"""A kind of model owns its defaults and its trained form, so that a new one needs no change elsewhere."""

import pickle
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from omegaconf import OmegaConf

import runner
from runner.config.environment import CONF, borrowed
from runner.data.encoding import Encoding
from runner.models import MLP, TrainedMLP
from runner.models.base import KINDS, Picture
from runner.models.trained import restore
from runner.settings import InputError

RELEASED_RATES = {  # for an MLP and for an RBM. They are part of stored trials' keys
    "adagrad": (0.05, 0.3),
    "adam": (0.003, 0.03),
    "adamw": (0.003, 0.03),
    "heavy_ball": (0.05, 0.2),
    "muon": (0.005, 0.03),
    "rmsprop": (0.003, 0.03),
    "schedule_free_adamw": (0.01, 0.1),
    "schedule_free_sgd": (0.5, 2.0),
    "sgd": (0.05, 0.2),
}


def resolved(model, data="digits", optimizer="sgd", **more):
    choices = {"model": model, "data": data, "optimizer": optimizer}
    config = OmegaConf.create({group: OmegaConf.load(CONF / group / f"{name}.yaml") for group, name in choices.items()})
    config.merge_with(more)
    with borrowed():
        return OmegaConf.to_container(config, resolve=True)


@pytest.mark.parametrize("optimizer", RELEASED_RATES)
def test_default_rates_are_as_released(optimizer):
    mlp, rbm = RELEASED_RATES[optimizer]
    found = [resolved(model, optimizer=optimizer)["optimizer"]["lr"] for model in ("mlp", "rbm", "function")]
    assert repr(found) == repr([mlp, rbm, mlp])


@pytest.mark.parametrize(
    ("model", "data", "binarize", "clip_norm"),
    [
        ("mlp", "digits", False, None),
        ("mlp", "file", False, 1.0),
        ("rbm", "file", True, None),
        ("function", "file", False, None),
    ],
)
def test_other_defaults_are_as_released(model, data, binarize, clip_norm):
    config = resolved(model, data)
    assert config["data"]["binarize"] is binarize
    assert config["data"]["standardize"] is not binarize
    assert config["optimizer"]["clip_norm"] == clip_norm


def test_a_new_kind_brings_its_own_defaults_trained_form_and_pictures(tmp_path):
    class TrainedLinear(TrainedMLP):
        def pictures(self):
            return {"templates": Picture("One for each digit", np.tanh(self.weights["0.weight"].T), low=-1)}

    @dataclass(frozen=True, kw_only=True)
    class Linear(MLP):
        kind = "linear"

        @classmethod
        def defaults(cls, *, on_table):
            return super().defaults(on_table=on_table)._replace(lr={"sgd": 0.123})

        @classmethod
        def restore(cls, settings, weights, encoding):
            return TrainedLinear(weights, encoding, "relu")

    try:
        model = f"model._target_='{runner.definitions.path_of(Linear)}'"
        result = runner.train(model, "model.hidden=[]", "train.steps=5", tracking="none", folder=tmp_path / "run")
        assert result.schedule.peak == 0.123
        assert isinstance(runner.load(tmp_path / "run"), TrainedLinear)
        assert [section.name for section in result.pictures] == ["templates"]
    finally:
        del KINDS["linear"]


def test_weights_of_an_unknown_kind_are_refused_and_import_nothing():
    with pytest.raises(InputError, match="kind 'this', and the kinds known here are mlp, rbm"):
        restore("this", {"_target_": "this.Model"}, {}, Encoding(features=1))
    assert "this" not in sys.modules


def test_a_pickle_that_names_the_released_module_loads():
    assert pickle.loads(b"crunner.models.trained\nTrainedMLP\n.") is TrainedMLP
