import numpy as np
import pytest

from runner.data.splits import Splitter
from runner.settings import InputError

LABELS = np.repeat([0, 1, 2], [150, 50, 3])


def divide(labels=None, groups=None, times=None, given=0, **settings):
    return Splitter(**settings).divide(203, given, labels, groups, times)


@pytest.mark.parametrize("seed", range(5))
def test_stratified_splits_keep_the_shares_and_the_rare_class(seed):
    rows = divide(LABELS, stratify=True, split_seed=seed)
    assert sorted(np.concatenate(rows)) == list(range(203))
    assert [np.bincount(LABELS[each]).tolist() for each in rows] == [[98, 33, 1], [22, 7, 1], [30, 10, 1]]


@pytest.mark.parametrize("labels", [None, LABELS])
def test_a_repeat_tests_each_row_once_and_trains_on_as_many(labels):
    replicates = [divide(labels, replicate=r) for r in range(10)]
    for repeat in (replicates[:5], replicates[5:]):
        assert sorted(np.concatenate([rows.test for rows in repeat])) == list(range(203))
    assert all(sorted(np.concatenate(rows)) == list(range(203)) for rows in replicates)
    assert {len(rows.train) for rows in replicates} == {203 - 41 - 30}
    assert len({frozenset(rows.test) for rows in replicates}) == 10


def test_folds_keep_the_shares_unasked():
    assert {tuple(np.bincount(LABELS[divide(LABELS, replicate=r).test])[:2]) for r in range(10)} == {(30, 10)}


def test_given_test_rows_stay_in_every_replicate():
    replicates = [divide(LABELS % 2, given=3, replicate=r) for r in range(6)]
    assert {tuple(rows.test) for rows in replicates} == {(200, 201, 202)}
    assert len({frozenset(rows.val) for rows in replicates}) == 6


@pytest.mark.parametrize("replicate", [None, 0, 7])
def test_groups_stay_whole(replicate):
    groups = np.arange(203) % 29
    rows = divide(LABELS, groups, replicate=replicate, stratify=True)
    assert sorted(np.concatenate(rows)) == list(range(203))
    assert sum(len(set(groups[each])) for each in rows) == 29


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="one group or time stay together"):
        divide(groups=np.arange(203) % 2)


def test_nothing_trains_on_later_rows_than_it_is_scored_on():
    times = np.random.default_rng(0).integers(60, size=203)
    single, *replicates = (divide(times=times, replicate=r) for r in (None, *range(20)))
    for train, val, test in (single, *replicates):
        assert times[train].max() < times[val].min() <= times[val].max() < times[test].min()
        assert set(test) == set(single.test)
    assert sorted(np.concatenate(single)) == list(range(203))
    assert len(single.test) == pytest.approx(41, abs=3)
    assert len({len(rows.train) for rows in replicates}) == 1 < len({frozenset(rows.val) for rows in replicates})
