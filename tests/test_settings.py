import math
import pickle
from abc import ABC, abstractmethod
from dataclasses import FrozenInstanceError, dataclass, field
from typing import Literal

import numpy as np
import pytest

from runner.settings import (
    BelowOne,
    Count,
    Fraction,
    InputError,
    NonNegative,
    Positive,
    SettingError,
    Settings,
    Whole,
    build,
    checked,
    imported,
    suggest,
)


@pytest.mark.parametrize(
    ("hint", "value", "want"),
    [
        (float, 2, 2.0),
        (float, np.float32(0.5), 0.5),
        (int, 1e3, 1000),
        (int, np.int64(3), 3),
        (Whole, 2**62 - 1, 2**62 - 1),
        (Whole, 0, 0),
        (Count, 1, 1),
        (Positive, 1e-300, 1e-300),
        (NonNegative, 0, 0.0),
        (Fraction, 1, 1.0),
        (BelowOne, 0, 0.0),
        (bool, False, False),
        (Count | None, None, None),
        (Literal["a", "b"], "b", "b"),
        (tuple[Count, ...], [], ()),
        (tuple[tuple[Whole, float], ...], [[1.0, 2]], ((1, 2.0),)),
    ],
)
def test_a_value_takes_its_declared_type(hint, value, want):
    assert repr(checked("key", value, hint)) == repr(want)


@pytest.mark.parametrize(
    ("hint", "values", "wanted"),
    [
        (float, ["abc", "0.1", True, math.nan, math.inf, 10**400, [1]], "a number"),
        (int, [1.5, True, "3", math.inf], "a whole number"),
        (bool, ["no", 0, 1], "true or false"),
        (str, [3], "text"),
        (Positive, [0, -1, math.nan], "a number above 0"),
        (NonNegative, [-1e-9], "a number, 0 or more"),
        (Fraction, [-0.1, 1.01], "a number from 0 to 1"),
        (BelowOne, [-0.1, 1], "a number from 0 up to, but not, 1"),
        (Count, [0, 2.5, 2**62, 10**400], "a whole number, 1 or more"),
        (Whole | None, [-1, "null"], "a whole number, 0 or more, or null"),
        (Literal["a", "b"], ["c", "A"], "one of a, b"),
        (tuple[Count, ...], [3, "12", [1, 0], {1: 1}], "a list in which each item is a whole number, 1 or more"),
        (tuple[int, bool], [[1], [1, True, 2], [1, 1]], "[a whole number; true or false]"),
    ],
)
def test_a_refusal_gives_the_key_what_would_work_and_the_value(hint, values, wanted):
    for value in values:
        with pytest.raises(SettingError) as caught:
            checked("key", value, hint)
        assert str(caught.value) == f"key must be {wanted}, got {value!r}"


def test_an_error_gains_its_parents_and_survives_a_trip_between_processes():
    error = SettingError("lr", None, "a number").within("optimizer")
    assert str(pickle.loads(pickle.dumps(error))) == "optimizer.lr must be a number, got null"


@dataclass(frozen=True, kw_only=True)
class Shape(Settings, ABC):
    @abstractmethod
    def area(self): ...


@dataclass(frozen=True, kw_only=True)
class Box(Shape):
    width: Positive
    height: Positive = 1
    inside: tuple[Shape, ...] = field(default_factory=tuple)

    def check(self):
        if self.height > self.width:
            raise SettingError("height", self.height, "at most the width")

    def area(self):
        return self.width * self.height


BOX = {"_target_": f"{__name__}:Box", "width": 2}


def test_build_makes_nested_frozen_hashable_objects():
    box = build("shape", BOX | {"inside": [BOX | {"height": 2}]}, Shape)
    assert {box} == {Box(width=2.0, height=1.0, inside=(Box(width=2.0, height=2.0),))}
    with pytest.raises(FrozenInstanceError):
        box.width = 3


def test_build_without_a_target_makes_the_base():
    assert build("shape", {"width": 3}, Box) == Box(width=3)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("box", "shape must be a group of settings, got 'box'"),
        (None, "shape must be a group of settings, got null"),
        ({}, "shape._target_ must be a complete subclass of runner's Shape, got null"),
        ({"_target_": "builtins.dict"}, "shape._target_ must be a complete subclass"),
        ({"_target_": "math.sqrt"}, "shape._target_ must be a complete subclass"),
        ({"_target_": "no_such_module.Box"}, "shape._target_ must be an import path"),
        ({"_target_": BOX["_target_"]}, "shape.width is missing, and Box needs it"),
        (BOX | {"hieght": 1}, "shape.hieght is not a setting of Box. Did you mean height? Choose from: height, in"),
        (BOX | {"width": 0}, "shape.width must be a number above 0, got 0"),
        (BOX | {"height": 3}, "shape.height must be at most the width, got 3.0"),
        (BOX | {"inside": [BOX, BOX | {"width": "x"}]}, "shape.inside.1.width must be a number above 0, got 'x'"),
        (BOX | {"inside": [{"width": 1}]}, "shape.inside must be a list in which each item is a Shape"),
    ],
)
def test_build_refuses_with_the_full_key(node, message):
    with pytest.raises(InputError) as caught:
        build("shape", node, Shape)
    assert str(caught.value).startswith(message)


def test_import_paths():
    assert imported("fn", "math.sqrt") is imported("fn", "math:sqrt") is math.sqrt
    for path in ("", "math.nothing", "lambda x: x", "my/file.py"):
        with pytest.raises(SettingError, match=r"^fn must be an import path such as my_module\.my_name"):
            imported("fn", path)


def test_suggestions():
    assert suggest("LINAER", ["linear", "cosine"]) == "Did you mean linear? Choose from: cosine, linear"
    assert suggest("zzz", ["linear", "cosine"]) == "Choose from: cosine, linear"
    assert suggest("zzz", []) == "Choose from: (none)"
