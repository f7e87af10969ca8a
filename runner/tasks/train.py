"""Trains one run or a sweep, and sums it up."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis import plots, sweep_report
from runner.analysis.ranking import rank
from runner.analysis.report import Section, write_report
from runner.models import RBM, TrainedRBM
from runner.models.likelihood import TRUSTED_SHARE
from runner.records.weights import load_weights
from runner.tasks.base import Task
from runner.tasks.study import Study
from runner.training.executors import Local
from runner.training.run import Ended

TERMINAL_ROWS = 20
LONG_SECONDS = 10


@dataclass(frozen=True, kw_only=True)
class Train(Task):
    def run(self, study: Study) -> None:
        runs, began = study.prepare(study.plan.jobs, 0 if study.plan.is_sweep else None), time.monotonic()
        trials = study.train(runs)
        if study.plan.is_sweep:
            sum_up_sweep(study, trials)
        else:
            _sum_up_run(study, trials[0], time.monotonic() - began)


def _sum_up_run(study: Study, ended: Ended, seconds: float) -> None:
    run, result = ended.run, ended.result
    if ended.completed:
        print(f"Completed {result.step + 1:,} steps in {seconds:.1f} s")
        for name, score in sorted(result.scores.items(), key=lambda item: item[0].split("/")[0], reverse=True):
            kind = {"log_likelihood": " (exact)", "log_likelihood_ais": " (estimated)"}.get(name.split("/")[1], "")
            print(f"  {name:<24}{score:10.4f}{kind}")
        warn_of_poor_estimates([ended])
        if seconds > LONG_SECONDS and run.trial.backend.threads == 1 and Local().slots(run.trial.backend) > 1:
            print("A long run may be faster with more backend.threads, which change its last bits.")
    elif result.outcome == "diverged":
        print(f"Diverged at step {result.step}: try a lower optimizer.lr, or some schedule.warmup_steps")
    else:
        print(f"{result.error}The run failed at step {result.step}", file=sys.stderr)
    files = _rbm_pictures(study, ended)
    if len(run.folder.points):
        figure = plots.run_figure(run.folder.points, run.job.name, run.trial.running_metric)
        (study.root / "curves.png").write_bytes(plots.png(figure))
        files.append("curves.png")
    study.attach(run, files)
    print(f"Run folder: {study.path()}")


def sum_up_sweep(study: Study, trials: Sequence[Ended]) -> None:
    rankings, sections = rank(trials), []
    for ranking in rankings:
        print(f"\n{sweep_report.heading(ranking)}\n{sweep_report.ranking_table(ranking).text(TERMINAL_ROWS)}")
        leader = ranking.rows[0].completed
        sections += sweep_report.ranking_sections(
            ranking, study.command(leader[0].run.job.overrides) if leader else None
        )
    if (lost := sweep_report.casualties(trials)).rows:
        print(f"\nTrials that did not complete\n{lost.text()}")
        sections.append(Section("Trials that did not complete", table=lost))
    warn_of_poor_estimates(trials)
    sweep_report.results_table(rankings).write_csv(study.root / "results.csv")
    write_report(study.root / "report.html", f"Sweep of {len(trials):,} trials", sections)
    best = (rankings[0].rows[0].completed or rankings[0].rows[0].seeds)[0]
    if best.run.folder.about():
        study.attach(best.run, ["report.html", "results.csv", *_rbm_pictures(study, best)])
    print(f"\nReport: {study.path('report.html')}")


def warn_of_poor_estimates(trials: Sequence[Ended]) -> None:
    estimated = [ended for ended in trials if "ais/shortfall" in ended.result.scores]
    doubts = [doubt for ended in estimated if (doubt := _doubt(ended))]
    if doubts:
        print(
            f"Warning: {len(doubts)} of {len(estimated)} AIS estimates cannot be trusted, and are probably too high. "
            f"In one, {doubts[0]}. Raise model.ais_temperatures",
            file=sys.stderr,
        )


def _doubt(ended: Ended) -> str | None:
    scores, chains = ended.result.scores, ended.run.job.config["model"].get("ais_chains", RBM.ais_chains)
    if scores["ais/shortfall"] > 3 * scores["ais/standard_error"]:
        return f"the chains missed modes worth at least {scores['ais/shortfall']:.2g} nats"
    if scores["ais/effective_samples"] < TRUSTED_SHARE * chains:
        return f"the effective sample size is {scores['ais/effective_samples']:.0f} of {chains} chains"
    return None


def _rbm_pictures(study: Study, ended: Ended) -> list[str]:
    model = load_weights(ended.run.folder.weights) if ended.completed else None
    figures = plots.rbm_figures(model) if isinstance(model, TrainedRBM) else {}
    for name, figure in figures.items():
        (study.root / f"{name}.png").write_bytes(plots.png(figure))
    return [f"{name}.png" for name in figures]
