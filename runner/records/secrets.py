"""The one file that holds the secrets among a command's arguments. Only its owner can read it."""

import contextlib
from pathlib import Path

from runner import masking
from runner.records.files import as_json, draft_of, read_json, storing, write_bytes
from runner.records.made import Made

NAME = "secrets.json"


def save(made: Made, plan: str) -> None:
    """Those that the text of the plan stands in for."""
    if needed := masking.needed_by(plan):
        made.claim([path := made.root / NAME])
        with storing(path):
            draft_of(path).unlink(missing_ok=True)
            draft_of(path).touch(0o600)  # so that there is no moment at which others could open it
        write_bytes(path, as_json({"secrets": needed}))


def load(folder: Path) -> None:
    """Those of the command whose folder this is, or in whose folder this lies. Somebody else's stay unknown."""
    root = next((path for path in (folder, *folder.parents) if (path / "plan.json").exists()), folder)
    with contextlib.suppress(PermissionError):
        masking.restore((read_json(root / NAME) or {}).get("secrets", {}))
