"""Time and memory to load large tables, and to predict from one, each in a fresh process. Linux only.

python -m benchmarks.loading [--rows 1000000] [--only loading predicting] [--beside CHECKOUT]

With `--beside`, another checkout of runner does the same in this environment. Loading must be no slower than there,
and predicting four times as fast, which is the target against 0f95310.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.measure import at_least

OURS = Path(__file__).resolve().parents[1]
LOAD = """
import re, sys, time
from pathlib import Path
from runner.data import Digits, File

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6

Digits().load()  # so that compiled code counts as the baseline
before, start = peak(), time.process_time()
File(path=sys.argv[1], target="label").load()
print(time.process_time() - start, peak() - before)
"""


def python(checkout: Path, folder: Path, *arguments: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def random_numbers(count: int) -> str:
    return ", ".join(f"round(random() * 100, 4) AS c{n}" for n in range(count))


def loading(folder: Path, rows: int, checkouts: list[Path]) -> bool:
    """50 numbers and a label, as Parquet and as CSV, and 20,000 rows with 5,000 categories in one column."""
    paths = [folder / name for name in ("numbers.parquet", "numbers.csv", "categories.csv")]
    label = "['a', 'b', 'c'][1 + n % 3] AS label"
    duckdb.sql(f"SELECT {random_numbers(50)}, {label} FROM range({rows}) t(n)").to_parquet(str(paths[0]))
    duckdb.read_parquet(str(paths[0])).to_csv(str(paths[1]))
    duckdb.sql(f"SELECT random() x, 'k' || n % 5000 AS kind, {label} FROM range(20000) t(n)").to_csv(str(paths[2]))
    met = True
    for path in paths:
        times = []
        for checkout in checkouts:
            seconds, megabytes = map(float, python(checkout, folder, "-c", LOAD, path).split())
            print(f"{path.name:<18}{checkout.name:<12}{seconds:6.2f} CPU s{megabytes:8,.0f} MB more at the peak")
            times.append(seconds)
        if len(times) > 1:
            met &= at_least("speed of loading, within a noise of 5%", times[1] / times[0], 0.95)
    return met


def predicting(folder: Path, rows: int, checkouts: list[Path]) -> bool:
    """The whole of `predict --proba`, for ten classes, from a CSV file of ten numbers."""
    label = "'class' || floor((c0 + c1) / 20.001)::INT AS label"
    labelled = f"SELECT *, {label} FROM (SELECT {random_numbers(10)} FROM range(2000))"
    duckdb.sql(labelled).to_csv(str(folder / "train.csv"))
    duckdb.sql(f"SELECT {random_numbers(10)} FROM range({rows})").to_csv(str(folder / "new.csv"))
    training = ["data.path=train.csv", "data.target=label", "train.epochs=5", "tracking=none", "hydra.run.dir=model"]
    python(checkouts[-1], folder, "-m", "runner", *training)  # the other's, whose folder both can open
    times = []
    for checkout in checkouts:
        before = children_seconds()
        python(checkout, folder, "-m", "runner", "predict", "model", "new.csv", "-o", "out.csv", "--proba")
        times.append(children_seconds() - before)
        print(f"{'predict --proba':<18}{checkout.name:<12}{times[-1]:6.2f} CPU s")
    return len(times) == 1 or at_least("speed of predicting", times[1] / times[0], 4)


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parts = {"loading": loading, "predicting": predicting}
    parser = argparse.ArgumentParser("python -m benchmarks.loading", description=__doc__)
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--beside", type=Path)
    arguments = parser.parse_args()
    checkouts = [OURS, arguments.beside.resolve()] if arguments.beside else [OURS]
    duckdb.sql("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder), arguments.rows, checkouts) for name in arguments.only]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
