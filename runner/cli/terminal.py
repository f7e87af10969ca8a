"""Shows a study's progress and its result."""

import contextlib
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from runner.cli.printing import printable, say
from runner.study.observer import Observer, Progress

if TYPE_CHECKING:
    from runner.analysis.result import Result
    from runner.study.active import ActiveStudy

_BAR = "{percentage:3.0f}%|{bar:10}| {elapsed}<{remaining} {desc}"  # what does not fit is cut from the end
LOG_PAUSE = 60  # seconds between two lines of standings, where there is no terminal for a bar


class Terminal(Observer):
    follows_standings = True

    def __init__(self) -> None:
        self.status = 0
        self._bar: Any = None
        self._part: tuple[float, float] | None = None
        self._standings, self._logged = "", time.monotonic()

    def say(self, text: str) -> None:
        self._write(text, sys.stdout)

    def warn(self, text: str) -> None:
        self._write(f"Warning: {text}", sys.stderr)

    def standings(self, line: str) -> None:
        self._standings = line
        if line and not sys.stderr.isatty() and time.monotonic() > self._logged + LOG_PAUSE:
            self._logged = time.monotonic()
            self.say(line)

    def part(self, start: float, end: float) -> None:
        self._part = start, end

    def progress(self, progress: Progress | None) -> None:
        """One bar serves all the batches of a command that has told their parts."""
        if progress is None and self._part is None:
            self._close_bar()
        if progress is None or not sys.stderr.isatty():
            return
        start, end = self._part or (0, 1)
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=1, initial=start, bar_format=_BAR, leave=False, smoothing=0, miniters=0, nrows=2)
        text = self._standings or (progress.label if self._part else progress.tally) or progress.label
        self._bar.desc, self._bar.ncols = printable(text).replace("\n", " "), shutil.get_terminal_size().columns - 1
        self._bar.update(max(min(start + (end - start) * progress.share, 1) - self._bar.n, 0))

    @contextlib.contextmanager
    def holding(self, study: "ActiveStudy") -> Iterator["ActiveStudy"]:
        """Close the study, however the command ends, and say where MLflow has it."""
        try:
            with study, contextlib.ExitStack() as stack:
                stack.callback(self._close_bar)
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
            if link := study.mirroring.link:
                self.say(link)

    def complete(self, study: "ActiveStudy") -> None:
        from runner.tasks.base import complete

        self.show(result := complete(study))
        self.status |= result.outcome in ("failed", "interrupted")

    def show(self, result: "Result") -> None:
        self._close_bar()
        self._write(result.text(), sys.stdout, bold=result.sections[0].advice)
        for doubt in result.doubts:
            self.warn(doubt)
        if result.has_report:
            self.say(f"Report: {result.study.shown / 'report.html'}")

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _write(self, text: str, file: Any, bold: Sequence[str] = ()) -> None:
        with contextlib.nullcontext() if self._bar is None else self._bar.external_write_mode(file):
            say(text, file, bold=bold)
