"""`tune`: its options are short for overrides."""

import argparse
import itertools
import re
from collections.abc import Sequence

from runner.logs.scores import is_higher_better
from runner.overrides import as_text, key_of
from runner.settings import InputError

_PLAIN = {"true": True, "false": False, "null": None}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--budget N] [--vary KEY=VALUES]... [--score NAME] [KEY=VALUE]... [-- COMMAND]"
    parser.epilog = "In COMMAND, {NAME=VALUE} is a placeholder with today's value. The rate, {lr=...}, is always tuned."
    parser.add_argument("--budget", help="full trainings, or a time such as 90m; by default 25")
    parser.add_argument(
        "--vary", action="append", default=[], metavar="KEY=VALUES", help="LOW..HIGH, or choices as A,B,C; repeatable"
    )
    parser.add_argument("--score", metavar="NAME", help="the validation score, as your command prints or logs it")


def as_overrides(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> list[str]:
    ours = list(itertools.takewhile(lambda text: text != "--", arguments))
    command = arguments[len(ours) :]
    options, typed = parser.parse_known_args(ours)
    is_script = bool(command) or "model.command" in map(key_of, typed)
    given = {"task": "tune", "task.budget": options.budget}
    if options.vary:
        if len(vary := dict(_varied(text, is_script) for text in options.vary)) < len(options.vary):
            raise InputError("--vary names one setting twice: give all its values at once")
        given["task.vary"] = as_text(vary)
    if options.score and is_script:
        given["model.scores"] = "{" + f"{_metric(options.score, is_own=True)}:{as_text(options.score)}" + "}"
    elif options.score:
        given["metric"] = _metric(options.score, is_own=False)
    implied = [f"{key}={value}" for key, value in given.items() if value and key not in map(key_of, typed)]
    return [*implied, *typed, *command]


def _varied(text: str, is_script: bool = False) -> tuple[str, object]:
    """A script is given a choice in brackets as it was typed.

    >>> _varied("wd=0.001..1"), _varied("batch=32, 64"), _varied("flag=--nesterov,")
    (('wd', '0.001..1'), ('batch', [32, 64]), ('flag', ['--nesterov', '']))
    >>> _varied("hidden=[8],[8,8]"), _varied("batch=[32,64]"), _varied("betas=(0.9,0.95),(0.9,0.99)")
    (('hidden', [[8], [8, 8]]), ('batch', [32, 64]), ('betas', ['(0.9,0.95)', '(0.9,0.99)']))
    """
    key, _, values = (part.strip() for part in text.partition("="))
    if re.fullmatch(r"[-+\d.,eE ]*\.\.[-+\d.,eE ]*", values):
        return key, values
    if len(choices := _parts(values)) == 1 and values.startswith("["):
        choices = _parts(values[1:].removesuffix("]"))
    if len(choices) < 2 or not key:
        raise InputError(f"--vary {text} needs a range, as in {key}=0.001..1, or choices, as in {key}=32,64,128")
    if any(re.fullmatch(r"0\d+", choice) for choice in choices):
        raise InputError(f"--vary {text} looks like a decimal comma: write 0.5, and part choices with commas")
    return key, [each if is_script and each.startswith("[") else _value(each) for each in choices]


def _parts(text: str) -> list[str]:
    """Between its commas, other than those in brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[(") - (character in "])")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip().strip("'\"") for part in parts]


def _value(text: str) -> object:
    if text.startswith("[") and text.endswith("]"):
        return list(map(_value, filter(None, _parts(text[1:-1]))))
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else _PLAIN.get(text, text)


def _metric(name: str, *, is_own: bool) -> str:
    """Our name for the score. That of the user's own says which way is better, if theirs does."""
    word = re.sub(r"^(val|valid|validation|eval)_", "", "_".join(re.findall(r"[A-Za-z0-9]+", name)))
    return "val/loss" if is_own and "loss" in word.lower() and not is_higher_better(name) else f"val/{word}"
