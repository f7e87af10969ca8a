"""Which copy of a folder a run was made for.

A run is *ours* only by the folder's record, since tags can be copied. A folder can be copied too, record and all, so a
run is *here* only if it was made for this very folder. We write to runs that are ours, and delete those that are both.
"""

import socket
from pathlib import Path

from runner.tracking.store import Known

PLACE = "mlflow.runner.place"


def place_tags(root: Path, folder: Path) -> dict[str, str]:
    """A folder keeps its inode when it is moved within its disk, and a copy gets another."""
    return {"folder": str(folder), PLACE: f"{socket.gethostname()}:{root.stat().st_ino}"}


def is_here(run: Known, root: Path) -> bool:
    """Whether `root` is the folder that the run was made for: it has the same inode, or the same path and host."""
    host, _, inode = run.tags.get(PLACE, "").rpartition(":")
    if inode == str(root.stat().st_ino):
        return True
    folder = Path(run.tags.get("folder", ""))
    study_folder = folder.parent if folder.name.isdecimal() and folder != root else folder
    return host == socket.gethostname() and study_folder == root
