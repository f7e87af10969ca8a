"""A trained model as an MLflow model. Its files are written here: MLflow takes seconds to work out what they say."""

import json
import platform
import time
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from runner.records.files import Damaged, read_arrays

FOLDER = "model"
_PACKAGE = "schedule-runner"


def uri(run_id: str) -> str:
    return f"runs:/{run_id}/{FOLDER}"


def tags(run_id: str) -> dict[str, str]:
    """From this the UI knows that the run has a model, and shows its signature."""
    made = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
    entry = {"run_id": run_id, "artifact_path": FOLDER, "utc_time_created": made, "flavors": {"python_function": {}}}
    return {"mlflow.log-model.history": json.dumps([entry])}


def files(weights: Path, scratch: Path) -> dict[str, Path]:
    """The model's files, under their paths in a run. There are none for a function, which keeps its own model."""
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
    return {f"{FOLDER}/{path.name}": path for path in [weights, *scratch.iterdir()]}


def _signature(about: dict[str, Any], arrays: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """A table's columns have the type `any`. Under `double` MLflow would refuse whole numbers, gaps and `1,5 kg`."""
    encoding = about["encoding"]
    names = list(dict.fromkeys(column["name"] for column in encoding.get("columns") or ()))  # a date has several
    if names == [str(position) for position in range(len(names))]:  # of images, or a DataFrame made from an array
        inputs = [_tensor("float64", len(names) or encoding["features"])]
    else:
        inputs = [{"type": "any", "name": name, "required": True} for name in names]
    if about["kind"] == "rbm":
        return {"inputs": inputs, "outputs": [_tensor(arrays["weight"].dtype.name, arrays["weight"].shape[1])]}
    classes = encoding["classes"]
    kind = {bool: "boolean", int: "long", float: "double"}.get(type(classes[0]), "string") if classes else "double"
    signature = {"inputs": inputs, "outputs": [{"type": kind, "name": "prediction", "required": True}]}
    if classes:
        signature["params"] = [{"name": "proba", "type": "boolean", "default": False, "shape": None}]
    return signature


def _tensor(dtype: str, width: int) -> dict[str, Any]:
    return {"type": "tensor", "tensor-spec": {"dtype": dtype, "shape": [-1, width]}}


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
