"""The parts of sentences."""

from collections.abc import Iterable

MOST_NAMES = 8  # in one sentence


def listed(items: Iterable[object], joint: str = "and") -> str:
    """
    >>> listed("abc"), listed(range(20))
    ('a, b and c', '0, 1, 2, 3, 4, 5, 6 and 13 others')
    """
    names = [str(item) for item in items]
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1:,} others"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {joint} {names[-1]}"


def naming(names: Iterable[object], sentence: str, joint: str = "and") -> str:
    """The sentence with the names in the place of its last `{}`, or nothing if there are none.

    >>> naming("ab", "It beats {}."), naming([], "It beats {}.")
    ('It beats a and b.', '')
    """
    before, _, after = sentence.rpartition("{}")
    return f"{before}{text}{after}" if (text := listed(names, joint)) else ""


def paragraph(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def paragraphs(*texts: str) -> list[str]:
    return list(filter(None, texts))


def in_words(score: str) -> str:
    """
    >>> in_words("val/log_likelihood"), in_words("my_score")
    ('validation log likelihood', 'my_score')
    """
    split, _, name = score.partition("/")
    splits = {"test": "test", "val": "validation", "train": "training"}
    return f"{splits[split]} {name.replace('_', ' ')}" if name and split in splits else score


def direction(maximize: bool) -> str:
    return f"{'higher' if maximize else 'lower'} is better"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def trainings(count: float) -> str:
    """
    >>> trainings(24.444), trainings(8.0)
    ('24.4', '8')
    """
    return f"{count:,.1f}".removesuffix(".0")


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(44), duration(200), duration(9000)
    ('about 1 s', 'about 44 s', 'about 3 min', 'about 2.5 h')
    """
    if seconds < 90:
        return f"about {max(seconds, 1):.0f} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:,.1f} h"
