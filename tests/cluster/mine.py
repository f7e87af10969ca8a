"""A user's module, which the tests copy into their projects."""

import os
import signal
import time
from pathlib import Path

from runner.optimizers import SGD


class Held(SGD):
    """SGD that crawls while the file `hold` exists, so that a test can act in mid-run."""

    def update(self, p, step):
        if Path("hold").exists():
            Path(f"held-{os.getpid()}").touch()
            time.sleep(0.05)
        if Path("die").exists():
            os.kill(os.getpid(), signal.SIGKILL)
        super().update(p, step)


def broken(rate, epoch):
    raise ZeroDivisionError("on purpose")
