"""All that a command prints passes through here."""

import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from runner.masking import mask

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str, file: TextIO | None = None, *, bold: Sequence[str] = ()) -> None:
    """Print it without secrets, and with its control codes spelt out. A terminal gets the parts in `bold` so.

    If the reader has gone, as `head` does, the command goes on in silence.
    """
    file, text = file or sys.stdout, printable(text)
    if file.isatty() and not os.environ.get("NO_COLOR"):
        for part in map(printable, bold):
            text = text.replace(part, f"\033[1m{part}\033[0m", 1)
    try:
        print(text, file=file, flush=True)
    except BrokenPipeError:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), file.fileno())


def printable(text: str) -> str:
    r"""
    >>> print(printable("\x1b[2Jred --token abc"))
    \x1b[2Jred --token ***
    """
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], mask(text))
