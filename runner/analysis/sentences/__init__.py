"""What results say. Each template here holds Jinja macros, in which an empty line ends a paragraph."""

import functools
import re

import jinja2

from runner.analysis.digits import digits, shown
from runner.analysis.prose.words import counted, in_words, listed, trainings
from runner.overrides import describe
from runner.study.progress import duration

__all__ = ["in_words", "listed", "say"]


def say(macro: str, *arguments: object, **keywords: object) -> list[str]:
    """The paragraphs of a macro, named as in "verdict.advice"."""
    template, _, name = macro.partition(".")
    text = getattr(_environment().get_template(f"{template}.jinja").module, name)(*arguments, **keywords)
    paragraphs = re.split(r"\n\s*\n", text.strip())
    return [re.sub(r"\s*\n\s*", " ", paragraph.strip()) for paragraph in paragraphs if paragraph]


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""), undefined=jinja2.StrictUndefined, auto_reload=False, trim_blocks=True
    )
    environment.filters |= {
        each.__name__: each for each in (counted, describe, digits, duration, in_words, listed, shown, trainings)
    }
    return environment
