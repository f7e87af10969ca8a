"""The formulas of the Gaussian process, against SciPy's, scikit-learn's and draws."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from runner.methods.gaussian import Observed, given, knowledge_gradient, matern
from runner.methods.history import RATE, Order, Range, Setting, Training
from runner.methods.losses import LossModel, Runs
from runner.methods.space import Space

random = np.random.default_rng(0)
POINTS, VALUES = random.normal(size=(9, 2)), random.normal(size=6)
PRIOR = matern(cdist(POINTS, POINTS, "sqeuclidean"))


def test_the_posterior_is_scikit_learns():
    peer = GaussianProcessRegressor(Matern(nu=2.5), alpha=0, optimizer=None).fit(POINTS[:6], VALUES)
    means, covariance = peer.predict(POINTS[6:], return_cov=True)
    observed = Observed(PRIOR[:6, :6])
    white = observed.whiten(PRIOR[:6, 6:])
    assert white.T @ observed.whiten(VALUES) == pytest.approx(means)
    assert PRIOR[6:, 6:] - white.T @ white == pytest.approx(covariance)

    one_by_one = PRIOR
    for place in range(6):
        one_by_one = given(one_by_one, place)
    assert one_by_one[6:, 6:] == pytest.approx(covariance)


def test_the_density_is_scipys():
    expected = multivariate_normal(cov=PRIOR[:6, :6]).logpdf(VALUES)
    assert Observed(PRIOR[:6, :6]).log_density(VALUES[:, None]) == pytest.approx([expected])


def test_the_knowledge_gradient_is_the_mean_gain_from_changing_the_leader():
    gap, covariance = 0.3, np.array([[1, -0.8], [-0.8, 2]])  # of the true gap, and of an observation
    gaps, seen = np.random.default_rng(1).multivariate_normal([gap, 0], covariance, 400_000).T
    changes = gap - 0.8 / 2 * seen < 0
    (worth,) = knowledge_gradient(np.array([gap]), covariance[:1, 1:], covariance[1, 1:])
    assert worth == pytest.approx(np.mean(-gaps * changes), rel=0.02)


def test_the_deviation_of_a_gap_follows_from_the_models_covariance():
    space = Space([Setting(name, {RATE: Range(1, 64, 8)}, {"optimizer": name}, short=0.1) for name in "ab"])
    orders = [Order("tuning", place % 2, {RATE: 2**place}, 0, share) for place in range(6) for share in (0.1, 1)]
    model = LossModel(space, [Training(order, "completed", 1 + place % 5) for place, order in enumerate(orders)])
    points, leaders = space.points(orders[::2]), np.array([0, 3, 0, 3, 0, 3])
    covariance = model.covariance(Runs.of(points))
    variances = covariance.diagonal() + covariance.diagonal()[leaders] - 2 * covariance[np.arange(6), leaders]
    assert model.gap_deviations(points, leaders) ** 2 == pytest.approx(variances, abs=1e-9)
