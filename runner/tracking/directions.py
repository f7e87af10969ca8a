"""Tells the user where to look: at a server, at a UI that is running on their store, or at one to start."""

import contextlib
import hashlib
import socket
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from runner.overrides import command
from runner.records.folder import is_held
from runner.tracking.address import UI_PORT, cache_folder, settle
from runner.tracking.writer import Delivery

HOST = "127.0.0.1"


def directions(uri: str, delivery: Delivery) -> str:
    base, command = _ui(uri)
    start = f"start `{command}`, then open " if command else ""
    return f"{'MLflow' if delivery.is_final else 'To watch in MLflow'}: {start}{base.rstrip('/')}/{delivery.link}"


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
    arguments = ["ui"]
    if port != UI_PORT:
        arguments += ["--port", str(port)]
    if uri != settle(None):
        arguments += ["--tracking-uri", uri]
    return f"http://{HOST}:{port}", command(arguments)


def _announcements(uri: str) -> Path:
    return cache_folder() / "ui" / hashlib.sha256(uri.encode(errors="replace")).hexdigest()[:16]
