"""Results that need no study: sections of text, tables and figures, shown as one self-contained page."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import jinja2
from matplotlib.figure import Figure

from runner.analysis.plots import pdf, png
from runner.analysis.tables import DataFrame, as_csv, as_latex, lines, shown

PAGE = "report.html"


@dataclass(frozen=True)
class Section:
    heading: str
    sentences: Sequence[str] = ()
    table: DataFrame | None = None
    figure: Figure | None = None
    name: str = ""  # of its figure and its files
    code: Mapping[str, str] = field(default_factory=dict)  # each piece under its caption

    @cached_property
    def image(self) -> bytes:
        return png(self.figure) if self.figure else b""

    @cached_property
    def files(self) -> dict[str, bytes]:
        """For a paper: the table as CSV and LaTeX, and the figure as PDF."""
        files = {}
        if self.table is not None:
            files[f"{self.name}.csv"] = as_csv(self.table)
            files[f"{self.name}.tex"] = as_latex(self.table)
        if self.figure:
            files[f"{self.name}.pdf"] = pdf(self.figure)
        return files


class Report(ABC):
    """What every result has. The terminal, the page and a notebook all show this one object."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def table(self) -> DataFrame:
        """A row for each config or candidate, best first."""

    @abstractmethod
    def text(self) -> str:
        """What the terminal shows."""

    @abstractmethod
    def findings(self) -> list[Section]: ...

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """What is written beside the page."""

    @property
    @abstractmethod
    def warnings(self) -> list[str]: ...

    @cached_property
    def sections(self) -> list[Section]:
        if not self.warnings:
            return self.findings()
        return [Section("Warnings", [text[0].upper() + text[1:] for text in self.warnings]), *self.findings()]

    @property
    def figures(self) -> dict[str, Figure]:
        return {section.name: section.figure for section in self.sections if section.figure}

    def images(self, *names: str) -> dict[str, bytes]:
        return {f"{section.name}.png": section.image for section in self.sections if section.name in names}

    def paper_files(self) -> dict[str, bytes]:
        return {name: content for section in self.sections for name, content in section.files.items()}

    def exports(self) -> dict[str, bytes]:
        """The page and its files, by name."""
        return self.files() | {PAGE: render(self.title, self.sections).encode()}

    def __repr__(self) -> str:
        return self.text().strip()

    def _repr_html_(self) -> str:
        return render(self.title, self.sections, page=False)


def render(title: str, sections: Sequence[Section], *, page: bool = True) -> str:
    """A whole page, or else a part whose styles keep to itself."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader("runner.analysis", ""), autoescape=True)
    environment.filters |= {"shown": shown, "lines": lines, "base64": lambda image: base64.b64encode(image).decode()}
    return environment.get_template(PAGE).render(title=title, sections=sections, page=page)
