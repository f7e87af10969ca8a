"""The function of the stored comparisons: a linear classifier, in NumPy."""

import numpy as np


def fit(trial):
    data, random = trial.data, np.random.default_rng(trial.seed)
    weights = 0.01 * random.standard_normal((data.train.x.shape[1], len(data.classes)))

    def log_chances(x):
        logits = x @ weights
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    for rate in trial.schedule.values:
        rows = random.integers(len(data.train), size=32)
        errors = np.exp(log_chances(data.train.x[rows]))
        errors[np.arange(32), data.train.y[rows]] -= 1
        weights -= rate * data.train.x[rows].T @ errors / 32
    (trial.folder / "notes.txt").write_text("The function wrote this.\n")
    parts = {"val/loss": data.val, "test/loss": data.test}
    return {name: -log_chances(part.x)[np.arange(len(part)), part.y] for name, part in parts.items()}
