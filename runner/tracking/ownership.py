"""Which runs in a store are a folder's own.

Tags can be copied, so a run is *ours* only by the folder's record. A folder can be copied too, record and all, so a run
is *here* only if it was made for this very folder. We write to runs that are ours, and delete those that are both.
"""

import collections
import socket
from collections.abc import Iterable, Sequence
from pathlib import Path

from runner.records.made import Made
from runner.tracking.store import Known

PLACE = "mlflow.runner.place"


def place_of(root: Path) -> str:
    """A folder keeps its inode when it is moved within its disk, and a copy gets another."""
    return f"{socket.gethostname()}:{root.stat().st_ino}"


def place_tags(root: Path, folder: Path) -> dict[str, str]:
    return {"folder": str(folder), PLACE: place_of(root)}


def is_here(run: Known, root: Path) -> bool:
    """Whether `root` is the folder that the run was made for: it has the same inode, or the same path and host."""
    own_host, _, own_inode = place_of(root).rpartition(":")
    host, _, inode = run.tags.get(PLACE, f"{own_host}:").rpartition(":")  # formats 1 and 2 have only the path
    if inode == own_inode:
        return True
    folder = Path(run.tags.get("folder", ""))
    study_folder = folder.parent if folder.name.isdecimal() and folder != root else folder
    return host == own_host and study_folder == root


def own_runs(found: Iterable[Known], made: Made) -> list[Known]:
    """Those that are ours, of the runs that were found by a study's id."""
    recorded = set(made.runs())
    alike = collections.defaultdict[tuple[str | None, ...], list[Known]](list)
    for run in found:
        alike[run.tags.get("trial"), run.tags.get("attempt")].append(run)
    ours = []
    for runs in alike.values():
        ours += [run for run in runs if run.run_id in recorded] or _unrecorded(runs, made)
    return ours


def _unrecorded(alike: Sequence[Known], made: Made) -> list[Known]:
    """The one that is ours of runs with the same tags, if the record could not have listed it.

    An older folder kept no record. And MLflow's own call gives a run's id only once it is made, so the writer may have
    been stopped in between. Either way the original began before any copy of it.
    """
    if not made.inferred:
        alike = [run for run in alike if run.status == "RUNNING" and is_here(run, made.root)]
    earliest = min((run.began for run in alike), default=None)
    originals = [run for run in alike if run.began == earliest]
    return originals if len(originals) == 1 else []
