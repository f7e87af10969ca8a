"""Reads arguments as people type them, before Hydra's stricter grammar does."""

import functools
import itertools
import re
from collections.abc import Sequence

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from runner import masking
from runner.config.environment import borrowed
from runner.config.errors import NO_SWEEP, as_input_error
from runner.config.loader import Loader
from runner.config.names import kept_as_text
from runner.config.secret import hide_argument
from runner.config.sizes import check_argument
from runner.overrides import USERS_KEYS, command_override, key_of
from runner.settings import InputError


@functools.lru_cache(maxsize=4096)
def parse(override: str) -> Override:
    return OverridesParser.create().parse_override(override)


def tidy(arguments: Sequence[str]) -> list[str]:
    """Put flags first, wherever they stood, quote text that Hydra would stumble on, and hide secrets."""
    arguments = _with_command(arguments)
    is_sweep = not {"-m", "--multirun"}.isdisjoint(arguments)
    arguments = [kept_as_text(argument, is_sweep=is_sweep) for argument in arguments]
    for argument in arguments:
        check_argument(argument)
        if match := re.fullmatch(r"([^=]+)=(?:[\d.,]*,)?(\d+),(0\d+)(?:,[\d.,]*)?", argument):
            key, whole, decimals = match.groups()
            raise InputError(f"{argument} looks like a decimal comma: write {key}={whole}.{decimals}")
    if not {"task=compare", "task=tune"}.isdisjoint(arguments) and not is_sweep:
        for argument in arguments:
            if re.fullmatch(r"\+*[\w.]+=([^\[{'\"]*,.*|(range|choice)\(.*)", argument) and "://" not in argument:
                lists = " Lists go in brackets, as in 'task.schedules=[linear,cosine]'."
                raise InputError(f"{argument} lists several values.{lists * argument.startswith('task.')} {NO_SWEEP}")
    valued = {place + 1 for place, text in enumerate(arguments) if re.fullmatch(r"-c[dnp]|--config-\w+", text)}
    places = {place for place, text in enumerate(arguments) if re.match(r"-m$|--multirun|-c[dnp]|--config-", text)}
    flags_first = [arguments[at] for at in sorted(range(len(arguments)), key=lambda at: at not in places | valued)]
    tidied = [_quoted(hide_argument(re.sub(r"^\+(?=tracking=[^{])", "", argument))) for argument in flags_first]
    implied = _implying(_implying(tidied, "data.path", "data=file"), "model.fn", "model=function")
    implied = _implying(implied, "model.command", "model=command")
    if "model=command" in implied and "data" not in map(key_of, implied):
        implied.append("data=none")
    return _past_swept_groups([f"++{text}" if text.startswith(USERS_KEYS) else text for text in implied])


def _with_command(arguments: Sequence[str]) -> list[str]:
    """What follows -- is the user's command, which reaches it as it was typed."""
    ours = list(itertools.takewhile(lambda text: text != "--", arguments))
    if len(ours) == len(arguments):
        return ours
    choice = [] if "model" in map(key_of, ours) else ["model=command"]
    return [*choice, *ours, command_override(masking.hide(arguments[len(ours) + 1 :]))]


def _implying(arguments: list[str], setting: str, choice: str) -> list[str]:
    """With `choice`, if `setting` is given and nothing else has chosen for its group."""
    keys, group = list(map(key_of, arguments)), key_of(choice)
    if setting not in keys or group in keys or _is_offered(setting, arguments):
        return arguments
    first = next(index for index, key in enumerate(keys) if key.startswith(f"{group}."))
    return [*arguments[:first], choice, *arguments[first:]]


def _is_offered(setting: str, arguments: list[str]) -> bool:
    """Whether an experiment or another config, if there is one, makes a choice that has `setting`."""
    choosing = [text for text in arguments if key_of(text) == "experiment"]
    if not choosing and not any(re.match(r"-cn|--config-name", text) for text in arguments):
        return False
    if any(parse(text).is_sweep_override() for text in choosing):
        return True  # each job's own check will tell
    choosing += [text for text in arguments if key_of(text) == "hydra.searchpath"]
    for place, text in enumerate(arguments):
        if re.match(r"-c[dn]|--config-(dir|name)", text):
            choosing += [text] if "=" in text else arguments[place : place + 2]
    with borrowed(), as_input_error():
        group, _, name = setting.partition(".")
        return name in (Loader(choosing).master().get(group) or ())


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
