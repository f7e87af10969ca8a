"""The base of every configurable object: a frozen dataclass whose annotations are checked."""

import dataclasses
import difflib
import functools
import math
import numbers
import os
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import numpy.typing as npt

from runner import definitions

Array: TypeAlias = npt.NDArray[Any]  # NumPy's, or a backend's array with the same interface


class InputError(ValueError):
    """A setting or a file that cannot be used. The command line prints the message and exits 2."""


class TrialFailed(RuntimeError):
    """A trial raised, where no answer can be given without it."""


class SettingError(InputError):
    """One setting's value cannot be used. `within` adds the enclosing keys as the error travels up."""

    def __init__(self, key: str, value: object, wanted: str) -> None:
        super().__init__(key, value, wanted)

    def __str__(self) -> str:
        key, value, wanted = self.args
        return f"{key} must be {wanted}, got {'null' if value is None else repr(value)}"

    def within(self, parent: str) -> "SettingError":
        return SettingError(f"{parent}.{self.args[0]}", *self.args[1:])


@dataclass(frozen=True)
class Limit:
    """A condition on a value, for use in `Annotated`, with the words that describe it."""

    words: str
    holds: Callable[[Any], bool]


Positive = Annotated[float, Limit("a number above 0", lambda x: x > 0)]
NonNegative = Annotated[float, Limit("a number, 0 or more", lambda x: x >= 0)]
Fraction = Annotated[float, Limit("a number from 0 to 1", lambda x: 0 <= x <= 1)]
BelowOne = Annotated[float, Limit("a number from 0 up to, but not, 1", lambda x: 0 <= x < 1)]
Count = Annotated[int, Limit("a whole number, 1 or more", lambda n: 1 <= n < 2**62)]
Whole = Annotated[int, Limit("a whole number, 0 or more", lambda n: 0 <= n < 2**62)]


def up_to(most: int) -> Limit:
    return Limit(f"a whole number from 1 to {most:,}", lambda n: 1 <= n <= most)


