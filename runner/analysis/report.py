"""A self-contained HTML page, from sections of text, tables and figures."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from runner.analysis.plots import png
from runner.analysis.table import Table, shown
from runner.records.files import replacing


@dataclass(frozen=True)
class Section:
    heading: str
    sentences: Sequence[str] = ()
    table: Table | None = None
    figure: Figure | None = None
    command: str | None = None


def write_report(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(loader=jinja2.PackageLoader("runner.analysis", ""), autoescape=True)
    environment.filters |= {"shown": shown, "base64": lambda figure: base64.b64encode(png(figure)).decode()}
    page = environment.get_template("report.html").render(title=title, sections=sections)
    with replacing(path) as file:
        file.write(page.encode())
