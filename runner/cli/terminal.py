"""Shows a study's progress and its result."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from runner.cli.printing import printable, say
from runner.study.observer import Observer, Progress
from runner.tracking.address import settle
from runner.tracking.directions import directions

if TYPE_CHECKING:
    from runner.analysis.result import Result
    from runner.study.active import ActiveStudy

_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left{postfix}"


class Terminal(Observer):
    follows_standings = True

    def __init__(self) -> None:
        self.status = 0
        self._bar: Any = None

    def say(self, text: str) -> None:
        self._write(text, sys.stdout)

    def warn(self, text: str) -> None:
        self._write(f"Warning: {text}", sys.stderr)

    def progress(self, progress: Progress | None) -> None:
        from tqdm import tqdm

        if progress is not None:
            if self._bar is None:
                self._bar = tqdm(
                    desc=printable(progress.label), total=progress.steps, bar_format=_BAR, disable=None, leave=False
                )
            self._bar.set_postfix_str(progress.tally, refresh=False)
            self._bar.update(progress.steps_done - self._bar.n)
        elif self._bar is not None:
            self._bar.close()
            self._bar = None

    @contextlib.contextmanager
    def holding(self, study: "ActiveStudy") -> Iterator["ActiveStudy"]:
        """Close the study, however the command ends, and say where MLflow has it."""
        try:
            with study:
                yield study
        except KeyboardInterrupt:
            from runner.stored import standings_of

            if so_far := standings_of(study):
                self.say(so_far.text())
            raise
        finally:
            for text in study.undelivered:
                self.warn(text)
                self.status |= study.earlier == "resumed"
            if study.delivery and not study.undelivered and study.delivery.link:
                self.say(directions(settle(study.tracking.uri), study.delivery))

    def complete(self, study: "ActiveStudy") -> None:
        from runner.tasks.base import complete

        self.show(result := complete(study))
        self.status |= result.outcome in ("failed", "interrupted")

    def show(self, result: "Result") -> None:
        self._write(result.text(), sys.stdout, bold=result.sections[0].advice)
        for doubt in result.doubts:
            self.warn(doubt)
        if result.has_report:
            self.say(f"Report: {result.study.shown / 'report.html'}")

    def _write(self, text: str, file: Any, bold: Sequence[str] = ()) -> None:
        with contextlib.nullcontext() if self._bar is None else self._bar.external_write_mode(file):
            say(text, file, bold=bold)
