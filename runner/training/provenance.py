"""What a run was made with."""

import contextlib
import platform
import subprocess
from importlib import metadata

_PACKAGES = ("schedule-runner", "numpy", "numba", "hydra-core", "mlflow", "cupy-cuda12x", "cupy-cuda13x")


def provenance() -> dict[str, str]:
    facts = {"version.python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            facts[f"version.{package}"] = metadata.version(package)
    with contextlib.suppress(OSError, subprocess.CalledProcessError):  # no git, or no repository here
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        facts["git_commit"] = subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return facts
