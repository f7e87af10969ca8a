"""The targets of `judge`: its error rates, two public studies, and its speed. `benchmarks.verdicts` runs these."""

import sqlite3
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import runner
from benchmarks.measure import report
from benchmarks.simulations import across, diverging, ordered, share, tuned, unpaired
from runner.tracking.address import sqlite_uri

RECORDS = {
    "muon": [12, 3, 2],
    "adamw-ema": [12, 4, 1],
    "schedulefree": [10, 5, 2],
    "soap": [7, 4, 6],
    "sgd": [2, 3, 12],
}


def error_rates(repeats: int) -> Iterator[bool]:
    """The worst case of each kind."""
    spreads = [(1, 1), (2, 1), (3, 1), (1, 3)]
    cases = {
        "unpaired, unequal counts and spreads": [
            *((unpaired, (counts, own), {}) for counts in [(2, 20), (3, 5), (4, 20), (8, 30)] for own in spreads),
            (unpaired, ((3, 5, 12, 30), (3, 1, 2, 0.3)), {}),
        ],
        "30 tuned rates against 1": [(tuned, (seeds, 30, slope), {}) for seeds in (3, 10) for slope in (0, 0.3)],
        "across data sets": [(across, (2, 17), {}), (across, (5, 12), {}), (across, (5, 12, "0"), {})],
        "with divergences": [
            (diverging, (counts, risk), {"paired": counts[0] == counts[1]})
            for counts in [(2, 2), (5, 5), (20, 20), (3, 20)]
            for risk in (0.1, 0.3, 0.5)
        ],
    }
    print(f"A false winner among equals, in {repeats:,} draws of each case")
    for what, own in cases.items():
        shares = [share(trial, *given, repeats=repeats, seed=n, **named) for n, (trial, given, named) in enumerate(own)]
        yield report(f"  {what}: the worst of {len(own)}", f"{max(shares):.1%}", "required ≤ 5%", max(shares) <= 0.05)
    print("Coverage of a 95% interval on ordered rows")
    for correlation in (0, 0.5, 0.9):
        worst = min(share(ordered, rows, correlation, repeats=repeats // 2) for rows in (100, 400, 2000))
        what = f"  correlated by {correlation}: the worst of 100, 400 and 2,000 rows"
        yield report(what, f"{worst:.1%}", "required ≥ 90%", worst >= 0.9)


def studies(folder: Path) -> Iterator[bool]:
    overall = runner.judge(
        folder / "tabular_optimizers.csv",
        where={"model": "mlp"},
        candidate="optimizer",
        score="test_unified",
        across="dataset",
        maximize=True,
        baseline="adamw",
        paired=False,
    ).overall.set_index("candidate")
    for name, published in RECORDS.items():
        found = overall.loc[name, ["wins", "ties", "losses"]].tolist()
        yield report(f"{name} against adamw", "/".join(map(str, found)), "as published", found == published)
    leader, rank = overall.index[0], overall["mean_rank"].iloc[0]
    yield report(f"The mean rank of the leader, {leader}", f"{rank:.2f}", "muon-ema, 4.65", leader == "muon-ema")

    pairs = runner.judge(folder / "nanogpt_curves.csv", candidate="result", score="val_loss").pairs
    for ahead, behind, is_real in ("16", "12", True), ("13", "11", False):
        pair = pairs.set_index(["ahead", "behind"]).loc[ahead, behind]
        known = "significant" if is_real else "not significant"
        yield report(f"nanoGPT: {ahead} over {behind}", f"{pair.difference:.4f}", known, pair.significant == is_real)


def speed() -> Iterator[bool]:
    random = np.random.default_rng(0)
    runs = pd.MultiIndex.from_product([range(200), range(10)], names=["candidate", "seed"]).to_frame(index=False)
    runs["score"] = runs["candidate"] / 100 + random.standard_normal(len(runs))
    judge = runner.judge  # which imports it
    for paired in (True, False):
        began = time.process_time()
        judged = judge(runs, maximize=False, paired=paired)
        _ = repr(judged), judged.pairs
        taken = time.process_time() - began
        yield report(f"200 candidates, paired={paired}", f"{taken:.2f} s", "required ≤ 2 s", taken <= 2)

    with tempfile.TemporaryDirectory() as folder:
        uri = _store_of_runs(Path(folder, "mlflow.db"), 10_000)
        began = time.perf_counter()
        judged = judge(experiment="Default", tracking_uri=uri, candidate="optimizer", score="metric_0", maximize=False)
        _ = repr(judged), judged.pairs
        taken = time.perf_counter() - began
    assert judged.table["replicates"].sum() == 10_000
    yield report("10,000 MLflow runs, with the import of MLflow", f"{taken:.1f} s", "required ≤ 15 s", taken <= 15)


def _store_of_runs(database: Path, count: int) -> str:
    """Each with ten params, five metrics and four tags."""
    from runner.tracking.making import make_store

    make_store(uri := sqlite_uri(database))
    random = np.random.default_rng(0)
    with sqlite3.connect(database) as connection:
        connection.execute(
            "INSERT OR IGNORE INTO experiments (experiment_id, name, lifecycle_stage) VALUES (0, 'Default', 'active')"
        )
        for number in range(count):
            run = f"{number:032x}"
            connection.execute(
                "INSERT INTO runs (run_uuid, name, start_time, user_id, source_type, status, lifecycle_stage, "
                "experiment_id) VALUES (?, ?, ?, '', 'LOCAL', 'FINISHED', 'active', 0)",
                (run, f"run {number}", number),
            )
            params = {"optimizer": f"o{number % 20}", "seed": number // 20} | {f"param_{n}": n for n in range(8)}
            connection.executemany(
                "INSERT INTO params (key, value, run_uuid) VALUES (?, ?, ?)", [(*item, run) for item in params.items()]
            )
            connection.executemany(
                "INSERT INTO tags (key, value, run_uuid) VALUES (?, 'x', ?)", [(f"mlflow.{n}", run) for n in range(4)]
            )
            connection.executemany(
                "INSERT INTO latest_metrics (key, value, timestamp, step, is_nan, run_uuid) VALUES (?, ?, 0, 9, 0, ?)",
                [(f"metric_{n}", random.random(), run) for n in range(5)],
            )
    return uri
