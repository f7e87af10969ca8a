"""The findings of runs that were made elsewhere."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from runner.external.columns import Columns
from runner.external.grouping import DataSet
from runner.findings.stored import Condition, Design, Findings, Outlier, Source, Standing, Tried
from runner.findings.verdicts import across_of, with_scores, with_verdict
from runner.statistics.influence import decider
from runner.statistics.intervals import ALPHA
from runner.statistics.verdict import Look, Verdict


def findings_of_runs(
    data_sets: Sequence[DataSet],
    columns: Columns,
    *,
    maximize: bool,
    margin: float | None = None,
    baseline: str | None = None,
    lost_pairing: bool = False,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> Findings:
    """The data sets share the error rate, as a comparison's conditions do."""
    level, verdicts, conditions = ALPHA / len(data_sets), [], []
    for data_set in data_sets:
        samples = [entry.sample for entry in data_set.entries.values()]
        look = Look(level, {sample.name: len(sample.gains) for sample in samples})
        verdicts.append(Verdict(samples, margin, baseline, paired=data_set.paired, looks=[look], next_level=level))
        design = Design(score=columns.score, maximize=maximize, paired=data_set.paired)
        conditions.append(_condition(data_set, design, verdicts[-1]))
    return Findings(
        task="judge",
        conditions=conditions,
        across=across_of(conditions, verdicts) if columns.across else None,
        by_rank=True,
        notes=list(notes),
        warnings=list(warnings),
        source=Source(
            candidate=list(columns.candidate),
            seed=columns.seed,
            tuned=list(columns.tuned),
            lost_pairing=lost_pairing,
            has_usual_margin=margin is None,
        ),
    )


def _condition(data_set: DataSet, design: Design, verdict: Verdict) -> Condition:
    candidates = []
    for sample in verdict.samples:
        entry = data_set.entries[sample.name]
        standing = Standing(
            name=sample.name,
            status="",
            best=Tried(entry.settings),
            is_tuned=bool(entry.settings),
            seeds=None if entry.seeds is None else [*entry.seeds],
        )
        candidates.append(with_scores(standing, sample, maximize=design.maximize))
    outlier, seeds = None, candidates[0].seeds
    if seeds and design.paired and (found := decider(np.array([sample.gains for sample in verdict.samples]))):
        outlier = Outlier(str(seeds[found.unit]), candidates[found.otherwise].name)
    labels = {column: _plain(cell) for column, cell in data_set.cells.items()}
    condition = Condition(name=data_set.name, labels=labels, design=design, candidates=candidates, outlier=outlier)
    return with_verdict(condition, verdict)


def _plain(cell: object) -> Any:
    return cell if type(cell) in (str, int, float, bool, type(None)) else str(cell)
