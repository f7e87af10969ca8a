"""Reads arguments as people type them, before Hydra's stricter grammar does."""

import re

from runner.settings import InputError


def tidy(arguments: list[str]) -> list[str]:
    """Put -m first, wherever it stood, and quote text that is not ASCII."""
    for argument in arguments:
        if match := re.fullmatch(r"([^=]+)=(?:[\d.,]*,)?(\d+),(0\d+)(?:,[\d.,]*)?", argument):
            key, whole, decimals = match.groups()
            raise InputError(f"{argument} looks like a decimal comma: write {key}={whole}.{decimals}")
    flags_first = sorted(arguments, key=lambda argument: argument not in ("-m", "--multirun"))
    return [_quoted(argument) for argument in flags_first]


def _quoted(argument: str) -> str:
    key, equals, value = argument.partition("=")
    if value.isascii() or key.startswith("-") or set(value) & set("'\"\\"):
        return argument
    return key + equals + re.sub(r"[^,\[\]]+", lambda item: f'"{item[0].strip()}"', value)
