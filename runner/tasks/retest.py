"""The comparison of format 1, kept so that its folders finish and report: tune once, then retest on fresh seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.analysis.candidate import Candidate, Tried
from runner.analysis.comparison import Comparison
from runner.analysis.comparison_result import ComparisonResult
from runner.backends import NumPyBackend
from runner.records.files import read_json
from runner.schedules import Constant
from runner.settings import as_plain
from runner.statistics.verdict import Verdict
from runner.study.study import Study, Unfinished
from runner.tasks import planning
from runner.tasks.compare import Compare
from runner.tasks.tuning import Arm
from runner.training.cohort import Cohort
from runner.training.run import Run

WIDENINGS, WIDEN_BY = 3, 2


@dataclass(frozen=True, kw_only=True)
class Retest(Compare):
    def run(self, study: Study) -> ComparisonResult:
        (arms,) = planning.arms(study.plan.trials)
        tried: list[dict[int, Tried]] = [{} for _ in arms]
        wanted: list[Sequence[int]] = [range(-(self.rates // 2), self.rates - self.rates // 2)] * len(arms)
        for _ in range(WIDENINGS + 1):
            self._tune(study, arms, wanted, tried)
            bests = [_best(own, arm) for own, arm in zip(tried, arms, strict=True)]
            if not any(best in (min(own), max(own)) for best, own in zip(bests, tried, strict=True)):
                break
            wanted = [
                sorted(arm.ladders[0].trials.keys() - own.keys(), key=lambda rung: abs(rung - best))[:WIDEN_BY]
                for arm, own, best in zip(arms, tried, bests, strict=True)
            ]

        fresh = range(self.tuning_seeds, self.tuning_seeds + (self.seeds or 0))
        chosen = [own[best] for own, best in zip(tried, bests, strict=True)]
        finals = [each.trial.seeded(each.trial.seed + offset, phase="final") for each in chosen for offset in fresh]
        runs, candidates, metric = iter(study.require(finals, "Retesting")), [], arms[0].metric
        for arm, best, own in zip(arms, chosen, tried, strict=True):
            seeds = [next(runs) for _ in fresh]
            stand_ins = {}
            for place, run in enumerate(seeds):
                if not run.completed and run.trial.trusted:
                    stand_ins[place] = _score(run, metric.test)
                elif not run.completed:
                    stand_ins[place] = _stored(study, arm.name)["scores"][place]
            candidates.append(Candidate(arm.name, best, [own[k] for k in sorted(own)], seeds, metric, stand_ins))
        verdict = Verdict([candidate.sample for candidate in candidates], self.margin)
        return ComparisonResult(study, [Comparison({}, candidates, verdict)])

    def standings(self, study: Study) -> None:
        return None

    def _tune(self, study: Study, arms: list[Arm], wanted: list[Sequence[int]], tried: list[dict[int, Tried]]) -> None:
        points = [(e.ladders[0].trials[k], k, own) for e, ks, own in zip(arms, wanted, tried, strict=True) for k in ks]
        offsets = range(self.tuning_seeds)
        trials = [
            t.but(tuning=True).seeded(t.seed + offset, phase="tuning") for t, _, _ in points for offset in offsets
        ]
        runs = iter(study.require(trials, "Tuning"))
        for trial, rung, own in points:
            seeds = [next(runs) for _ in offsets]
            if trial.trusted or all(run.completed for run in seeds):
                score = float(np.mean([_score(run, arms[0].metric.val) for run in seeds]))
            else:
                by_rate = dict(_stored(study, trial.tags["candidate"])["tuning"])
                score = by_rate[float(trial.settings["optimizer.lr"])]
            own[rung] = Tried(trial, score, len(seeds), sum(not run.completed for run in seeds))


def _best(tried: dict[int, Tried], arm: Arm) -> int:
    best = min(tried, key=lambda rung: (arm.metric.sign * tried[rung].score, abs(rung)))
    return min(tried) if tried[best].diverged == tried[best].replicates else best


def _stored(study: Study, name: str) -> dict[str, Any]:
    """A candidate's entry in the verdict. A reader may not build the untrained model, and finds its scores here."""
    verdict = read_json(study.root / "verdict.json")
    if verdict is None:
        raise Unfinished(f"{study.root} has no verdict yet. To finish: {study.resume_command}")
    return next(dict(candidate) for candidate in verdict["candidates"] if candidate["name"] == name)


def _score(run: Run, name: str) -> float:
    """One that diverged scores as its untrained model."""
    if run.completed:
        return run.outcome.scores[name]
    plain = as_plain({"schedule": Constant(max_lr=1), "backend": NumPyBackend()})
    with (trial := run.trial.but(config=run.trial.config | plain)).backend.active():
        cohort = Cohort([trial])
        return float((cohort.evaluate() | cohort.final_scores())[name][0])
