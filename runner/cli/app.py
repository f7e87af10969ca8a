"""`python -m runner [overrides]`."""

import contextlib
import io
import os
import re
import sys
from collections.abc import Sequence

import hydra

from runner.cli.printing import say
from runner.config.arguments import tidy
from runner.config.environment import CONF, VERSION_BASE, borrowed
from runner.config.errors import as_input_error
from runner.tracking.writer import Writer

_ASKS_HYDRA = re.compile(r"(-h|--help|--hydra-help|--version|-c|--cfg|-i|--info|-sc|--shell-completion)(=|$)")


def run(arguments: Sequence[str], writer: Writer) -> int:
    arguments = tidy(arguments)
    with borrowed(), as_input_error():
        return _describe(arguments) if any(map(_ASKS_HYDRA.match, arguments)) else _train(arguments, writer)


def _describe(arguments: Sequence[str]) -> int:
    """Hydra's application prints the help or the config, and runs nothing."""
    sys.argv[1:] = arguments
    os.environ["HYDRA_FULL_ERROR"] = "1"  # hand exceptions to us
    printed = io.StringIO()
    try:
        with contextlib.redirect_stdout(printed):
            hydra.main(str(CONF), "config", version_base=VERSION_BASE)(lambda config: None)()
    finally:
        say(printed.getvalue().rstrip())
    return 0


def _train(arguments: Sequence[str], writer: Writer) -> int:
    from runner.cli.terminal import Terminal  # `--help` should not wait for Numba and Matplotlib
    from runner.config.call import Call
    from runner.study.active import ActiveStudy
    from runner.study.holding import Holding

    call, terminal = Call(arguments), Terminal()
    with terminal.holding(ActiveStudy(Holding(call.root), call.plan, terminal, writer)) as study:
        call.start(study)
        terminal.complete(study)
    return terminal.status
