"""Which way a score is better, what a curve scores, and whether a run finished."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from runner.settings import Count

Summary = Literal["last", "best"] | Count  # a number N: the mean of the last N
FINISHED_SHARE = 0.9  # of its steps, which a run must have taken. It may drop each epoch's last batch, for instance
FINISHED_STATES = ("finished", "complete", "completed", "done", "success", "succeeded", "terminated", "ok")

_LOWER_WORDS = "loss|err|error|r?mse|mae|mape|nll|perplexity|ppl|wer|cer|fid|bp[bcd]|brier|logloss|crossentropy|regret"
_HIGHER_WORDS = (
    "acc|accuracy|f1|auc|auroc|auprc|m?ap|precision|recall|r2|bleu|sacrebleu|rouge.*|meteor|m?iou|dice|psnr|ssim|ndcg|"
    "mrr|mcc|matthews|kappa|pearsonr?|spearmanr?|reward|return|em|match|top[15]"
)
_TURNING = re.compile(  # as in neg_mse, time_to_accuracy, loss_reduction and 1-accuracy
    r"^1 |\b(neg|negative|minus|inverse|to|until|drop|gap|gain|diff|delta|change|std|variance|rank|"
    r"reduction|decrease|increase|improvement|degradation)\b"
)


def is_higher_better(name: str, said: bool | None = None) -> bool | None:
    """What the user has `said`, or else what the name says. None if neither does, and then the user must be asked.

    >>> [is_higher_better(name) for name in ("macro_F1", "mAP@50", "diceLoss", "neg_mse", "acc_drop", "score")]
    [True, True, False, None, None, None]
    """
    if said is not None:
        return said
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).lower())
    if _TURNING.search(" ".join(words)):
        return None
    for pattern, is_higher in (_LOWER_WORDS, False), (_HIGHER_WORDS, True):
        if any(re.fullmatch(rf"({pattern})\d*", word) for word in words):
            return is_higher
    return None


def summarise(values: Sequence[float], summary: Summary = "last", *, maximize: bool = False) -> float:
    """The score of a curve. One that does not end in a finite value has diverged, whatever came before.

    >>> [summarise([4, 1, 2, 3], summary) for summary in ("last", "best", 2)]
    [3.0, 1.0, 2.5]
    """
    if summary == "last" or not math.isfinite(values[-1]):
        return float(values[-1])
    if summary == "best":
        return float((max if maximize else min)(filter(math.isfinite, values)))
    last = values[-summary:]
    return float(sum(last) / len(last))


def has_finished(step: float | None = None, steps: float | None = None, state: str | None = None) -> bool:
    """Whether a run counts, that got to `step` of `steps` and whose tool left it in `state`. None: it is not known.

    A step may count from 0, so step 89 is the ninetieth.

    >>> has_finished(89, 100), has_finished(88, 100), has_finished(state="COMPLETE"), has_finished(state="PRUNED")
    (True, False, True, False)
    """
    if state is not None and state.strip().lower() not in FINISHED_STATES:
        return False
    return step is None or steps is None or step + 1 >= FINISHED_SHARE * steps
