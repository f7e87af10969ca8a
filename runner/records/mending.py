"""Makes a trial's folder fit to go on from, after a failure or damage."""

from runner.records.files import Damaged, read_arrays, read_json
from runner.records.folder import Folder


def mend(folder: Folder) -> str | None:
    """Set a failed trial back to its checkpoint, and a damaged one to its start. Returns what the damage was."""
    try:
        about = folder.about()
        if about is None:
            if len(folder.points) or folder.is_finished:
                raise Damaged(f"{folder.about_path} is missing")
            return None
    except Damaged as error:
        _clear(folder, points=True)
        folder.about_path.unlink(missing_ok=True)
        return str(error)
    is_function = about.trial["facts"].get("kind") == "function"
    try:
        steps, points = _reached(folder, has_weights=not is_function)
    except Damaged as error:
        _clear(folder, points=False)  # our steps give the same values again, so MLflow's run stands
        mend(folder)
        return str(error)
    try:
        _require_points(folder, steps, points)
    except Damaged as error:
        _clear(folder, points=True)
        folder.begin(*about)
        return str(error)
    if folder.outcome().state == "failed" or (is_function and len(folder.points) and not folder.is_finished):
        folder.points.cut(steps)  # the user's code may give other values this time
        folder.begin(*about)
        folder.result_path.unlink(missing_ok=True)
    return None


def _reached(folder: Folder, *, has_weights: bool) -> tuple[int, int]:
    """How many steps and points the result, or else the checkpoint, vouches for."""
    result = read_json(folder.result_path)
    if result and result["outcome"] != "failed":
        if result["outcome"] == "completed" and has_weights:
            read_arrays(folder.weights_path)
        folder.rows()
        return result["step"] + 1, result.get("points", 0)
    if folder.checkpoint_path.exists():
        state, about = read_arrays(folder.checkpoint_path)
        return int(state["step"]), about.get("points", 0)
    return 0, 0


def _require_points(folder: Folder, steps: int, count: int) -> None:
    points = folder.points
    points.names()
    if count and not points.names_path.exists():
        raise Damaged(f"{points.names_path} is missing")
    if len(points) < count or (points.steps_done() < steps and not count):  # format 1 has no count
        raise Damaged(f"{points.path} is cut short")


def _clear(folder: Folder, *, points: bool) -> None:
    paths = [folder.result_path, folder.checkpoint_path, folder.weights_path, folder.rows_path]
    for path in paths + [folder.points.path, folder.points.names_path] * points:
        path.unlink(missing_ok=True)
