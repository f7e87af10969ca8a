"""The runs in a tree of folders: each has settings, and named curves."""

import collections
import itertools
import math
import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from runner.logs import files, mlruns, settings, tensorboard
from runner.logs.files import SNAPSHOT, Tree
from runner.logs.text import EPOCH_NAMES, SPLITS
from runner.logs.values import Value
from runner.settings import Array

SAME = 1e-4  # the relative difference up to which two files give one value: one of them may round it
EVENTS = "events/"  # the place of the event files in a run's own folder


class Curve(NamedTuple):
    steps: Array
    values: Array
    silent_until: float = 0  # the step to which its file went on, if another value was due by then
    counter: str = ""  # in a file without steps, a name whose values go up by one


class Run(NamedTuple):
    path: Path
    name: str | None  # where its tool gave it one
    state: str | None  # the same
    settings: dict[str, Any]
    curves: dict[str, dict[str, Curve]]  # by name, and then by the place in its folder that holds it


def runs_in(tree: Tree, outer: Sequence[Path] = (), *, is_collection: bool = False) -> Iterator[Run]:
    """A run is the outermost folder with logs or settings of its own, unless that holds several folders of runs.

    It also gets the `outer` settings. A collection, such as the one folder that a user names, is a run only if it
    holds no other. In a folder with no settings, each of a series of log files is a run.
    """
    inner = [child for child in tree.children if not _is_part(child)]
    has_events = any(tensorboard.is_log(log.name) for log in tree.logs)
    has_files = bool(tree.logs or tree.settings or len(inner) < len(tree.children))
    texts = [] if has_events or tree.is_mlflow_run else [log for log in tree.logs if not SNAPSHOT.search(log.stem)]
    if inner and (is_collection or not has_files or (_holds_runs(inner) and not has_events)):
        for child in tree.children:
            yield from runs_in(child, [*outer, *tree.settings])
    elif _is_series(texts) and (is_collection or not tree.settings):
        for log in texts:
            yield _read(Tree(log, [log], [], []), [*outer, *tree.settings])
    elif tree.is_mlflow_run or any(each.logs for each in tree.walk()):
        yield _read(tree, outer)


def agreed(places: Iterable[Curve]) -> Curve | None:
    """The longest curve, if each of the others ends at its last or its best value, as a copy or a summary does."""
    longest, *others = sorted(places, key=lambda curve: -len(curve.values))
    known = [longest.values[-1], np.fmin.reduce(longest.values), np.fmax.reduce(longest.values)]
    if all(np.isclose(known, other.values[-1], rtol=SAME, atol=0, equal_nan=True).any() for other in others):
        return longest
    return None


def as_curve(points: Iterable[tuple[int | None, float]]) -> Curve:
    """From steps and values in the order of their writing."""
    growing = _Growing()
    for step, value in points:
        growing.add(step, value)
    return growing.curve()


class _Growing:
    def __init__(self) -> None:
        self.steps, self.values = array("d"), array("d")

    def add(self, step: float | None, value: float) -> None:
        if step is None:
            step = self.steps[-1] // 1 + 1 if self.steps else 0
        self.steps.append(step)
        self.values.append(value)

    def curve(self) -> Curve:
        """A run that takes steps again was resumed, and replaces what it logged from there on. Others are sorted."""
        steps, values = np.asarray(self.steps), np.asarray(self.values)
        moves, kept = np.diff(steps), np.argsort(steps, kind="stable")
        if (moves > 0).any() and len(np.unique(steps)) < len(steps):
            returns = np.append(np.where(moves < 0, steps[1:], np.inf), np.inf)
            kept = np.flatnonzero(steps < np.minimum.accumulate(returns[::-1])[::-1])
        return Curve(steps[kept], values[kept])


def _holds_runs(folders: Sequence[Tree]) -> bool:
    """Whether they are a series, or have settings of their own, or hold a series that has."""
    below = (tree.children for folder in folders for tree in folder.walk())
    return (
        _is_series([folder.path for folder in folders])
        or sum(bool(folder.settings) for folder in folders) > 1
        or any(_is_series([child.path for child in children if child.settings]) for children in below)
    )


def _is_series(paths: Sequence[Path]) -> bool:
    """Whether some of the names differ only in their numbers."""
    return len({_without_digits(path.name) for path in paths}) < len(paths)


