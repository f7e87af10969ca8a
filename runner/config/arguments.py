"""Reads arguments as people type them, before Hydra's stricter grammar does."""

import functools
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from runner.config.errors import NO_SWEEP
from runner.config.secret import conceal_argument
from runner.config.sizes import check_argument
from runner.overrides import USERS_KEYS, key_of
from runner.settings import InputError

_FUNCTIONS = r"(range|choice|glob|interval|tag|sort|shuffle|int|float|str|bool)\(|\$\{"  # of Hydra's grammar


@functools.lru_cache(maxsize=4096)
def parse(override: str) -> Override:
    return OverridesParser.create().parse_override(override)


def tidy(arguments: Sequence[str]) -> list[str]:
    """Put flags first, wherever they stood, quote text that Hydra would stumble on, and take out a password."""
    for argument in arguments:
        check_argument(argument)
        if match := re.fullmatch(r"([^=]+)=(?:[\d.,]*,)?(\d+),(0\d+)(?:,[\d.,]*)?", argument):
            key, whole, decimals = match.groups()
            raise InputError(f"{argument} looks like a decimal comma: write {key}={whole}.{decimals}")
    if "task=compare" in arguments and not {"-m", "--multirun"} & set(arguments):
        for argument in arguments:
            if re.fullmatch(r"\+*[\w.]+=([^\[{'\"]*,.*|(range|choice)\(.*)", argument) and "://" not in argument:
                lists = " Lists go in brackets, as in 'task.schedules=[linear,cosine]'."
                raise InputError(f"{argument} lists several values.{lists * argument.startswith('task.')} {NO_SWEEP}")
    valued = {place + 1 for place, text in enumerate(arguments) if re.fullmatch(r"-c[dnp]|--config-\w+", text)}
    places = {place for place, text in enumerate(arguments) if re.match(r"-m$|--multirun|-c[dnp]|--config-", text)}
    flags_first = [arguments[at] for at in sorted(range(len(arguments)), key=lambda at: at not in places | valued)]
    tidied = [_quoted(conceal_argument(re.sub(r"^\+(?=tracking=[^{])", "", argument))) for argument in flags_first]
    implied = _implying(_implying(tidied, "data.path", "data=file"), "model.fn", "model=function")
    return _past_swept_groups([f"++{text}" if text.startswith(USERS_KEYS) else text for text in implied])


def _implying(arguments: list[str], setting: str, choice: str) -> list[str]:
    """With `choice`, if `setting` is given and nothing else may have chosen for its group."""
    keys, group = list(map(key_of, arguments)), key_of(choice)
    if setting not in keys or any(re.match(rf"{group}$|experiment$|-cn|--config-name", key) for key in keys):
        return arguments
    first = next(index for index, key in enumerate(keys) if key.startswith(f"{group}."))
    return [*arguments[:first], choice, *arguments[first:]]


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
    is_name = key_of(key).startswith("data.") and re.search(r"[()%#?]", value) and not re.match(_FUNCTIONS, value)
    if (value.isascii() and not is_name) or key.startswith("-") or set(value) & set("'\"\\"):
        return argument
    return key + equals + re.sub(r"[^,\[\]]+", lambda item: f'"{item[0].strip()}"', value)
