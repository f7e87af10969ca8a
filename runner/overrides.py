"""Overrides as text. Above the config layer they are only carried, and changed through these functions."""

import functools
import re
import shlex
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

PROGRAM = ["python", "-m", "runner"]  # how the commands that we offer begin. The executable puts its own name here
PEAK_KEYS = ("optimizer.lr", "schedule.max_lr")  # two names for the peak rate
USERS_KEYS = "model.settings."  # no file lists the keys under this, so Hydra needs ++ before them
CODE_FROM = "--code-from"  # a flag that takes in the classes and functions of the script that made a folder


@functools.lru_cache(maxsize=4096)
def key_of(override: str) -> str:
    return override.lstrip("+~").partition("=")[0]


def as_text(value: object) -> str:
    r"""A plain value in Hydra's grammar.

    >>> print(as_text([1e-5, None, True, "relu", "null", "a,b", 'say "hi"', {"k": 2}]))
    [1e-05,null,true,relu,"null","a,b","say \"hi\"",{k:2}]
    """
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_escaped(str(key))}:{as_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{','.join(map(as_text, value))}]"
    if not isinstance(value, str) or re.fullmatch(r"(?!(null|true|false|inf|nan)$)[a-z_/][\w./-]*", value, re.I | re.A):
        return str(value)
    return '"' + re.sub(r'(\\*)("|\Z)', lambda match: match[1] * 2 + (match[2] and r"\""), value) + '"'


def literal(value: Any) -> Any:
    r"""The value with its text escaped, so that OmegaConf finds no interpolation in it.

    >>> print(*literal(["cost ${seed}", 3]))
    cost \${seed} 3
    """
    if isinstance(value, Mapping):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(literal, value))
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _escaped(key: str) -> str:
    return re.sub(r"[\\()\[\]{}:=, ]", r"\\\g<0>", key)


def with_values(overrides: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """The overrides, with `values` in place of any that set the same.

    >>> with_values(["++seed=1", "schedule.max_lr=3", "model=rbm"], {"seed": 2, "optimizer.lr": 0.5})
    ['model=rbm', 'seed=2', 'optimizer.lr=0.5']
    """
    keys = set(map(key_of, values))
    if not keys.isdisjoint(PEAK_KEYS):
        keys |= set(PEAK_KEYS)
    kept = [text for text in overrides if key_of(text) not in keys or builds_node(text, overrides)]
    return [*kept, *(f"{'++' * key.startswith(USERS_KEYS)}{key}={as_text(value)}" for key, value in values.items())]


def builds_node(text: str, overrides: Sequence[str]) -> bool:
    """Whether `text` belongs to a node that is given whole, and so has no file to fall back on."""
    return text.startswith("++") and f"~{key_of(text).partition('.')[0]}" in overrides


def command(arguments: Sequence[str]) -> str:
    return shlex.join([*PROGRAM, *arguments])


def command_override(arguments: Sequence[str]) -> str:
    """What a user's command, after --, stands for."""
    return f"model.command={as_text(literal(list(arguments)))}"


def flatten(node: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in node.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def leaves(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value that is no mapping or list, under its dotted key."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def replaced(node: Any, path: str, value: Any) -> Any:
    """A copy with `value` at the dotted `path`. What lies beside the path is shared."""
    first, _, rest = path.partition(".")
    key = int(first) if isinstance(node, list) else first
    copy = node.copy()
    copy[key] = replaced(node[key], rest, value) if rest else value
    return copy


def describe(settings: Mapping[str, str]) -> str:
    return " ".join(f"{key}={shortened(value)}" for key, value in settings.items()) or "defaults"


def brief(settings: Mapping[str, str]) -> str:
    """A name for where there is little room: choices first, and the seed last.

    >>> brief({"seed": "0", "optimizer.lr": "0.1", "schedule": "triangular2"})
    'triangular2 lr=0.1 s0'
    """
    keys = brief_keys([key for key in settings if "." in key or key == "metric"])
    choices = [shortened(value) for key, value in settings.items() if key not in keys and key != "seed"]
    seed = [f"s{settings['seed']}"] if "seed" in settings else []
    return " ".join([*choices, *(f"{keys[key]}={shortened(settings[key])}" for key in keys), *seed]) or "defaults"


def brief_keys(keys: Sequence[str]) -> dict[str, str]:
    """Each key without its group, where no other ends alike."""
    endings = [key.rpartition(".")[2] for key in keys]
    return {key: ending if endings.count(ending) == 1 else key for key, ending in zip(keys, endings, strict=True)}


def shortened(value: str, limit: int = 80) -> str:
    """A value for display. A long one ends in a hash, so that two still differ; Optuna's numbers lose digits."""
    if limit <= 80 and re.fullmatch(r"-?\d+\.\d{10,}(e-?\d+)?", value):
        return f"{float(value):.4g}"
    return value if len(value) <= limit else f"{value[: limit - 8]}…#{zlib.crc32(value.encode()) >> 8:06x}"


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~#&]", r"\\\g<0>", " ".join(text.split()))


def plain_text(markdown: str) -> str:
    r"""
    >>> plain_text("**Use " + markdown_text("one_cycle*") + "**")
    'Use one_cycle*'
    """
    return re.sub(r"\\(.)|\*\*", lambda match: match[1] or "", markdown)
