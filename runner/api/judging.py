"""`judge`: verdicts on runs that were made elsewhere."""

from typing import Any

import numpy as np
import pandas as pd

from runner.analysis.report import Section, render
from runner.analysis.sentences import say
from runner.analysis.standings import Standings
from runner.analysis.tables import DataFrame, as_plain_text, frame
from runner.metrics import Metric
from runner.settings import InputError, NonNegative, checked, suggest
from runner.statistics.samples import Sample
from runner.statistics.verdict import Verdict

COLUMNS = ("candidate", "seed", "score")
_COVERAGE = (
    "The intervals cover what varied with the seed, and no more: not the luck of the rows, nor of any tuning that was "
    "done once. They allow for one look, so do not add seeds until a pair is decided."
)


class Judged:
    """Has a comparison's `.leader`, `.table` and `.pairs`."""

    def __init__(self, verdict: Verdict, metric: Metric) -> None:
        standings = Standings(verdict, "score", metric.maximize, "seed")
        self.leader, self.table, self.pairs = verdict.leader, standings.table(), frame(standings.pair_rows())
        said = [text for part in ("findings", "advice", "open_pairs") for text in say(f"verdict.{part}", standings)]
        self.sentences = [f"{self.leader} leads ({metric.direction}).", *said, _COVERAGE]

    def __repr__(self) -> str:
        return "\n".join([as_plain_text(self.table), "", *self.sentences])

    def _repr_html_(self) -> str:
        sections = [Section("Verdict", self.sentences, self.table), Section("Every pair", table=self.pairs)]
        return render(f"Comparison of {len(self.table)} candidates", sections, page=False)


def judge(table: Any, *, maximize: bool = False, margin: float | None = None, baseline: str | None = None) -> Judged:
    """Pair the rows of `table` by `seed`, and judge each `candidate` by `score`. One that is not finite diverged.

    >>> judge({"candidate": [*"aaabbb"], "seed": [0, 1, 2] * 2, "score": [1.0, 1.2, 1.1, 2.1, 2.2, 2.2]}).leader
    'a'
    """
    rows, metric = _rows(table), Metric("score", checked("maximize", maximize, bool))
    for name, seed, _ in rows[rows.duplicated(["candidate", "seed"])].to_numpy()[:1]:
        raise InputError(f"{name} has the seed {seed} twice: give one row for each candidate and seed")
    seeds = rows["seed"].drop_duplicates()
    samples = []
    for name, own in rows.groupby("candidate", sort=False):
        if lacking := seeds[~seeds.isin(own["seed"])].tolist():
            raise InputError(
                f"{name} lacks the seeds {lacking[:10]}, and candidates are paired by seed. If those runs diverged, "
                "add them with a score of NaN; otherwise leave those seeds out for all"
            )
        scores = own.set_index("seed")["score"][seeds].to_numpy()
        gains = np.where(np.isfinite(scores), -metric.sign * scores, np.nan)
        samples.append(Sample(name, gains, fingerprints=gains.tolist() if len(set(gains)) > 1 else ()))
    if len(samples) < 2 or len(seeds) < 2 or not np.isfinite(rows["score"]).any():
        raise InputError("a verdict needs two or more candidates, two or more seeds, and some finite score")
    if baseline is not None and (baseline := str(baseline)) not in (names := [sample.name for sample in samples]):
        raise InputError(f"baseline={baseline} is no candidate. {suggest(baseline, names)}")
    return Judged(Verdict(samples, checked("margin", margin, NonNegative | None), baseline), metric)


def _rows(table: Any) -> DataFrame:
    try:
        rows = pd.DataFrame(table).rename(columns=lambda name: str(name).strip().lower()).dropna(how="all")
    except (TypeError, ValueError) as error:
        raise InputError(f"judge takes a DataFrame or a mapping of columns ({error})") from None
    for name in [name for name in COLUMNS if list(rows).count(name) != 1]:
        raise InputError(f"the table needs one column called {name}; it has {', '.join(rows)}")
    if rows[["candidate", "seed"]].isna().any(axis=None):
        raise InputError("a row of the table has no candidate or no seed")
    try:
        return rows.astype({"candidate": str, "score": float})[list(COLUMNS)]
    except (TypeError, ValueError) as error:
        raise InputError(f"each score must be a number, or NaN for a run that diverged ({error})") from None
