"""From stored weights to a trained model. Pickles of trained models name this module, so it offers their classes."""

from collections.abc import Mapping
from typing import Any

from runner.data.encoding import Encoding
from runner.models import TrainedMLP, TrainedRBM
from runner.models.base import KINDS, Picture, Trained
from runner.settings import Array, InputError

__all__ = ["Picture", "Trained", "TrainedMLP", "TrainedRBM", "restore"]


def restore(kind: str, settings: Mapping[str, Any], weights: dict[str, Array], encoding: Encoding) -> Trained:
    """`kind` is looked up among the models that are already defined. Nothing is imported for it."""
    if kind not in KINDS:
        raise InputError(
            f"these weights are of a model of the kind {kind!r}, and the kinds known here are {', '.join(KINDS)}: "
            "import the module that defines it first"
        )
    return KINDS[kind].restore(settings, weights, encoding)
