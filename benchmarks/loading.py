"""Time and memory to load large tables, each in a fresh process. Linux only.

python -m benchmarks.loading [--rows 1000000] [--beside CHECKOUT]

With `--beside`, another checkout of runner that has a .venv loads the same files, and ours must be no slower.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

LOAD = """
import re, sys, time
from pathlib import Path
from runner.data import Digits, File

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6

Digits().load()  # so that compiled code counts as the baseline
before, start = peak(), time.perf_counter()
File(path=sys.argv[1], target="label").load()
print(time.perf_counter() - start, peak() - before)
"""


def write(folder: Path, rows: int) -> list[Path]:
    """50 numbers and a label, as Parquet and as CSV, and 20,000 rows with 5,000 categories in one column."""
    paths = [folder / name for name in ("numbers.parquet", "numbers.csv", "categories.csv")]
    numbers = ", ".join(f"round(random() * 100, 4) AS c{n}" for n in range(50))
    label = "['a', 'b', 'c'][1 + n % 3] AS label"
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(f"SELECT {numbers}, {label} FROM range({rows}) t(n)").to_parquet(str(paths[0]))
    duckdb.read_parquet(str(paths[0])).to_csv(str(paths[1]))
    duckdb.sql(f"SELECT random() x, 'k' || n % 5000 AS kind, {label} FROM range(20000) t(n)").to_csv(str(paths[2]))
    return paths


def load(path: Path, python: str | Path, checkout: Path) -> float:
    output = subprocess.run([python, "-c", LOAD, path], cwd=checkout, check=True, stdout=subprocess.PIPE).stdout
    seconds, megabytes = map(float, output.split())
    print(f"{path.name:<18}{checkout.name:<12}{seconds:6.1f} s{megabytes:8,.0f} MB more at the peak", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.loading", description=__doc__)
    parser.add_argument("--rows", type=int, default=10**6)
    parser.add_argument("--beside", type=Path)
    arguments, slower = parser.parse_args(), False
    with tempfile.TemporaryDirectory() as folder:
        for path in write(Path(folder), arguments.rows):
            ours = load(path, sys.executable, Path(__file__).resolve().parents[1])
            if other := arguments.beside:
                slower |= ours > load(path, other.resolve() / ".venv/bin/python", other)
    return int(slower)


if __name__ == "__main__":
    sys.exit(main())
