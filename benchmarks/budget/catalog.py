"""What each stored grid holds. The fresh ones played no part in choosing the method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

STORED = Path(__file__).with_name("stored")
EIGHT = [
    f"{schedule}+{optimizer}" for optimizer in ("sgd", "adamw") for schedule in ("constant", "linear", "cosine", "wsd")
]
MOMENTUM, DECAY, BETA2 = "optimizer.momentum", "optimizer.weight_decay", "optimizer.beta2"
WARMUP, BATCH = "schedule.warmup_fraction", "train.batch_size"


@dataclass(frozen=True)
class Grid:
    data: str
    hidden: Sequence[int] = (32,)
    candidates: Sequence[str] = tuple(EIGHT)
    rates: int = 9  # evenly in ratios, from a sixteenth of the optimizer's usual one to 16 times it
    settings: Mapping[str, Sequence[float]] = field(default_factory=dict)  # the values of each further axis
    steps: Sequence[int] = (80, 240, 720)
    replicates: int = 24


def _of_candidates(data: str, hidden: Sequence[int]) -> Grid:
    return Grid(data, hidden, rates=17, steps=(60, 180, 540), replicates=18)


def _of_ranges(data: str, hidden: Sequence[int], candidate: str, *keys: str, replicates: int = 9) -> Grid:
    values = {
        MOMENTUM: (0, 0.6, 0.84, 0.936, 0.9744),
        BETA2: (0.8, 0.96, 0.992, 0.9984),
        DECAY: (1e-5, 1e-4, 1e-3, 1e-2) if "sgd" in candidate else (1e-3, 1e-2, 0.1, 1),
        WARMUP: (0, 0.2, 0.4),
        BATCH: (8, 16, 32, 64),
    }
    settings = {key: values[key] for key in keys}
    return Grid(data, hidden, [candidate], settings=settings, steps=(40, 120, 360), replicates=replicates)


GRIDS = {
    **{f"candidates/{name}": Grid(name) for name in ("digits", "friedman", "teacher", "clusters", "waveform", "rings")},
    "ranges/digits": _of_ranges("digits", [16], "cosine+adamw", MOMENTUM, DECAY),
    "ranges/rings": _of_ranges("rings", [32], "linear+sgd", MOMENTUM, DECAY),
    "ranges/friedman": _of_ranges("friedman", [32], "cosine+sgd", MOMENTUM, DECAY, WARMUP),
    "ranges/teacher": _of_ranges("teacher", [16], "linear+adamw", MOMENTUM, DECAY, BATCH),
    "candidates/spirals": _of_candidates("spirals", [16, 16]),
    "candidates/impedance": _of_candidates("impedance", [32]),
    "candidates/parity": _of_candidates("parity", [48]),
    "candidates/ringnorm": _of_candidates("ringnorm", [32]),
    "candidates/prototypes": _of_candidates("prototypes", [24]),
    "candidates/arm": _of_candidates("arm", [16, 16]),
    "ranges/arm": _of_ranges("arm", [16, 16], "cosine+sgd", MOMENTUM, DECAY),
    "ranges/ringnorm": _of_ranges("ringnorm", [32], "linear+adamw", DECAY, BATCH),
    "ranges/prototypes": _of_ranges("prototypes", [24], "wsd+sgd", MOMENTUM, DECAY),
    "ranges/spirals": _of_ranges("spirals", [16, 16], "wsd+adamw", MOMENTUM, DECAY, BETA2),
    "ranges/parity": _of_ranges("parity", [48], "linear+sgd", MOMENTUM, DECAY, WARMUP),
    "ranges/impedance": _of_ranges("impedance", [32], "cosine+adamw", MOMENTUM, DECAY, WARMUP),
    "fresh_candidates/checkerboard": _of_candidates("checkerboard", [16, 16]),
    "fresh_candidates/threenorm": _of_candidates("threenorm", [32]),
    "fresh_candidates/segments": _of_candidates("segments", [24]),
    "fresh_candidates/ishigami": _of_candidates("ishigami", [16, 16]),
    "fresh_candidates/multiplexer": _of_candidates("multiplexer", [32]),
    "fresh_candidates/resonance": _of_candidates("resonance", [32]),
    "fresh_ranges/checkerboard": _of_ranges("checkerboard", [16, 16], "cosine+sgd", MOMENTUM, DECAY, replicates=24),
    "fresh_ranges/threenorm": _of_ranges("threenorm", [32], "linear+adamw", DECAY, BATCH, replicates=24),
    "fresh_ranges/segments": _of_ranges("segments", [24], "wsd+sgd", MOMENTUM, DECAY, replicates=24),
    "fresh_ranges/ishigami": _of_ranges("ishigami", [16, 16], "wsd+adamw", MOMENTUM, BETA2, WARMUP, replicates=24),
    "fresh_ranges/multiplexer": _of_ranges("multiplexer", [32], "linear+sgd", MOMENTUM, DECAY, WARMUP, replicates=24),
    "fresh_ranges/resonance": _of_ranges("resonance", [32], "cosine+adamw", MOMENTUM, DECAY, WARMUP, replicates=24),
}
