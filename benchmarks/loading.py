"""Time and memory to load large tables, and to predict from one, each in a fresh process. Linux only.

python -m benchmarks.loading [--rows 1000000] [--only loading predicting] [--beside CHECKOUT]

With `--beside`, another checkout of runner does the same in this environment, and this one must be no slower and, in
loading, no larger.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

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


def random_numbers(rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(rows).uniform(0, 100, (rows, columns)).round(4)).add_prefix("c")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    csv.write_csv(pa.Table.from_pandas(table), path, csv.WriteOptions(quoting_style="none"))


def loading(folder: Path, rows: int, checkouts: list[Path]) -> bool:
    """50 numbers and a label, as Parquet and as CSV, and 20,000 rows with 5,000 categories in one column."""
    paths = [folder / name for name in ("numbers.parquet", "numbers.csv", "categories.csv")]
    table = random_numbers(rows, 50).assign(label=np.resize(["a", "b", "c"], rows))
    table.to_parquet(paths[0], row_group_size=1 << 17)
    write_csv(table, paths[1])
    write_csv(table[["c0", "label"]][:20000].assign(kind=lambda some: [f"k{n % 5000}" for n in some.index]), paths[2])
    del table
    met = True
    for path in paths:
        costs = []
        for checkout in checkouts:
            seconds, megabytes = map(float, python(checkout, folder, "-c", LOAD, path).split())
            print(f"{path.name:<18}{checkout.name:<12}{seconds:6.2f} CPU s{megabytes:8,.0f} MB more at the peak")
            costs.append((seconds, megabytes))
        if len(costs) > 1:
            for what, ours, theirs in zip(("speed", "thrift in memory"), *costs, strict=True):
                met &= at_least(f"{what}, within a noise of 5%", theirs / ours, 0.95)
    return met


def predicting(folder: Path, rows: int, checkouts: list[Path]) -> bool:
    """The whole of `predict --proba`, for ten classes, from a CSV file of ten numbers."""
    known = random_numbers(2000, 10)
    write_csv(known.assign(label=[f"class{n:.0f}" for n in (known.c0 + known.c1) // 20.001]), folder / "train.csv")
    write_csv(random_numbers(rows, 10), folder / "new.csv")
    training = ["data.path=train.csv", "data.target=label", "train.epochs=5", "tracking=none", "hydra.run.dir=model"]
    python(checkouts[-1], folder, "-m", "runner", *training)  # the other's, whose folder both can open
    times = []
    for checkout in checkouts:
        before = children_seconds()
        python(checkout, folder, "-m", "runner", "predict", "model", "new.csv", "-o", f"{len(times)}.csv", "--proba")
        times.append(children_seconds() - before)
        print(f"{'predict --proba':<18}{checkout.name:<12}{times[-1]:6.2f} CPU s")
    return len(times) == 1 or at_least("speed of predicting, within a noise of 5%", times[1] / times[0], 0.95)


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
    with tempfile.TemporaryDirectory() as folder:
        met = [parts[name](Path(folder), arguments.rows, checkouts) for name in arguments.only]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
