"""Each score is scikit-learn's, and its rows' spread is the score's own over fresh samples."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from runner.models import MLP, RBM, scoring
from tests.support import Blobs


def classes(random, count, rows=300):
    labels = random.choice(count, rows, p=np.arange(1, count + 1) / sum(range(count + 1)))
    return (random.standard_normal((rows, count)) + np.eye(count)[labels]).round(1), labels


def numbers(random, rows=300):
    targets = random.standard_normal(rows)
    return 0.7 * targets + 0.5 * random.standard_normal(rows), targets


@pytest.mark.parametrize("count", [2, 4])
def test_scores_of_classes(count):
    logits, labels = classes(np.random.default_rng(0), count)
    logits[1::2] = logits[::2]  # ties
    chances, guesses = softmax(logits, axis=1), logits.argmax(axis=1)
    assert {
        name: rows.mean() for name, rows in scoring.of_classes(logits[None], labels[None]).items()
    } == pytest.approx(
        {
            "loss": metrics.log_loss(labels, chances),
            "accuracy": metrics.accuracy_score(labels, guesses),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, guesses),
            "auc": metrics.roc_auc_score(labels, chances[:, 1] if count == 2 else chances, multi_class="ovr"),
        },
        rel=1e-3,
    )


def test_scores_of_numbers():
    outputs, targets = numbers(np.random.default_rng(0))
    assert {
        name: rows.mean() for name, rows in scoring.of_numbers(outputs[None], targets[None], 3).items()
    } == pytest.approx(
        {
            "loss": metrics.mean_squared_error(targets, outputs),
            "rmse": metrics.root_mean_squared_error(3 * targets, 3 * outputs),
            "mae": metrics.mean_absolute_error(3 * targets, 3 * outputs),
            "r2": metrics.r2_score(targets, outputs),
        }
    )


@pytest.mark.parametrize("count", [2, 9])
def test_each_trial_is_scored_on_its_own_labels_as_if_alone(count):
    random = np.random.default_rng(0)
    logits, labels = (np.stack(each) for each in zip(*(classes(random, count, 60) for _ in range(4)), strict=True))
    labels[1] = 1  # one class alone
    labels[2][labels[2] == 1] = 0  # a class without a row
    logits[3] = 0  # nothing but ties
    together = scoring.of_classes(logits, labels)
    for k in range(4):
        for name, alone in scoring.of_classes(logits[k : k + 1], labels[k : k + 1]).items():
            np.testing.assert_array_equal(together[name][k], alone[0], name)
    assert together["auc"][[1, 3]].mean(axis=1) == pytest.approx([0.5, 0.5])
    if count > 2:
        chances = softmax(logits[2], axis=1)
        areas = [metrics.roc_auc_score(labels[2] == label, chances[:, label]) for label in np.unique(labels[2])]
        assert together["auc"][2].mean() == pytest.approx(np.mean(areas))


def test_the_rows_of_one_sample_tell_how_a_score_varies_between_samples():
    random, samples = np.random.default_rng(1), []
    for _ in range(600):
        (logits, labels), (outputs, targets) = classes(random, 2), numbers(random)
        samples.append(
            scoring.of_numbers(outputs[None], targets[None], 1) | scoring.of_classes(logits[None], labels[None])
        )
    for name in samples[0]:
        rows = np.concatenate([sample[name] for sample in samples])
        assert np.sqrt(rows.var(axis=1).mean() / 300) == pytest.approx(rows.mean(axis=1).std(), rel=0.1), name


def test_the_trivial_models():
    data = Blobs().load()
    labels, shares = data.test.y[:, 0], np.bincount(data.train.y[:, 0].astype(int)) / len(data.train.y)
    baseline = MLP().baseline(data, data.test)
    assert baseline["accuracy"] == np.mean(labels == shares.argmax())
    assert baseline["loss"] == pytest.approx(metrics.log_loss(labels, np.tile(shares, (len(labels), 1))))
    data = Blobs(classes=0).load()
    assert MLP().baseline(data, data.test)["loss"] == pytest.approx(np.mean(data.test.y**2))
    data = Blobs(binarize=True, standardize=False).load()
    chances = (data.train.x.sum(axis=0) + 1) / (len(data.train.x) + 2)
    want = np.log(np.where(data.test.x, chances, 1 - chances)).sum(axis=1).mean()
    assert RBM().baseline(data, data.test)["log_likelihood"] == pytest.approx(want, rel=1e-5)
