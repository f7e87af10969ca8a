"""Turns exceptions into short messages: exit status 2 for bad input, and 1 for the rest."""

import sys
import traceback
from collections.abc import Callable

from runner.cli.printing import say
from runner.settings import InputError, TrialFailed


def exit_status(command: Callable[[], int]) -> int:
    try:
        return command()
    except (InputError, TrialFailed, OSError, MemoryError, KeyboardInterrupt) as error:
        lines = [] if isinstance(error, KeyboardInterrupt) else [f"Error: {str(error) or 'out of memory'}"]
        for line in [*lines, *getattr(error, "__notes__", ())]:
            say(line, sys.stderr)
        return 2 if isinstance(error, InputError) else 1


def show_crash(_kind: object, error: BaseException, _traceback: object) -> None:
    """As Python would, but without secrets."""
    say("".join(traceback.format_exception(error)).rstrip(), sys.stderr)
