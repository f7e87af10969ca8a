"""From a request to a sample for each candidate, or to a question whose offers have all been tried."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from runner.external import checks, scoring, tables
from runner.external.columns import Columns, label_key, require_column, select, spelling_of
from runner.external.curves import one_row_each
from runner.external.grouping import DataSet, data_sets
from runner.external.reading import add_name_parts, read_sources
from runner.external.request import SEED, Offer, Question, Request
from runner.external.runs import Runs
from runner.settings import InputError, suggest

T = TypeVar("T")


class Prepared(NamedTuple):
    runs: Runs
    columns: Columns
    data_sets: list[DataSet]
    maximize: bool
    baseline: str | None


def finished_runs(request: Request) -> Runs:
    """A row for each."""

    def steps(request: Request, runs: Runs) -> Runs:
        one_row_each(runs, request)
        scoring.leave_out_unfinished(runs, request)
        return runs

    return _asking(steps, request)


def prepare(request: Request) -> Prepared:
    return _asking(_prepare, request)


def _prepare(request: Request, runs: Runs) -> Prepared:
    tables.leave_out_summaries(runs, [request.seed or SEED, *request.across, *request.ignore])
    runs.table = runs.table.drop(columns=[require_column(runs, name, "option ignore") for name in request.ignore])
    as_asked, request = request, tables.lengthen(runs, request) if request.wide else request
    columns = Columns.find(runs, request)
    request = replace(request, candidate=as_asked.candidate)  # which offers add to
    maximize = scoring.direction(request, columns.score)
    select(runs, request.where)
    one_row_each(runs, request, columns.settings, columns.score)

    scoring.leave_out_unfinished(runs, request, columns)
    scoring.leave_out_unnamed(runs, request, columns)
    scoring.settle_empty_scores(runs, request, columns)
    scoring.settle_short_runs(runs, request, columns)
    scoring.summarise_curves(runs, request, columns, maximize=maximize)
    scoring.settle_stand_ins(runs, request, columns)
    scoring.settle_percentages(runs, request, columns, maximize=maximize)
    checks.leave_out_copies(runs, request, columns)
    checks.require_one_row_each(runs, request, columns)
    checks.require_alike(runs, request, columns)

    runs.table = runs.table.reset_index(drop=True)
    found = data_sets(runs.table, columns, maximize=maximize, paired=request.paired)
    baseline = _baseline(request.baseline, found)
    lacks = {data_set.name: _lack(data_set, columns, baseline) for data_set in found}
    if all(lacks.values()):
        cause = next(iter(lacks.values()), "no run is left")
        raise InputError("\n".join([f"no verdict can be given: {cause}.", *runs.sentences]))
    runs.left_out += [f"{name}, where {lack}" for name, lack in lacks.items() if lack]
    found = [data_set for data_set in found if not lacks[data_set.name]]
    _require_a_common_data_set(found)
    return Prepared(runs, columns, found, maximize, baseline)


def _asking(steps: Callable[[Request, Runs], T], request: Request) -> T:
    """Take the steps. A question keeps only the offers that lead to an answer, or on to another question."""
    read = functools.cache(lambda encoding: read_sources(replace(request, encoding=encoding)))

    def attempt(request: Request) -> T:
        runs = read(request.encoding).copy()
        if request.pattern is not None:
            add_name_parts(runs, request.pattern)
        return steps(request, runs)

    def settles(offer: Offer, topic: str) -> bool:
        try:
            attempt(request.accepting(offer))
        except InputError as error:
            refusals.append(error)
            return isinstance(error, Question) and error.topic != topic and bool(error.offers)
        return True

    refusals: list[InputError] = []
    try:
        return attempt(request)
    except Question as question:
        if offers := [offer for offer in question.offers if settles(offer, question.topic)]:
            raise Question(question.topic, question.problem, offers) from None
        besides = [getattr(error, "problem", str(error)) for error in refusals[:1] if question.topic != "candidate"]
        raise InputError("\nBesides, ".join([question.problem, *besides])) from None


def _baseline(given: str | None, found: Sequence[DataSet]) -> str | None:
    names = {label_key(name): name for data_set in found for name in data_set.entries}
    if given is None or not names:
        return given
    if (name := spelling_of(given, names)) is None:
        raise InputError(f"baseline={given} is no candidate. {suggest(given, names.values())}")
    return name


def _lack(data_set: DataSet, columns: Columns, baseline: str | None) -> str | None:
    """Why the data set can have no verdict. Across data sets, one run on each still gives ranks."""
    samples = [entry.sample for entry in data_set.entries.values()]
    if len(samples) < 2:
        return f"{samples[0].name} is the only candidate, and it takes two or more candidates"
    if baseline not in (None, *data_set.entries):
        return "the baseline has no runs"
    if not any(len(sample.completed) for sample in samples):
        return "every run diverged"
    if not columns.across and not any(len(sample.gains) > 1 and len(sample.completed) for sample in samples):
        return "each candidate has one run, so a difference cannot be told from luck. Run each on two more seeds"
    return None


def _require_a_common_data_set(found: Sequence[DataSet]) -> None:
    names = {name for data_set in found for name in data_set.entries}
    if not any(len(data_set.entries) == len(names) for data_set in found):
        lacking = sorted(names - found[0].entries.keys())
        raise InputError(
            f"no data set has runs of every candidate, so they cannot be ranked: {found[0].name} lacks "
            f"{', '.join(lacking[:5])}. Select candidates that share data sets, with where"
        )
