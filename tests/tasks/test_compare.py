"""Comparisons, through the real command."""

import collections
import json
import shlex

import pytest

from runner.records.folder import Folder
from tests.commands import assert_mirrored, trial_folders

QUICK = "task=compare", "train.steps=120", "task.tuning_seeds=1", "task.rates=3"


def test_a_comparison_tunes_evenly_retests_on_fresh_seeds_and_judges(project):
    candidates = "task.candidates={wide:{},twin:{model.activation:relu},narrow:{model.hidden:[2]}}"
    output = project.run(*QUICK, "task.seeds=4", "optimizer.lr=0.01", candidates)
    root = project.latest
    verdict = json.loads((root / "verdict.json").read_text())
    pairs = {frozenset([pair["ahead"], pair["behind"]]): pair for pair in verdict["pairs"]}
    assert pairs[frozenset(["wide", "twin"])]["verdict"] == "equivalent"
    assert [pairs[frozenset(["wide", "narrow"])][key] for key in ("ahead", "verdict")] == ["wide", "better"]
    assert "It is better than narrow." in output
    assert "on this data split, and no more" in output

    budgets = {len(candidate["tuning"]) for candidate in verdict["candidates"]}
    assert len(budgets) == 1
    assert budgets.pop() > 3, "the first grid was too low, and so was widened"
    for candidate in verdict["candidates"]:
        assert candidate["lr"] == min(candidate["tuning"], key=lambda point: point[1])[0]

    seeds = collections.defaultdict(set)
    for run in assert_mirrored(project, root):
        seeds[run.data.tags["phase"]].add(int(run.data.params["seed"]))
        assert any(key.startswith("test/") for key in run.data.metrics) == (run.data.tags["phase"] == "final")
    assert seeds == {"tuning": {0}, "final": {1, 2, 3, 4}}
    (winner,) = project.runs("tags.report = 'true'")
    assert {"report.html", "verdict.json"} <= project.artifacts(winner)

    project.run(*shlex.split(verdict["command"])[3:])
    assert Folder(project.latest).outcome().scores["test/loss"] == verdict["candidates"][0]["scores"][0]


def test_a_diverged_seed_scores_as_the_untrained_model_and_a_stuck_search_says_so(project):
    candidates = "task.candidates={wild:{optimizer.lr:1e9},timid:{optimizer.lr:1e-7}}"
    output = project.run(*QUICK, "task.seeds=2", "task.rate_factor=1.5", candidates)
    timid, wild = json.loads((project.latest / "verdict.json").read_text())["candidates"]
    assert (wild["diverged"], timid["diverged"], timid["lr_at_edge"]) == (2, 0, True)
    assert wild["scores"] == pytest.approx(timid["scores"], rel=0.01), "the timid one has hardly moved"
    assert "still lies at the edge of the widened search for timid, wild" in output
    assert wild["lr"] == pytest.approx(1e9 / 1.5**7, rel=1e-3), "where everything diverges, the search goes down"
    assert len(trial_folders(project.latest)) == 2 * (3 + 6 + 2)
