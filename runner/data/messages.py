"""Wording: short lists, overrides that can be pasted, and one refusal for many faults."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from runner.overrides import as_text, literal
from runner.settings import InputError, Settings


class Fault(InputError):
    """A fault in a table, with the likeliest settings that would mend it. A list adds to what its setting holds."""

    def __init__(self, problem: str, **remedy: Any) -> None:
        super().__init__(problem)
        self.remedy = remedy


class Faults(list[InputError]):
    """Faults are gathered so that the user meets them all at once, not one at each try."""

    @contextlib.contextmanager
    def gathered(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.append(error)

    def refuse(self, settings: Settings | None = None) -> None:
        """Raise if there are any. With `settings`, end with the overrides to paste."""
        if not self:
            return
        problems = list(dict.fromkeys(map(str, self)))
        lines = problems
        if len(problems) > 1:
            lines = [f"{len(problems)} things must be settled:", *(f"  - {problem}" for problem in problems[:20])]
        remedies: dict[str, Any] = {}
        for fault in self if settings else ():
            for key, value in getattr(fault, "remedy", {}).items():
                held = remedies.get(key, getattr(settings, key))
                remedies[key] = list(dict.fromkeys([*held, *value])) if isinstance(value, list) else value
        untried = [override(key, value) for key, value in remedies.items() if value != getattr(settings, key)]
        if untried:
            overrides = " ".join(untried)
            lines += ["If the first remedy of each is right, add:", f"  {overrides}"]
        raise InputError("\n".join(lines))


def override(key: str, value: Any) -> str:
    """One word for the shell, in Hydra's grammar.

    >>> print(override("exclude", ["id", "NO2(GT)"]), override("header", False))
    'data.exclude=[id,"NO2(GT)"]' data.header=false
    """
    return shlex.quote(f"data.{key}={as_text(literal(value))}")


def filled(gaps: Mapping[str, int]) -> list[str]:
    """One line for all the columns that have gaps, or none.

    >>> filled({"a": 3, "b": 0, "c": 1})
    ["filled 3 missing value(s) in 'a', 1 in 'c'"]
    """
    counts = [(name, count) for name, count in gaps.items() if count]
    if not counts:
        return []
    (name, count), *others = counts
    parts = [f"{count:,} missing value(s) in {name!r}", *(f"{count:,} in {name!r}" for name, count in others)]
    return [f"filled {joined(parts, 6)}"]


def listed(items: Sequence[object], most: int = 12) -> str:
    return joined([repr(item) for item in items], most)


def joined(items: Sequence[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")
