"""`python -m runner [overrides]`, `python -m runner ui` and `python -m runner resume DIR`."""

import argparse
import gc
import io
import json
import signal
import sys
from pathlib import Path

from runner.tracking.address import UI_PORT, hide_password, resolve_uri, without_password
from runner.tracking.writer import Writer

QUOTES = "'\""
_NO_TRACKING = {"-h", "--help", "--hydra-help", "-c", "--cfg", "-i", "--info", "--version", "task=preview", "ui"}


def main() -> int:
    arguments, writer = list(map(_without_secret, sys.argv[1:])), Writer()
    gc.set_threshold(100_000)  # at the usual 700, the collector takes a sixth of the time of the imports
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # to clean up as after Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a user's labels
    if _NO_TRACKING.isdisjoint(arguments):
        writer.start()  # first of all, and so the imports below wait: MLflow takes longest to load
    try:
        from runner.cli import app, errors

        with errors.as_exit_status():
            match arguments:
                case ["ui", *rest]:
                    return _ui(rest)
                case ["resume", *rest]:
                    options = _parser("resume", "Finish an interrupted run, sweep or comparison.", "folder").parse_args(
                        rest
                    )
                    return app.resume(Path(options.folder), options.tracking_uri, writer)
                case _:
                    return app.run(arguments, writer)
    finally:
        writer.dismiss()
        gc.freeze()  # spares the last collection, on the way out


def _ui(arguments: list[str]) -> int:
    from runner.tracking.ui import serve

    parser = _parser("ui", "Start the MLflow UI on loopback.")
    parser.add_argument("--port", type=int, default=UI_PORT, choices=range(1, 65536), metavar="PORT")
    options = parser.parse_args(arguments)
    return serve(resolve_uri(options.tracking_uri), options.port)


def _parser(command: str, description: str, *positional: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m runner {command}", description=description)
    for name in positional:
        parser.add_argument(name)
    parser.add_argument("--tracking-uri", help="another MLflow store than the usual one")
    return parser


def _without_secret(argument: str) -> str:
    """Hydra's plugins save their arguments, so they must not see a password."""
    key, _, uri = argument.partition("=")
    if key.lstrip("+") == "tracking.uri" and without_password(uri) != uri:
        return f"{key}={json.dumps(hide_password(uri.strip(QUOTES)))}"
    return argument
