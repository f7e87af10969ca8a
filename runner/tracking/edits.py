"""Keeps what a person wrote in MLflow.

Beside each tag that we may write again, we keep a digest of what we last wrote. If the two no longer agree, somebody
has changed the tag, and from then on it is theirs. A run's name and its description are tags too.
An experiment's tags, which many commands may write at once, each carry their own digest as a seal.
"""

import json
import re
import zlib
from collections.abc import Mapping

DIGESTS = "mlflow.runner.digests"  # the UI hides tags that begin with `mlflow.`
SEAL = "runner-seal-00000000"
_ANY_SEAL = re.compile("runner-seal-[0-9a-f]{8}")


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


def writable(current: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """Those of the tags `wanted` that would replace nothing of a person's, with their digests.

    >>> first = writable({}, {"leader": "linear", "outcome": "failed"})
    >>> sorted(writable(first | {"leader": "ask Ann"}, {"leader": "cosine", "outcome": "completed"}))
    ['mlflow.runner.digests', 'outcome']
    """
    kept = {key: text for key, text in wanted.items() if not is_edited(current, key)}
    if not kept:
        return {}
    digests = _digests(current) | {key: digest(text) for key, text in kept.items()}
    return kept | {DIGESTS: json.dumps(digests, sort_keys=True)}


def is_edited(current: Mapping[str, str], key: str) -> bool:
    """To delete one of our tags is an edit too."""
    return _digests(current).get(key) != (digest(current[key]) if key in current else None)


def _digests(current: Mapping[str, str]) -> dict[str, str]:
    return dict(json.loads(current.get(DIGESTS, "{}")))
