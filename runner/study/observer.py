"""How a study tells whoever started it what is going on."""

from typing import NamedTuple


class Progress(NamedTuple):
    label: str
    steps_done: int
    steps: int
    trials_done: int
    trials: int

    @property
    def tally(self) -> str:
        return f"{self.trials_done:,} of {self.trials:,} trials done" if self.trials > 1 else ""


class Observer:
    """This one keeps it all to itself."""

    follows_standings = False  # whether they are worth reading while trials train

    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def standings(self, line: str) -> None:
        """How a comparison's candidates stand, every few seconds."""

    def progress(self, progress: Progress | None) -> None:
        """Called many times a second while trials train, and with None once they have stopped."""