_UNIONS = (typing.Union, types.UnionType)
_WORDS = {float: "a number", int: "a whole number", bool: "true or false", str: "text", types.NoneType: "null"}
_type_hints: Callable[[type], dict[str, Any]] = functools.cache(
    functools.partial(typing.get_type_hints, include_extras=True)
)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Refuses a field that does not fit its annotation, then calls `check` for rules between fields."""

    def __post_init__(self) -> None:
        hints = _type_hints(type(self))
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked(field.name, getattr(self, field.name), hints[field.name]))
        self.check()

    def check(self) -> None:
        """Raise `SettingError` if the fields do not fit together."""


def checked(key: str, value: object, hint: Any) -> Any:
    """Return `value` as the type `hint`: 1e3 serves as a whole number, but "no" is not false."""
    try:
        return _conform(value, hint)
    except (TypeError, OverflowError):  # a whole number may be too large for a float
        raise SettingError(key, value, _describe(hint)) from None


def _conform(value: Any, hint: Any) -> Any:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in _UNIONS:
        for option in args:
            try:
                return _conform(value, option)
            except TypeError:
                continue
    elif origin is Annotated:
        if args[1].holds(value := _conform(value, args[0])):
            return value
    elif origin is Literal:
        if value in args:
            return value
    elif origin is tuple:
        if isinstance(value, Sequence) and not isinstance(value, str):
            hints = args[:1] * len(value) if args[-1] is ... else args
            if len(hints) == len(value):
                return tuple(map(_conform, value, hints))
    elif hint in (int, float):
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if is_number and math.isfinite(value) and (hint is float or value == int(value)):
            return hint(value)
    elif (origin or hint) is Callable and isinstance(value, str):
        return imported_function("a function", value)
    elif hint is Any or isinstance(value, origin or hint):
        return value
    raise TypeError


def _describe(hint: Any) -> str:
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in _UNIONS:
        return ", or ".join(map(_describe, args))
    if origin is Annotated:
        return str(args[1].words)
    if origin is Literal:
        return "one of " + ", ".join(map(str, args))
    if origin is tuple:
        if args[-1] is ...:
            return f"a list in which each item is {_describe(args[0])}"
        return f"[{'; '.join(map(_describe, args))}]"
    return _WORDS.get(hint) or f"a {(origin or hint).__name__}"


def seconds_of(key: str, value: float | str) -> float:
    """A length of time. A bare number is in seconds.

    >>> [seconds_of("timeout", value) for value in (45, "90m", "1.5 h")]
    [45.0, 5400.0, 5400.0]
    """
    match = re.fullmatch(r"(\d*\.?\d+) ?(s|m|min|h|d|)", str(value).strip().lower())
    if match is None or not float(match[1]):
        raise SettingError(key, value, "a time above 0, in seconds or as in 90m or 2h")
    return float(match[1]) * {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}[match[2]]


def imported(key: str, path: str) -> Any:
    """The object at a dotted import path that the setting `key` holds."""
    try:
        return definitions.find(path)
    except (ImportError, AttributeError, ValueError) as error:
        if isinstance(error, ModuleNotFoundError) and not f"{path}.".startswith(f"{error.name}."):
            raise InputError(f"{path} needs the module {error.name}, which {sys.executable} cannot find") from None
        raise SettingError(key, path, f"an import path such as my_module.my_name ({error})") from None


def imported_function(key: str, path: str) -> Callable[..., Any]:
    """As `imported`, for a setting that names a function."""
    function: Callable[..., Any] = imported(key, path)
    if not callable(function):
        raise SettingError(key, path, f"the import path of a function, not of a {type(function).__name__}")
    return function


def suggest(name: str, known: Iterable[str]) -> str:
    """The nearest of the known names, if any is near, and then all of them."""
    known = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    return (f"Did you mean {nearest[0]}? " if nearest else "") + f"Choose from: {', '.join(known) or '(none)'}"


S = TypeVar("S", bound=Settings)


def build(key: str, node: object, base: type[S]) -> S:
    """Make the object that the config node at `key` describes: its `_target_`, a subclass of `base`, or else `base`."""
    if not isinstance(node, Mapping):
        raise SettingError(key, node, "a group of settings")
    arguments = {name: _build_nested(f"{key}.{name}", value) for name, value in node.items() if name != "_target_"}
    cls = imported(f"{key}._target_", str(node["_target_"])) if "_target_" in node else base
    if not (isinstance(cls, type) and issubclass(cls, base)) or getattr(cls, "__abstractmethods__", None):
        raise SettingError(f"{key}._target_", node.get("_target_"), f"a complete subclass of runner's {base.__name__}")
    fields = {field.name: field for field in dataclasses.fields(cls)}
    if unknown := [str(name) for name in arguments if name not in fields]:
        raise InputError(f"{key}.{unknown[0]} is not a setting of {cls.__name__}. {suggest(unknown[0], fields)}")
    for name, field in fields.items():
        if name not in arguments and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{key}.{name} is missing, and {cls.__name__} needs it")
    try:
        return cls(**arguments)
    except SettingError as error:
        raise error.within(key) from None
    except ValueError as error:  # from a user's own `check`
        raise InputError(f"{key}: {error}") from None


def _build_nested(key: str, value: object) -> object:
    if isinstance(value, list):
        return [_build_nested(f"{key}.{index}", item) for index, item in enumerate(value)]
    return build(key, value, Settings) if isinstance(value, Mapping) and "_target_" in value else value


def as_plain(value: Any) -> Any:
    """The inverse of `build`: settings, and whatever they hold, as data that JSON and YAML can store."""
    if isinstance(value, Settings):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        return {"_target_": definitions.path_of(type(value))} | as_plain(fields)
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # NumPy's and pandas's arrays and numbers
        return as_plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return list(map(as_plain, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if callable(value):
        return definitions.path_of(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"a setting cannot hold a {type(value).__name__}: give numbers, text, lists, mappings or functions"
    )
