"""A self-contained HTML report, from sections of text, tables and figures."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import jinja2
from matplotlib.figure import Figure

from runner.analysis.plots import png
from runner.analysis.tables import DataFrame, lines, shown


@dataclass(frozen=True)
class Section:
    heading: str
    sentences: Sequence[str] = ()
    table: DataFrame | None = None
    figure: Figure | None = None
    name: str = ""  # of the figure
    code: Mapping[str, str] = field(default_factory=dict)  # each piece under its caption

    @cached_property
    def image(self) -> bytes:
        return png(self.figure) if self.figure else b""


def render(title: str, sections: Sequence[Section], *, page: bool = True) -> str:
    """A whole page, or else a part whose styles keep to itself."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("runner.analysis", ""), autoescape=True)
    environment.filters |= {"shown": shown, "lines": lines, "base64": lambda image: base64.b64encode(image).decode()}
    return environment.get_template("report.html").render(title=title, sections=sections, page=page)
