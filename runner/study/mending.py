"""Makes a trial's folder fit to go on from, after a failure or damage."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from runner.records.files import Damaged, read_arrays, read_json
from runner.records.folder import About, Folder
from runner.records.made import Made
from runner.training import program


@dataclass(frozen=True)
class Repair:
    """Sets a trial that failed back to its checkpoint, and one that is damaged to its start."""

    folder: Folder
    damage: str  # empty, if the trial only failed or was cut off
    remove: Sequence[Path]
    restart: About | None = None  # begins a new attempt, which MLflow holds in the place of the last
    steps_kept: int = 0  # of its curves, on a restart

    def apply(self, made: Made) -> None:
        made.claim(trials=[self.folder])
        if self.restart:
            self.folder.points.cut(self.steps_kept)
            self.folder.begin(*self.restart)
        made.remove(self.remove)


class _Reached(NamedTuple):
    """How far the result, or else the checkpoint, accounts for the curves."""

    steps: int = 0
    points: int = 0  # format 1 has no such count


def diagnose(folder: Folder) -> Repair | None:
    """What the folder needs, if anything. Nothing is changed."""
    results = [folder.result_path, folder.checkpoint_path, folder.weights_path, folder.rows_path]
    curves = [folder.points.path, folder.points.names_path]
    try:
        about = _about(folder)
    except Damaged as error:
        return Repair(folder, str(error), [*results, *curves, folder.about_path])
    if about is None:
        return None

    stacks = about.trial["facts"].get("kind") not in program.KINDS  # and so has checkpoints and weights
    damage, reached = "", _Reached()
    try:
        reached = _reached(folder, has_weights=stacks)
    except Damaged as error:
        damage = str(error)
    try:
        _require_points(folder, reached)
    except Damaged as error:
        return Repair(folder, damage or str(error), [*results, *curves], restart=about)
    if damage:
        # Our steps give the same values again, so their curves and MLflow's run stand.
        return Repair(folder, damage, results, restart=None if stacks else about)

    was_cut_off = len(folder.points) > 0 and not folder.is_finished
    if folder.outcome().state == "failed" or (was_cut_off and not stacks):
        # The user's code may give other values this time.
        return Repair(folder, "", [folder.result_path], restart=about, steps_kept=reached.steps)
    return None


def _about(folder: Folder) -> About | None:
    about = folder.about()
    if about is None and (len(folder.points) or folder.is_finished):
        raise Damaged(f"{folder.about_path} is missing")
    return about


def _reached(folder: Folder, *, has_weights: bool) -> _Reached:
    result = read_json(folder.result_path)
    if result and result["outcome"] != "failed":
        if result["outcome"] == "completed" and has_weights:
            read_arrays(folder.weights_path)
        folder.rows()
        return _Reached(result["step"] + 1, result.get("points", 0))
    if folder.checkpoint_path.exists():
        state, about = read_arrays(folder.checkpoint_path)
        return _Reached(int(state["step"]), about.get("points", 0))
    return _Reached()


def _require_points(folder: Folder, reached: _Reached) -> None:
    points = folder.points
    points.names()
    if reached.points and not points.names_path.exists():
        raise Damaged(f"{points.names_path} is missing")
    if len(points) < reached.points or (not reached.points and points.steps_done() < reached.steps):
        raise Damaged(f"{points.path} is cut short")