def _is_part(tree: Tree) -> bool:
    """Of the run around it, as Keras's `validation` and Transformers' `checkpoint-500` are.

    Ultralytics calls a whole run `train`, and that has settings.
    """
    name = tree.path.name.lower()
    return (name in SPLITS and not tree.settings) or name in ("best", "last", "final") or bool(SNAPSHOT.fullmatch(name))


def _read(home: Tree, outer: Sequence[Path]) -> Run:
    trees = list(home.walk())
    name, state, found = None, None, dict[str, Any]()
    places: dict[str, dict[str, Curve]] = {}
    for tree in trees:
        folder = "" if tree is home else f"{tree.path.relative_to(home.path).as_posix()}/"
        prefix = f"{tree.path.name}/" if folder and tree.path.name.lower() in SPLITS else ""
        for kind, logs in itertools.groupby(sorted(tree.logs, key=_kind), _kind):
            place = folder + ("" if tree.path.is_file() else kind)
            places[place or EVENTS] = _curves(logs, prefix, found)
        if tree.is_mlflow_run:
            name, state = mlruns.name_and_state(tree.path)
            found |= mlruns.settings_in(tree.path)
    for path in [*outer, *(path for tree in trees for path in tree.settings)]:
        found |= settings.settings_in(path)

    # A place is named without its dates and numbers, so that it has one name in every run.
    alike = collections.Counter(map(_without_digits, places))
    curves = collections.defaultdict[str, dict[str, Curve]](dict)
    for place, own in places.items():
        label = _without_digits(place) if alike[_without_digits(place)] == 1 else place
        for metric, curve in own.items():
            curves[metric][label] = curve
    return Run(home.path, name if home.is_mlflow_run else None, state, found, dict(curves))


def _kind(log: Path) -> str:
    """A folder's event files are one log, of a run and its resumptions. Their names begin with the time."""
    if tensorboard.is_log(log.name):
        return ""
    return "metrics/" if mlruns.metric_of(log) else f"{log.name}/"


def _curves(logs: Iterable[Path], prefix: str, found: dict[str, Any]) -> dict[str, Curve]:
    """Any settings that the logs hold are put in `found`."""
    growing = collections.defaultdict[str, _Growing](_Growing)
    clocks: dict[str, str] = {}  # what each name's steps count, where the records of a text file share them
    for log in logs:
        is_text = not (tensorboard.is_log(log.name) or mlruns.metric_of(log))
        epoch = None
        for entry in files.entries(log):
            if not isinstance(entry, Value):
                found[entry.name] = entry.value
                continue
            if entry.name.lower() in EPOCH_NAMES and math.isfinite(entry.value):
                epoch = entry.value
            growing[entry.name].add(epoch if entry.step is None else entry.step, entry.value)
            if is_text:
                without_step = "" if epoch is None else "epoch"
                clocks[entry.name] = without_step if entry.step is None else "step"
    curves = {name: each.curve() for name, each in growing.items()}
    for clock in set(clocks.values()):
        curves |= _compared({name: curves[name] for name in clocks if clocks[name] == clock}, has_steps=bool(clock))
    return {prefix + name: curve for name, curve in curves.items()}


def _compared(curves: dict[str, Curve], *, has_steps: bool) -> dict[str, Curve]:
    """With what the other curves of their file show. A closing test, whose names come once, is no further step."""
    if not has_steps:
        counters = {len(each.values): name for name, each in curves.items() if set(np.diff(each.values)) == {1}}
        return {name: each._replace(counter=counters.get(len(each.values), "")) for name, each in curves.items()}
    once = [each.steps[0] for name, each in curves.items() if len(each.steps) == 1 and name != "step"]
    end = np.setdiff1d(np.concatenate([each.steps for each in curves.values()]), once).max(initial=0)
    pauses = {name: max(np.diff(each.steps), default=each.steps[0]) for name, each in curves.items()}
    overdue = [name for name, each in curves.items() if end >= each.steps[-1] + pauses[name] and end > each.steps[-1]]
    return {name: curves[name]._replace(silent_until=end) for name in overdue}


def _without_digits(name: str) -> str:
    return re.sub(r"\d+", "N", name)
