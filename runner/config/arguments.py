"""Reads arguments as people type them, before Hydra's stricter grammar does."""

import functools
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from runner.config.secret import conceal_argument
from runner.overrides import key_of
from runner.settings import InputError


@functools.lru_cache(maxsize=4096)
def parse(override: str) -> Override:
    return OverridesParser.create().parse_override(override)


def tidy(arguments: Sequence[str]) -> list[str]:
    """Put -m first, wherever it stood, quote text that is not ASCII, and take out a password."""
    for argument in arguments:
        if match := re.fullmatch(r"([^=]+)=(?:[\d.,]*,)?(\d+),(0\d+)(?:,[\d.,]*)?", argument):
            key, whole, decimals = match.groups()
            raise InputError(f"{argument} looks like a decimal comma: write {key}={whole}.{decimals}")
    flags_first = sorted(arguments, key=lambda argument: argument not in ("-m", "--multirun"))
    tidied = [_quoted(conceal_argument(re.sub(r"^\+(?=tracking=[^{])", "", argument))) for argument in flags_first]
    return _past_swept_groups(_with_implied_file(tidied))


def _with_implied_file(arguments: list[str]) -> list[str]:
    """`data.path` means `data=file`, unless something else may have chosen the data."""
    keys = list(map(key_of, arguments))
    if "data.path" not in keys or any(re.match(r"data$|experiment$|-cn|--config-name", key) for key in keys):
        return arguments
    first = next(index for index, key in enumerate(keys) if key.startswith("data."))
    return [*arguments[:first], "data=file", *arguments[first:]]


def _past_swept_groups(arguments: list[str]) -> list[str]:
    """Hydra first tries a fixed setting on the default choice of a swept group, which may lack it.

    `++` gets it past that, and each job's own check still refuses a mistyped key.
    """
    overrides = {text: parse(text) for text in arguments if re.match(r"[\w.]+=", text)}
    swept = {override.key_or_group for override in overrides.values() if override.is_sweep_override()}
    for text, override in overrides.items():
        group, dot, _ = override.key_or_group.partition(".")
        if dot and group != "hydra" and swept & {group, "experiment"} and not override.is_sweep_override():
            arguments = [f"++{text}" if argument == text else argument for argument in arguments]
    return arguments


def _quoted(argument: str) -> str:
    key, equals, value = argument.partition("=")
    if value.isascii() or key.startswith("-") or set(value) & set("'\"\\"):
        return argument
    return key + equals + re.sub(r"[^,\[\]]+", lambda item: f'"{item[0].strip()}"', value)
