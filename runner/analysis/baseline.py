"""The leader against the trivial model. To be the best of those compared is worth little if that is as good."""

from collections.abc import Mapping, Sequence

import numpy as np

from runner.analysis.digits import digits
from runner.training.run import Run
from runner.words import in_words, listed

_NAMES = {"test/accuracy": "the commonest class", "test/rmse": "the mean"}


class Baseline:
    """Its sentences, of which there are none where the trivial model was not scored."""

    def __init__(self, runs: Sequence[Run], scores: Mapping[str, float], trivial: Mapping[str, float]) -> None:
        telling = [runs[0].trial.metrics[0], *runs[0].trial.offered[:2]] if trivial else []  # the first ranks
        metrics = [each for each in dict.fromkeys(telling) if each.test in scores and each.test in trivial]
        no_better = [each.test for each in metrics if each.sign * (scores[each.test] - trivial[each.test]) >= 0]
        kind = next((words for key, words in _NAMES.items() if key in trivial), "independent inputs")
        name = f"the trivial baseline ({kind})"
        own = listed(f"a {in_words(each.test)} of {digits(trivial[each.test], 3)}" for each in metrics)
        self.scale = [f"For scale, {name} has {own}."] if metrics else []
        self.doubt = f" But it does no better than {name}." if metrics and metrics[0].test in no_better else ""
        problem = f"the model does not beat {name} in {' or '.join(no_better)}"
        self.warnings = [f"{problem}. {_remedy(runs[0])}"] if no_better else []


def _remedy(run: Run) -> str:
    """It has either learnt noise, or not learnt at all."""
    metric = run.trial.metrics[0]
    steps, values = run.folder.points.curve(metric.val)
    is_ours = run.folder.weights_path.exists()  # train.keep cannot reach the weights of a user's own code
    if is_ours and len(steps) and run.trial.config["train"].get("keep") != "best":
        best = np.argmin(metric.sign * values)
        if best < len(steps) / 2 - 1:
            return f"Its {metric.val} was best at step {steps[best]:,}, and then grew worse: add train.keep=best"
    return "Try another rate or more steps. If neither helps, the data may hold too little to learn from"
