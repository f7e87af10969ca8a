"""The numbers that a comparison may set in a planned trial.

They are written into its resolved config, so that `resume` needs neither Hydra nor the config files. To find where
they go, the config is composed once with a marker for each, and every value that then differs *follows* a number.
"""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import msgspec

from runner.methods.history import Range, Setting
from runner.overrides import leaves, replaced, with_values
from runner.settings import InputError, SettingError
from runner.training.trial import Trial


class Span(NamedTuple):
    """A range as it is typed: LOW..HIGH."""

    low: float
    high: float

    @classmethod
    def of(cls, key: str, text: str) -> Self:
        try:
            low, high = map(float, text.split(".."))
        except ValueError:
            low = high = math.nan
        if "..." in text or not -math.inf < low < high < math.inf:
            raise SettingError(key, text, "a range from a lower number to a higher one, such as 0.001..1")
        return cls(low, high)

    def around(self, today: float | None) -> Range:
        """
        >>> Span(16, 256).around(8)
        Range(low=16, high=256, start=16, in_ratios=True, is_whole=True, stride=1)
        """
        low, high = self
        in_ratios = low > 0 and high >= 10 * low * (1 - 1e-9)
        is_whole = high - low >= 2 and all(float(each).is_integer() for each in (low, high, today or 0))
        middle = math.sqrt(low * high) if in_ratios else (low + high) / 2
        start = middle if today is None else min(max(today, low), high)
        return Range(low, high, round(start) if is_whole else start, in_ratios, is_whole)


@dataclass(frozen=True)
class Space:
    """A planned trial stores this as its `space`."""

    setting: Setting
    labels: dict[str, str]  # of its condition
    is_baseline: bool
    typed: list[str]  # the keys whose ranges the user gave
    multiples: dict[str, tuple[str, float]] = field(default_factory=dict)  # by config key: a number's key, and a factor
    texts: dict[str, list[str]] = field(default_factory=dict)  # by config key: pieces, with a number's key between

    @classmethod
    def of(cls, planned: Trial) -> Self:
        return msgspec.convert(planned.space, cls)

    def with_followers(self, own: Trial, compose: Callable[[dict[str, float]], Trial]) -> Self:
        markers = {key: _marker(place, each) for place, (key, each) in enumerate(self.setting.ranges.items())}
        spelled = {str(marker): key for key, marker in markers.items()}
        before, multiples, texts = dict(leaves(own.config)), {}, {}
        for path, value in leaves(compose(markers).config) if markers else ():
            if repr(value) == repr(before.get(path)):
                continue
            if isinstance(value, str) and len(pieces := re.split(f"({'|'.join(map(re.escape, spelled))})", value)) > 1:
                texts[path] = [spelled[piece] if place % 2 else piece for place, piece in enumerate(pieces)]
            else:
                multiples[path] = _multiple(path, value, before, markers)
        return replace(self, multiples=multiples, texts=texts)

    def as_data(self) -> dict[str, Any]:
        return dict(msgspec.json.decode(msgspec.json.encode(self)))

    def trial(self, planned: Trial, numbers: Mapping[str, float]) -> Trial:
        """The planned trial with these numbers."""
        ranges, config = self.setting.ranges, planned.config
        values = {key: round(number) if ranges[key].is_whole else float(number) for key, number in numbers.items()}
        for path, (key, factor) in self.multiples.items():
            config = replaced(config, path, values[key] if factor == 1 else values[key] * factor)
        for path, pieces in self.texts.items():
            text = "".join(str(values[piece]) if place % 2 else piece for place, piece in enumerate(pieces))
            config = replaced(config, path, text)
        settings = planned.settings | {key: f"{value:.12g}" for key, value in values.items()}
        return replace(
            planned, config=config, overrides=with_values(planned.overrides, values), settings=settings, space={}
        )


def _marker(place: int, numbers: Range) -> float:
    """A number that no config holds, and whose ratio to the start is that of no other marker."""
    if numbers.is_whole:
        return round(numbers.start) + 1_000_003 * (place + 1)
    return float(f"{(abs(numbers.start) or 1) * (1.0123457 + place / 97):.9g}")


def _multiple(path: str, value: Any, before: Mapping[str, Any], markers: Mapping[str, float]) -> tuple[str, float]:
    for key, marker in markers.items():
        if value == marker:
            return key, 1.0
    for key, marker in markers.items():
        is_number = all(isinstance(each, int | float) for each in (value, before.get(path), before[key]))
        if is_number and before[key] and math.isclose(value / marker, before[path] / before[key]):
            return key, before[path] / before[key]
    raise InputError(
        f"{path} is worked out from {' or '.join(markers)}, which can be tuned only if it is a plain multiple of that. "
        "Give it a fixed value, or work it out in your own code"
    )
