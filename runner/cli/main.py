"""`python -m runner [overrides]`, and the commands that have names."""

import argparse
import gc
import importlib
import io
import itertools
import os
import re
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from runner.cli import tune
from runner.cli.errors import exit_status, show_crash
from runner.overrides import CODE_FROM, PROGRAM, command
from runner.settings import InputError, suggest
from runner.tracking.address import UI_PORT, VARIABLE, conceal, settle
from runner.tracking.writer import Writer

# These end without training, or may choose another store or none.
_NO_EARLY_WRITER = re.compile(
    r"(-h|--help|--hydra-help|-c|--cfg|-i|--info|--version|task=preview|task\.dry_run=true)$|-c[dnp]|--config|\+*(tracking[=.]|hydra\.searchpath)"
)


def main() -> int:
    gc.set_threshold(100_000)  # at the usual 700, the collector takes a sixth of the time of the imports
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    sys.excepthook = show_crash
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a user's labels
    try:
        return execute(sys.argv[1:])
    finally:
        gc.freeze()  # spares the last collection, on the way out


def executable() -> int:
    """`runner`, whose environment the user's `python` may know nothing of."""
    PROGRAM[:] = ["runner"]
    sys.path.append(str(Path.cwd()))  # for the user's modules, which `python -m` finds by itself
    return main()


def execute(arguments: Sequence[str]) -> int:
    """Run a command, and return its exit status."""
    writer = Writer()
    try:
        return exit_status(lambda: _dispatch(arguments, writer))
    finally:
        writer.dismiss()


def _dispatch(arguments: Sequence[str], writer: Writer) -> int:
    if uri := os.environ.get(VARIABLE):
        os.environ[VARIABLE] = conceal(uri)  # Slurm saves a job's environment
    if arguments and arguments[0] == "tune":
        arguments = tune.as_overrides(_parsers()["tune"], arguments[1:])
    if arguments and not re.search(r"=|^[-~]", arguments[0]):
        if arguments[0] not in (parsers := _parsers()):
            raise InputError(
                f"{arguments[0]} is no command. {suggest(arguments[0], parsers)}. Write key=value to train"
            )
        options = vars(parsers[arguments[0]].parse_intermixed_args(arguments[1:]))
        module, _, name = options.pop("function").partition(".")
        return int(getattr(importlib.import_module(f"runner.cli.{module}"), name)(**options))
    if not any(map(_NO_EARLY_WRITER.match, arguments)):
        writer.start(settle(None))  # first of all, and so the imports below wait: MLflow takes longest to load
    from runner.cli import app

    ours = itertools.takewhile(lambda text: text != "--", arguments)
    for flag in [text for text in ours if text.startswith(f"{CODE_FROM}=")]:
        importlib.import_module("runner.cli.again").take_code_from(Path(flag.partition("=")[2]))
        arguments = [text for text in arguments if text != flag]
    return app.run(arguments, writer)


