"""A real MLflow server and a real PostgreSQL, on loopback."""

import contextlib
import http.client
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.commands import ENVIRONMENT, wait_for

HOST, PASSWORD = "127.0.0.1", "correct-horse-battery"
INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Server:
    """`mlflow server`, which keeps the artifacts too. Each `with` runs it once, and ends it as a crash would."""

    def __init__(self, folder, database, *options, **variables):
        self.folder, self.port, self.variables = folder, free_port(), variables
        self.uri = f"http://{HOST}:{self.port}"
        self.options = [f"--backend-store-uri={database}", f"--host={HOST}", f"--port={self.port}", *options]

    def __enter__(self):
        environment = ENVIRONMENT | {
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_FLASK_SERVER_SECRET_KEY": "for tests",
            "MLFLOW_AUTH_ADMIN_PASSWORD": PASSWORD,
            **self.variables,
        }
        command = [sys.executable, "-m", "mlflow", "server", "--workers=1", *self.options]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, stdout=log, stderr=log, process_group=0
            )
        with contextlib.ExitStack() as stack:
            stack.push(self)
            wait_for(lambda: self._is_healthy() or self.process.poll() is not None)
            assert self.process.poll() is None, (self.folder / "log").read_text()
            stack.pop_all()
        return self

    def _is_healthy(self):
        """MLflow 2 takes connections long before its worker has loaded."""
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as connection:
            try:
                connection.request("GET", "/health")
                return bool(connection.getresponse())
            except OSError:
                return False

    def __exit__(self, *error):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        wait_for(lambda: not answers(self.port))


@contextlib.contextmanager
def postgresql():
    """Starts PostgreSQL, and gives a function that makes a database and returns its URI, with the password."""
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(INITDB).resolve().with_name(program), *arguments]
            environment = os.environ | {"PGDATA": f"{folder}/data", "PGPASSWORD": PASSWORD}
            subprocess.run(command, cwd=folder, env=environment, user=user, check=True, stdout=subprocess.DEVNULL)

        def create(name):
            run("createdb", f"--host={HOST}", f"--port={port}", "--username=ann", name)
            return f"postgresql+psycopg://ann:{PASSWORD}@{HOST}:{port}/{name}"

        shutil.chown(folder, user or os.geteuid())
        Path(folder, "password").write_text(PASSWORD)
        run("initdb", "--username=ann", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-h {HOST} -p {port} -k {folder}")
        try:
            yield create
        finally:
            run("pg_ctl", "stop", "--mode=immediate")
