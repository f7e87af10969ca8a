"""Keeps what a person wrote in MLflow.

Beside each tag that we may write again, we keep a digest of what we last wrote. If the two no longer agree, somebody
has changed the tag, and from then on it is theirs. A run's name and its description are tags too.
An experiment's tags, which many commands may write at once, each carry their own digest as a seal.
"""

import json
import re
import zlib
from collections.abc import Mapping

from runner.tracking.labels import DESCRIPTION, NAME

DIGESTS = "mlflow.runner.digests"  # the UI hides tags that begin with `mlflow.`
SEAL = "runner-seal-00000000"
_ANY_SEAL = re.compile("runner-seal-[0-9a-f]{8}")

# Formats 1 and 2 kept no digests. This is all that they wrote in the tags that can change.
_RELEASED_TEXTS = {
    NAME: r"(Sweep|Comparison|Range test) of \d{4}-\d\d-\d\d \d\d:\d\d:\d\d",
    DESCRIPTION: r"Its trials are training\.|It was interrupted\.|Its folder was deleted\."
    r"|Tuning: the mean of \d+ replicate\(s\), of which \d+ diverged\."
    r"|(\*\*Interrupted\*\* at step [\d,]+\. `python -m runner resume` finishes it\.|It failed: .*)"
    r"(\n\n\[The report of its study\]\(\S+\))?",
    "outcome": "completed|diverged|failed|interrupted",
    "ending": r"(completed|diverged|interrupted) at step \d+|failed: .*|its folder was deleted",
    "folder": "/.*",
    "replicates": r"\d+",
    "diverged": r"\d+",
}


def digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def sealed(text: str) -> str:
    """`text`, with its digest in the place of `SEAL`.

    >>> text = sealed(f"Ours. {SEAL}")
    >>> is_sealed(text), is_sealed(text.replace("Ours", "Ann's")), is_sealed("Ann's")
    (True, False, False)
    """
    return text.replace(SEAL, f"runner-seal-{digest(text)}")


def is_sealed(text: str) -> bool:
    blank, seals = _ANY_SEAL.subn(SEAL, text)
    return seals > 0 and sealed(blank) == text


def writable(current: Mapping[str, str], wanted: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """Those of the tags `wanted` that would replace nothing of a person's, with their digests.

    `earlier` has any texts that an older release is known to have written.

    >>> first = writable({}, {"leader": "linear", "outcome": "failed"}, {})
    >>> sorted(writable(first | {"leader": "ask Ann"}, {"leader": "cosine", "outcome": "completed"}, {}))
    ['mlflow.runner.digests', 'outcome']
    """
    digests = _digests(current, earlier)
    kept = {key: text for key, text in wanted.items() if not _is_edited(current, key, digests)}
    if not kept:
        return {}
    digests |= {key: digest(text) for key, text in kept.items()}
    return kept | {DIGESTS: json.dumps(digests, sort_keys=True)}


def is_edited(current: Mapping[str, str], key: str) -> bool:
    return _is_edited(current, key, _digests(current, {}))


def _is_edited(current: Mapping[str, str], key: str, digests: Mapping[str, str]) -> bool:
    """To delete one of our tags is an edit too."""
    if key not in current:
        return key in digests
    return digest(current[key]) != digests.get(key)


def _digests(current: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    if DIGESTS in current:
        return dict(json.loads(current[DIGESTS]))
    return {key: digest(text) for key, text in current.items() if text == earlier.get(key) or _is_released(key, text)}


def _is_released(key: str, text: str) -> bool:
    return key in _RELEASED_TEXTS and re.fullmatch(_RELEASED_TEXTS[key], text) is not None
