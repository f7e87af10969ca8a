"""What a Python call shows while it works: in Jupyter a progress bar, and elsewhere nothing."""

import html
import sys
import time
from typing import Any

from runner.masking import mask
from runner.study.observer import Observer, Progress

SECONDS = 0.5  # before the bar shows, and between its updates


class Notebook(Observer):
    """The bar is plain HTML, and so needs no widgets."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._ipython: Any = sys.modules.get("IPython")
        self._has_kernel = hasattr(self._ipython and self._ipython.get_ipython(), "kernel")
        self.follows_standings = self._has_kernel
        self._display: Any = None
        self._drawn, self._news = time.monotonic(), ""

    def say(self, text: str) -> None:
        self._news = mask(text).partition("\n")[0]

    def standings(self, line: str) -> None:
        self.say(line)

    def warn(self, text: str) -> None:
        self.warnings.append(mask(text))

    def progress(self, progress: Progress | None) -> None:
        if progress is None and self._display:
            self._display.update({"text/html": "", "text/plain": ""}, raw=True)
        elif progress and self._has_kernel and time.monotonic() - self._drawn > SECONDS:
            words = f"{progress.label} {progress.share:.0%} {mask(progress.tally)}"
            bar = f'<progress value="{progress.share:.3f}"></progress> {html.escape(words)}'
            content = {"text/html": f"{bar}<br><small>{html.escape(self._news)}</small>", "text/plain": words}
            if self._display:
                self._display.update(content, raw=True)
            else:
                self._display = self._ipython.display.display(content, raw=True, display_id=True)
            self._drawn = time.monotonic()
