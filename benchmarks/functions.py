"""What runner adds to a user's function or script: for each trial, for each logged value, and for much output."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import runner
from benchmarks.measure import report

TRIALS, VALUES = 200, 1_000_000
COMMANDS = 50
SCRIPT = [sys.executable, "-c", "import sys; print('val/loss =', sys.argv[1])", "{seed}"]

# It prints so many megabytes, a tenth of them scores, and the rest progress bars and one line of a third of it all.
NOISY = r"""
import sys
for number in range(int(sys.argv[1])):
    sys.stdout.write("".join(f"step={number * 2000 + i} val/loss=0.5 and so on, to fifty\n" for i in range(2000)))
    sys.stdout.write(" 50%|#####     | 5/10 [00 left, fast]\r" * 15_000)
for _ in range(int(sys.argv[1])):
    sys.stdout.write("." * 330_000)
"""
PEAK = """
import sys, runner
runner.train(model=runner.Command(sys.argv[2:]), executor={"workers": 0}, tracking="none", folder=sys.argv[1])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])  # getrusage would count the parent's too
"""


def idle(trial) -> dict:
    return {"val/loss": trial.schedule(0) + trial.data.train.x[0, 0], "test/loss": trial.data.test.y}


def chatty(trial) -> dict:
    for step in range(trial.config["model"]["settings"]["values"]):
        trial.log(step, {"train/loss": 0.5})
    return idle(trial)


def _sweep(function, seeds: int, *overrides: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        settings = {"executor": {"workers": 1}, "tracking": "none", "folder": folder}
        runner.sweep(*overrides, model=function, seed=range(seeds), **settings)
        return time.perf_counter() - start


def run() -> Iterator[bool]:
    """Whole sweeps on one worker, less the same sweep with few trials or no values."""
    _sweep(idle, 2)
    each = (_sweep(idle, 2 + TRIALS) - _sweep(idle, 2)) / TRIALS * 1e3
    many, none = (_sweep(chatty, 2, f"model.settings.values={count}") for count in (VALUES // 2, 0))
    print("a user's function")
    yield report("  overhead for each trial", f"{each:.1f} ms", "required ≤ 50 ms", each <= 50)
    each = (many - none) / VALUES * 1e6
    yield report("  for each logged value, the report's plot included", f"{each:.2f} µs", "required ≤ 5 µs", each <= 5)


def _peak_megabytes(output_megabytes: int) -> float:
    """Of one process that runs the script, reads it and makes the report."""
    with tempfile.TemporaryDirectory() as folder:
        script = [sys.executable, "-c", NOISY, str(output_megabytes)]
        return int(subprocess.check_output([sys.executable, "-c", PEAK, folder, *script])) / 1024


def command() -> Iterator[bool]:
    """A sweep on one worker, less the same sweep with few trials, and less the script's own time."""
    model = runner.Command(SCRIPT)
    _sweep(model, 2)
    each = (_sweep(model, 2 + COMMANDS) - _sweep(model, 2)) / COMMANDS
    start = time.perf_counter()
    for _ in range(COMMANDS):
        subprocess.run([*SCRIPT[:-1], "0"], stdout=subprocess.DEVNULL, check=True)
    each -= (time.perf_counter() - start) / COMMANDS
    print("a user's script")
    yield report("  overhead for each trial", f"{each:.3f} s", "required ≤ 0.2 s", each <= 0.2)
    little, much = _peak_megabytes(1), _peak_megabytes(1000)
    what = f"  peak memory at 1 GB of output ({much:.0f} MB), over 1 MB's"
    yield report(what, f"{much / little:.2f}×", "required ≤ 1.05×", much <= 1.05 * little)
