"""How a study tells whoever started it what is going on."""

from typing import NamedTuple


class Progress(NamedTuple):
    """Of one batch of trials."""

    label: str
    share: float  # of its steps that have been taken
    tally: str  # of the trials that have ended


class Observer:
    """This one keeps it all to itself."""

    follows_standings = False  # whether they are worth reading while trials train

    def say(self, text: str) -> None: ...

    def warn(self, text: str) -> None: ...

    def standings(self, line: str) -> None:
        """How a comparison's candidates stand, every few seconds."""

    def part(self, start: float, end: float) -> None:
        """The next batch takes the whole command from one share of its work to another."""

    def progress(self, progress: Progress | None) -> None:
        """Called many times a second while a batch trains, and with None once it has stopped."""
