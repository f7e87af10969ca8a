"""Starts MLflow's UI on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from runner.cli.printing import say
from runner.settings import InputError
from runner.tracking.address import mlflow_environment, reveal, settle, sqlite_path
from runner.tracking.directions import HOST, announced, is_free
from runner.tracking.making import upgrade_default_store
from runner.tracking.moves import follow_move
from runner.tracking.schema import require_store
from runner.tracking.views import all_runs_link


def serve(tracking_uri: str | None, port: int) -> int:
    """Serve the store until Ctrl-C or SIGTERM, and print the link once it answers."""
    if (uri := settle(tracking_uri)).startswith("http"):
        say(f"That store is a server with a UI of its own: {uri}")
        return 0
    if (database := sqlite_path(uri)) and not database.exists():
        raise InputError(f"there is no store at {database} yet: train something first, or give --tracking-uri")
    upgrade_default_store(uri, Path(), say)
    require_store(uri)
    follow_move(uri)
    if not is_free(port):
        raise InputError(f"port {port} is in use, perhaps by a UI that is already open: choose another with --port")
    # One worker and no job runner start in a third of the time, with a sixth of the memory.
    command = [sys.executable, "-m", "mlflow", "ui", "--host", HOST, "--port", str(port), "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"}
    environment |= mlflow_environment() | {"MLFLOW_BACKEND_STORE_URI": reveal(uri)}
    environment["PYTHONSAFEPATH"] = "1"  # the user's folder may hold a mlflow.py
    environment["MLFLOW_REGISTRY_STORE_URI"] = reveal(uri)  # the server would migrate any other, unchecked
    say("Starting the MLflow UI, which takes about ten seconds. Ctrl-C ends it.")
    say("Then open the link that a command printed, or the one below for all runs.")
    command.append("--uvicorn-opts=--log-level warning")
    with announced(uri, port), subprocess.Popen(command, env=environment, process_group=0) as server:
        try:
            while server.poll() is None and not _answers(port):
                time.sleep(0.2)
            if server.poll() is None:
                say(f"http://{HOST}:{port}/{all_runs_link(_newest_experiment(port))}")
            return 1 if server.wait() else 0
        except KeyboardInterrupt:
            return 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGTERM)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _newest_experiment(port: int) -> str:
    url = f"http://{HOST}:{port}/api/2.0/mlflow/experiments/search?max_results=1&order_by=creation_time+DESC"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
        return str(json.load(response).get("experiments", [{"experiment_id": 0}])[0]["experiment_id"])
