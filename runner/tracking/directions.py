"""Tells the user where to look: at a server, at a UI that is running on their store, or at one to start."""

import contextlib
import hashlib
import os
import shlex
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from runner.records.folder import is_held
from runner.tracking.address import UI_PORT, settle
from runner.tracking.views import Outline
from runner.tracking.writer import Delivery

HOST = "127.0.0.1"


def directions(uri: str, outline: Outline, delivery: Delivery) -> str:
    experiment_id, run_id = delivery.experiment_id or "", delivery.run_id
    base, command = _ui(uri)
    if not delivery.is_final:
        start = f"start `{command}`, then open " if command else ""
        return f"To watch in MLflow: {start}{outline.live_link(base, experiment_id, run_id)}"
    return _listed(outline.links(base, experiment_id, run_id), command)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # as the server will
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


@contextlib.contextmanager
def announced(uri: str, port: int) -> Iterator[None]:
    """Let commands know that a UI shows this store. A lock ends with its process, however that ends."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # without a cache folder, they only say how to start another
            stack.enter_context(FileLock(_announcements(uri) / str(port)))
        yield


def _ui(uri: str) -> tuple[str, str]:
    """Its address, and the command that starts it unless it is running."""
    if uri.startswith("http"):
        return uri, ""
    for lock in sorted(_announcements(uri).glob("[0-9]*")):
        if is_held(lock):
            return f"http://{HOST}:{lock.name}", ""
    port = next(filter(is_free, range(UI_PORT, UI_PORT + 100)), UI_PORT)
    command = ["python", "-m", "runner", "ui"]
    if port != UI_PORT:
        command += ["--port", str(port)]
    if uri != settle(None):
        command += ["--tracking-uri", uri]
    return f"http://{HOST}:{port}", shlex.join(command)


def _listed(links: Mapping[str, str], command: str) -> str:
    if not command:
        return "\n".join(f"MLflow: {link} ({what})" for what, link in links.items())
    lines = [f"  {link} ({what})" for what, link in links.items()]
    return "\n".join([f"MLflow: start `{command}`, then open", *lines])


def _announcements(uri: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "runner" / "ui" / hashlib.sha256(uri.encode(errors="replace")).hexdigest()[:16]