def _parsers() -> dict[str, argparse.ArgumentParser]:
    parsers: dict[str, argparse.ArgumentParser] = {}

    def add(name: str, function: str, description: str, *, folder: bool = True) -> argparse.ArgumentParser:
        parser = parsers[name] = argparse.ArgumentParser(command([name]), description=description)
        parser.set_defaults(function=function)
        if folder:
            parser.add_argument("folder", type=Path)
        return parser

    tune.add_arguments(add("tune", "", "Find better settings than today's, and test whether they are.", folder=False))
    ui = add("ui", "ui.serve", "Start the MLflow UI on loopback.", folder=False)
    ui.add_argument("--port", type=int, default=UI_PORT, choices=range(1, 65536), metavar="PORT")
    resume = add("resume", "again.resume", "Finish an interrupted run, sweep or comparison, and retry failed trials.")
    extend = add(
        "extend", "again.extend", "Add replicates, budget or candidates to a comparison. Nothing is trained twice."
    )
    extend.add_argument(
        "overrides", nargs="*", metavar="task.KEY=VALUE", help="with none, the replicates or the budget double"
    )
    extend.add_argument("--budget", help="short for task.budget=..., the new total")
    for parser in (resume, extend):
        parser.add_argument("--experiment", metavar="NAME", help="deliver to this MLflow experiment, from now on")
        parser.add_argument(
            "--keep-scores", action="store_true", help="go on without checking that your code still gives its scores"
        )
    predict = add("predict", "predict.predict", "Predict a file's rows with a run's model, or a study's leader.")
    predict.add_argument("file", type=Path)
    predict.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.csv")
    predict.add_argument("--proba", action="store_true", help="add each class's probability")
    predict.add_argument("--force", action="store_true", help="replace OUT.csv, whatever it holds")
    predict.add_argument("--keep", action="append", metavar="COLUMN", help="copy a column of the file; repeatable")
    add("report", "again.report", "Remake the report, tables and figures of a folder. Nothing is trained.")
    ls = add("ls", "listing.ls", "List past commands, oldest first.", folder=False)
    ls.add_argument("places", nargs="*", type=Path, metavar="FOLDER", help="where to look; by default, here")
    ls.add_argument("--find", action="append", metavar="TEXT", help="only those that mention this; repeatable")
    rm = add("rm", "removal.rm", "Delete commands' folders, and their runs in MLflow.", folder=False)
    rm.add_argument("folders", nargs="+", type=Path, metavar="folder")
    rm.add_argument("-y", "--yes", "-f", "--force", action="store_true", help="do not ask first")
    rm.add_argument("--keep-runs", action="store_true", help="leave MLflow as it is")
    for parser in (ui, resume, extend, rm):
        parser.add_argument("--tracking-uri", help="another MLflow store than the usual one")
    _add_judges_arguments(add("judge", "judge.judge", "Give a verdict on runs that are finished.", folder=False))
    return parsers


def _add_judges_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="*", type=Path, metavar="SOURCE", help="a table, a folder of logs, or runner's own folders")
    add("--experiment", action="append", metavar="NAME", help="an MLflow experiment; repeatable")
    add("--tracking-uri", metavar="URI", help="another MLflow store than the usual one")
    add("--pattern", metavar="REGEX", help="its named groups are read from each run's name, and become columns")
    for name, meaning in (
        ("--candidate", "what is compared"),
        ("--across", "data sets or tasks: a verdict on each, and one on all"),
        ("--tuned", "what was searched, such as the rate"),
        ("--ignore", "columns to read the runs without"),
    ):
        add(name, nargs="+", action="extend", metavar="COLUMN", help=meaning)
    add("--score", metavar="COLUMN", help="what they are judged by")
    add("--seed", metavar="COLUMN", help="what pairs the runs; by default a column called seed, if there is one")
    add("--maximize", action="store_true", default=None, help="higher scores are better, whatever their name says")
    add("--minimize", action="store_false", default=None, dest="maximize", help="lower ones are")
    add("--summary", metavar="last|best|N", help="the score of a curve; N is the mean of its last N values")
    add("--missing", choices=["skip", "diverged"], help="what an empty score, or a run that stopped early, means")
    add("--stops-early", action="store_true", help="runs were meant to differ in length")
    add("--percent", action="store_true", help="scores up to 1 are fractions, among others in percent")
    add("--as-is", action="store_true", help="odd scores are real, and rows that look like a curve are runs")
    add("--wide", action="store_true", help="each column of numbers is a candidate")
    add("--step", metavar="COLUMN", help="what orders the points of a curve, if it is no step or epoch")
    add("--encoding", help="of a text file; by default utf-8")
    add("--baseline", metavar="NAME", help="judge only the pairs that hold this candidate")
    add("--margin", type=float, help="differences within this are equivalent; by default 1%% of the best score")
    add("--paired", action="store_true", default=None, help="refuse runs that cannot be paired by seed")
    add("--unpaired", "--no-paired", action="store_false", default=None, dest="paired", help="use Welch's intervals")
    add("--where", action="append", default=[], metavar="COLUMN=VALUE", help="judge only these runs; repeatable")
    add("--folder", type=Path, help="where the report goes; by default outputs/DATE/TIME")
