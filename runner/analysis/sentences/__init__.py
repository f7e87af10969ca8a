"""What results say. Each template here holds Jinja macros, in which an empty line ends a paragraph."""

import functools
import re
from collections.abc import Iterable

import jinja2

from runner.analysis.digits import digits, shown
from runner.overrides import describe
from runner.study.progress import duration

MOST_NAMES = 8  # in one sentence


def say(macro: str, *arguments: object, **keywords: object) -> list[str]:
    """The paragraphs of a macro, named as in "verdict.advice"."""
    template, _, name = macro.partition(".")
    text = getattr(_environment().get_template(f"{template}.jinja").module, name)(*arguments, **keywords)
    paragraphs = re.split(r"\n\s*\n", text.strip())
    return [re.sub(r"\s*\n\s*", " ", paragraph.strip()) for paragraph in paragraphs if paragraph]


def listed(items: Iterable[object], joint: str = "and") -> str:
    """
    >>> listed("abc"), listed(range(20))
    ('a, b and c', '0, 1, 2, 3, 4, 5, 6 and 13 others')
    """
    names = [str(item) for item in items]
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1:,} others"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {joint} {names[-1]}"


def in_words(score: str) -> str:
    """
    >>> in_words("val/log_likelihood"), in_words("my_score")
    ('validation log likelihood', 'my_score')
    """
    split, _, name = score.partition("/")
    splits = {"test": "test", "val": "validation", "train": "training"}
    return f"{splits[split]} {name.replace('_', ' ')}" if name and split in splits else score


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def trainings(count: float) -> str:
    """
    >>> trainings(24.444), trainings(8.0)
    ('24.4', '8')
    """
    return f"{count:,.1f}".removesuffix(".0")


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), undefined=jinja2.StrictUndefined, auto_reload=False, trim_blocks=True
    )
    environment.filters |= {
        each.__name__: each for each in (counted, describe, digits, duration, in_words, listed, shown, trainings)
    }
    return environment
