"""Refuses a config that is too deep or too large, before Hydra spends minutes on it."""

import contextlib
import functools
import itertools
import re
from pathlib import Path
from typing import Any

import yaml

from runner.settings import InputError

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 1_000_000, 20, 100_000
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def check_argument(argument: str) -> None:
    marks = re.findall(r"[][(){}]", argument)
    if max(itertools.accumulate(1 if mark in "[({" else -1 for mark in marks), default=0) > MAX_DEPTH:
        raise InputError(f"{argument[:60]}... is nested more than {MAX_DEPTH} deep, which is the limit")


def check_yaml(path: Path) -> None:
    with contextlib.suppress(OSError, yaml.YAMLError):  # Hydra says what is wrong with it
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit for a config file, {MAX_BYTES:,} bytes")
        if excess := _excess(path.read_bytes()):
            raise InputError(f"{path} {excess}, which is the limit for a config file")


@functools.lru_cache(maxsize=256)
def _excess(text: bytes) -> str:
    too_deep, depth = f"is nested more than {MAX_DEPTH} deep", 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            return too_deep
    root, named = yaml.compose(text, _LOADER), dict[str, list[Any]]()
    unseen, seen = [root], set[int]()
    while unseen:
        if id(node := unseen.pop()) not in seen:
            seen.add(id(node))
            unseen += _children(node)
            for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
                named.setdefault(str(key.value), []).append(value)

    # Level by level, with aliases and interpolations opened. One of those stands for a key of its last name.
    level, count = [root], 0
    for _ in range(2 * MAX_DEPTH):
        opened = (each for node in level for each in _children(node) or _targets(node, named))
        level = list(itertools.islice(opened, MAX_VALUES + 1))
        if (count := count + len(level)) > MAX_VALUES:
            return f"holds more than {MAX_VALUES:,} values, with its aliases and interpolations opened"
    return too_deep * any(map(_children, level))


def _children(node: Any) -> list[Any]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _targets(node: Any, named: dict[str, list[Any]]) -> list[Any]:
    names = re.findall(r"\$\{(?:[\w.]*\.)?(\w+)\}", node.value) if isinstance(node, yaml.ScalarNode) else []
    return [target for name in names for target in named.get(name, [])[:1] if target is not node]
