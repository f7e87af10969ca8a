"""The findings of runs that were made elsewhere."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from runner.external.columns import Columns
from runner.external.grouping import DataSet
from runner.findings.curves import aligned, extremes
from runner.findings.stored import Band, Condition, Design, Findings, Source, Standing, Tried
from runner.findings.verdicts import across_of, with_outlier, with_scores, with_verdict
from runner.settings import Array
from runner.statistics.intervals import ALPHA, half_widths
from runner.statistics.verdict import Look, Verdict

CURVE_CANDIDATES, CURVE_RUNS, CURVE_DATA_SETS = 6, 20, 6  # each run's curve may be a request to a server
CurvesOf: TypeAlias = Callable[[list[int]], Mapping[int, tuple[Array, Array]]]  # the steps and scores of some rows


def findings_of_runs(
    data_sets: Sequence[DataSet],
    columns: Columns,
    *,
    maximize: bool,
    margin: float | None = None,
    baseline: str | None = None,
    lost_pairing: bool = False,
    notes: Sequence[str] = (),
    curves_of: CurvesOf | None = None,
) -> Findings:
    """The data sets share the error rate, as a comparison's conditions do."""
    level, verdicts, conditions = ALPHA / len(data_sets), [], []
    for data_set in data_sets:
        samples = [entry.sample for entry in data_set.entries.values()]
        look = Look(level, {sample.name: len(sample.gains) for sample in samples})
        verdicts.append(Verdict(samples, margin, baseline, paired=data_set.paired, looks=[look], next_level=level))
        design = Design(score=columns.score, maximize=maximize, paired=data_set.paired)
        conditions.append(_condition(data_set, design, verdicts[-1]))
    if lost_pairing:
        notes = [*notes, "The candidates do not all have the same seeds, so their runs are taken as unpaired."]
    findings = Findings(
        task="judge",
        conditions=conditions,
        across=across_of(conditions, verdicts) if columns.across else None,
        by_rank=True,
        notes=list(notes),
        source=Source(candidate=list(columns.candidate), seed=columns.seed, tuned=list(columns.tuned)),
    )
    return replace(findings, curves=_bands(findings, data_sets, curves_of)) if curves_of else findings


def _bands(findings: Findings, data_sets: Sequence[DataSet], curves_of: CurvesOf) -> dict[str, dict[str, Band]]:
    """For each of the first data sets, the mean curves of the leaders and the baseline."""
    best_first = findings.across.candidates if findings.across else findings.main.candidates
    names = dict.fromkeys([*(each.name for each in best_first[:CURVE_CANDIDATES]), findings.main.reference])
    wanted = {
        (data_set.name, name): data_set.entries[name].rows[:CURVE_RUNS]
        for data_set in data_sets[:CURVE_DATA_SETS]
        for name in names
        if name in data_set.entries
    }
    curves = curves_of([row for rows in wanted.values() for row in rows])
    bands: dict[str, dict[str, Band]] = {}
    for (place, name), rows in wanted.items():
        steps, values = aligned(curves[row] for row in rows if row in curves and len(curves[row][0]) > 1)
        if len(steps) > 1:
            kept = extremes(mean := values.mean(axis=0))
            band = Band(steps[kept].tolist(), mean[kept].tolist(), half_widths(values)[kept].tolist())
            bands.setdefault(place, {})[name] = band
    return bands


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
    labels = {column: _plain(cell) for column, cell in data_set.cells.items()}
    condition = Condition(name=data_set.name, labels=labels, design=design, candidates=candidates)
    return with_outlier(with_verdict(condition, verdict))


def _plain(cell: object) -> Any:
    return cell if type(cell) in (str, int, float, bool, type(None)) else str(cell)
