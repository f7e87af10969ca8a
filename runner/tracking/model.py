"""A trained model as an MLflow model.

Its files are written here, since to import `mlflow.pyfunc` would add two seconds to every command. A test holds them to
what MLflow itself saves.
"""

import json
import platform
import re
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from runner.records.files import Damaged, read_arrays

FOLDER = "model"
ID = "mlflow.runner.model"  # the tag in which a run keeps the id of its logged model
_PACKAGE = "schedule-runner"


def uri(run_id: str) -> str:
    return f"runs:/{run_id}/{FOLDER}"


def tags(run_id: str) -> dict[str, str]:
    """From this the UI knows that the run has a model, and shows its signature."""
    made = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
    entry = {"run_id": run_id, "artifact_path": FOLDER, "utc_time_created": made, "flavors": {"python_function": {}}}
    return {"mlflow.log-model.history": json.dumps([entry])}


def name_of(leader: str) -> str:
    return re.sub("[/:.%\"']", "_", leader)[:250] or FOLDER


def files(weights: Path, scratch: Path) -> dict[str, Path]:
    """The model's files, by name. There are none for a function, which keeps its own model."""
    try:
        arrays, about = read_arrays(weights)
    except Damaged:
        return {}
    python, requirement = platform.python_version(), _requirement()
    flavor = {
        "loader_module": "runner.tracking.pyfunc",
        "data": weights.name,
        "env": {"conda": "conda.yaml", "virtualenv": "python_env.yaml"},
        "python_version": python,
    }
    contents = {
        "MLmodel": {
            "artifact_path": FOLDER,
            "flavors": {"python_function": flavor},
            "signature": {part: json.dumps(specs) for part, specs in _signature(about, arrays).items()},
        },
        "python_env.yaml": {"python": python, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]},
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": [requirement]}],
        },
    }
    texts = {name: yaml.safe_dump(content) for name, content in contents.items()}
    texts["requirements.txt"] = f"{requirement}\n"
    for name, text in texts.items():
        (scratch / name).write_text(text, "utf-8")
    return {path.name: path for path in [weights, *scratch.iterdir()]}


def _signature(about: dict[str, Any], arrays: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """A table's columns have the type `any`. Under `double` MLflow would refuse whole numbers, gaps and `1,5 kg`.

    An array is not declared, since MLflow would then refuse every type of number but one. The model checks its width.
    """
    encoding = about["encoding"]
    names = list(dict.fromkeys(column["name"] for column in encoding.get("columns") or ()))  # a date has several
    signature: dict[str, list[dict[str, Any]]] = {}
    if names != [str(position) for position in range(len(names))]:  # as those of a DataFrame made from an array are
        signature["inputs"] = [{"type": "any", "name": name, "required": True} for name in names]
    if about["kind"] == "rbm":
        features = {"dtype": arrays["weight"].dtype.name, "shape": [-1, arrays["weight"].shape[1]]}
        return signature | {"outputs": [{"type": "tensor", "tensor-spec": features}]}
    classes = encoding["classes"]
    kind = {bool: "boolean", int: "long", float: "double"}.get(type(classes[0]), "string") if classes else "double"
    signature["outputs"] = [{"type": kind, "name": "prediction", "required": True}]
    if classes:
        signature["params"] = [{"name": "proba", "type": "boolean", "default": False, "shape": None}]
    return signature


def _requirement() -> str:
    """Where this copy of runner was installed from (PEP 610). Under its bare name an index may have something else."""
    try:
        installed = metadata.distribution(_PACKAGE)
    except metadata.PackageNotFoundError:
        return f"{_PACKAGE} @ {Path(__file__).parents[2].as_uri()}"
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{_PACKAGE} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"{_PACKAGE} @ {origin['url']}" if origin else f"{_PACKAGE}=={installed.version}"
