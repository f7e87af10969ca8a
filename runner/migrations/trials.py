"""Plans and trials of earlier formats, as today's."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from runner.overrides import as_text, key_of

Begun: TypeAlias = Sequence[tuple[dict[str, Any], dict[str, float]]]

LAST_OF_FORMAT_3 = "b48c311"  # which can go on with all that it or an earlier release began
_SCORES = ("loss", "accuracy", "rmse", "pseudo_likelihood", "log_likelihood", "log_likelihood_ais")
NAMES = (  # one list served every points.bin
    *("lr", "train/loss", "momentum", "train/grad_norm"),
    *(f"{split}/{score}" for split in ("val", "test") for score in _SCORES),
    *("ais/standard_error", "ais/effective_samples", "ais/shortfall"),
)
_METRICS: list[dict[str, Any]] = [  # most telling first
    {"name": "loss"},
    {"name": "accuracy", "maximize": True},
    {"name": "rmse"},
    {"name": "log_likelihood", "maximize": True, "when": "end", "note": "exact"},
    {"name": "pseudo_likelihood", "maximize": True},
    {"name": "log_likelihood_ais", "maximize": True, "when": "end", "note": "estimated"},
]


def about(content: dict[str, Any]) -> dict[str, Any]:
    """That of a trial's run.json."""
    if "job" not in content:
        return content | {"trial": trial(content["trial"])}
    facts = {"fingerprint": content["provenance"]["data_fingerprint"]}
    return {"trial": _from_job(content["job"]) | {"facts": facts}, "provenance": content["provenance"]}


def trial(stored: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if key != "only"}


def plan(content: dict[str, Any], path: Path, begun: Callable[[], Begun], *, trusted: bool) -> dict[str, Any]:
    """That of the plan.json at `path`. `begun` reads the trials beside it, each with its scores."""
    if "jobs" in content:
        content = _from_jobs(content, begun(), guess_facts=not trusted) | {"began": path.stat().st_mtime}
    if "needs_release" in content:
        return content
    task = content["shared"]["task"]
    if task["_target_"] in ("runner.tasks.Compare", "runner.tasks.compare.Compare", "runner.tasks.retest.Retest"):
        task["_target_"], content["needs_release"] = "runner.tasks.Compare", LAST_OF_FORMAT_3
    content.pop("stages", None)
    return content | {"trials": list(map(trial, content["trials"]))}


def _from_job(job: dict[str, Any]) -> dict[str, Any]:
    """Format 1's trial gains the settings under which its data is read, split and batched as it was."""
    data = job["config"]["data"] | {"stratify": False}
    pinned = {"data": data | {"rules": 1} if "missing" in data else data}
    job = job | {"config": job["config"] | pinned | {"train": job["config"]["train"] | {"short_batch": "full"}}}
    return job | {"tuning": job["tags"].get("phase") in ("tuning", "range_test"), "facts": {}}


def _from_jobs(content: dict[str, Any], begun: Begun, *, guess_facts: bool) -> dict[str, Any]:
    """A plan had no facts about its trials. They come from the trials that have `begun`, each with its scores.

    Facts about a trial that has no scores rank nothing, so a reader may guess them and do without the data.
    """
    trials = list(map(_from_job, content.pop("jobs")))
    by_data = {repr(one["config"]["data"]): one["facts"] for one, _ in begun}
    by_setup = {_setup(one): _facts(scores) for one, scores in sorted(begun, key=lambda item: len(item[1])) if scores}
    for one in trials:
        known = by_data.get(repr(one["config"]["data"]), {}) | by_setup.get(_setup(one), {})
        one["facts"] = _guessed_facts(one) | known if guess_facts else known
    arguments = _arguments(content, trials)
    return content | {"trials": trials, "arguments": arguments}


def _setup(one: dict[str, Any]) -> str:
    return repr([one["config"][key] for key in ("model", "data")])


def _guessed_facts(one: dict[str, Any]) -> dict[str, Any]:
    usual = "val/pseudo_likelihood" if "gibbs_steps" in one["config"]["model"] else "val/loss"
    return {"fingerprint": ""} | _facts({usual, one["config"].get("metric") or usual})


def _facts(scores: Collection[str]) -> dict[str, Any]:
    offered = [metric for metric in _METRICS if f"val/{metric['name']}" in scores]
    return {
        "kind": "mlp" if "val/loss" in scores else "rbm",
        "offered": offered,
        "notes": [],
        "warnings": [],
        "code": "",
    }


def _arguments(content: dict[str, Any], trials: Sequence[dict[str, Any]]) -> list[str]:
    """The command was not stored. This one has the same trials, if they were a grid."""
    values: dict[str, dict[str, None]] = {}
    for one in trials:
        for key, equals, value in (text.partition("=") for text in one["overrides"]):
            values.setdefault(key + equals, {})[value] = None
    task = dict(content["shared"]["task"])
    name = {"Compare": "compare", "RangeTest": "range_test"}.get(task.pop("_target_").rpartition(".")[2])
    if name is None:
        return ["-m"] * content["is_sweep"] + [key + ",".join(each) for key, each in values.items()]
    shared = [text for text in trials[0]["overrides"] if all(text in one["overrides"] for one in trials)]
    own = [text for text in shared if key_of(text).partition(".")[0] not in ("task", "seed")]
    own += [f"seed={seed}" for seed in [trials[0]["config"]["seed"]] if seed]
    return [f"task={name}", *own, *(f"task.{key}={as_text(value)}" for key, value in task.items() if value)]
