"""Reads arguments as people type them, before Hydra's stricter grammar does."""

import re

from runner.cli.compose import parse
from runner.settings import InputError


def tidy(arguments: list[str]) -> list[str]:
    """Put -m first, wherever it stood, and quote text that is not ASCII."""
    for argument in arguments:
        if match := re.fullmatch(r"([^=]+)=(?:[\d.,]*,)?(\d+),(0\d+)(?:,[\d.,]*)?", argument):
            key, whole, decimals = match.groups()
            raise InputError(f"{argument} looks like a decimal comma: write {key}={whole}.{decimals}")
    flags_first = sorted(arguments, key=lambda argument: argument not in ("-m", "--multirun"))
    return _past_swept_groups([_quoted(argument) for argument in flags_first])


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
