"""Sections of text, tables and figures, for the terminal and for one whole page."""

import base64
import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING

from runner.analysis.latex import as_latex
from runner.analysis.tables import Table
from runner.masking import mask_content, mask_known

if TYPE_CHECKING:
    import jinja2

    from runner.analysis.plots.drawing import Plot

PAGE = "report.html"
_MEDIA_TYPES = {".csv": "text/csv", ".tex": "application/x-tex", ".pdf": "application/pdf", ".png": "image/png"}


@dataclass(frozen=True)
class Section:
    """It is read in this order: the advice, the evidence in sentences, table and figure, the caveats, the code.

    The caveats are what seldom changes from one result to the next, so the terminal leaves them to the report.
    """

    heading: str
    sentences: Sequence[str] = ()
    table: Table | None = None
    figure: "Plot | None" = None
    name: str = ""  # of its figure and its files
    code: Mapping[str, str] = field(default_factory=dict)  # each piece under its caption
    advice: Sequence[str] = ()
    warnings: Sequence[str] = ()
    caveats: Sequence[str] = ()
    attached: Mapping[str, bytes] = field(default_factory=dict)  # further files to download, by name

    @cached_property
    def image(self) -> bytes:
        return self.figure.png() if self.figure else b""

    @cached_property
    def files(self) -> dict[str, bytes]:
        """For a paper: the table as CSV and LaTeX, and the figure as PDF."""
        files = {}
        if self.table is not None:
            files[f"{self.name}.csv"] = self.table.csv()
            files[f"{self.name}.tex"] = as_latex(self.table)
        if self.figure:
            files[f"{self.name}.pdf"] = self.figure.pdf()
        return files


def terminal_text(sections: Sequence[Section], most_rows: int | None = None) -> str:
    """The first section needs no heading, and its commands end the whole."""
    blocks = []
    for section in sections:
        heading = [] if section is sections[0] or not section.heading else [f"== {section.heading}"]
        table = [] if section.table is None else [section.table.text(most_rows)]
        blocks += [[*heading, *section.advice], section.sentences, table]
    blocks.append([f"{caption}: {command}" for caption, command in sections[0].code.items()])
    return "\n" + "\n\n".join("\n".join(lines) for lines in blocks if lines)


def render(title: str, sections: Sequence[Section], private_paths: Mapping[str, str], *, page: bool = True) -> str:
    """A whole page, or else a part whose styles keep to itself."""
    longest_first = sorted(private_paths, key=len, reverse=True)
    private = re.compile(rf"(?<![\w./-])(?:{'|'.join(map(re.escape, longest_first))})")

    def public(text: str) -> str:
        return private.sub(lambda path: private_paths[path[0]], text) if private_paths else text

    return mask_known(_template().render(title=title, sections=sections, page=page, public=public))


def _data_url(content: bytes, name: str) -> str:
    return f"data:{_MEDIA_TYPES[PurePath(name).suffix]};base64,{base64.b64encode(mask_content(content)).decode()}"


@functools.cache
def _template() -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(loader=jinja2.PackageLoader("runner.analysis", ""), autoescape=True)
    environment.filters["data_url"] = _data_url
    return environment.get_template(PAGE)
