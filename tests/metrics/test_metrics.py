import itertools

import fairlearn.metrics as fl
import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given
from hypothesis import strategies as st

from fairjax import metrics

seeds = st.integers(0, 10**6)


def draw(seed, classes, groups, rows=400):
    rng = np.random.default_rng(seed)
    labels, group = rng.integers(classes, size=rows), rng.integers(groups, size=rows)
    kept = rng.random(rows) < rng.random(groups)[group]
    predictions = np.where(kept, labels, rng.integers(classes, size=rows))
    table = metrics.GroupTable.of(labels, predictions, classes, group, groups)
    return labels, predictions, group, table


@pytest.mark.parametrize("groups", [2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_gaps_match_fairlearn(seed, groups):
    labels, predictions, group, table = draw(seed, 2, groups)
    given = {"y_true": labels, "y_pred": predictions, "sensitive_features": group}
    expected = {
        "eo_max": fl.equalized_odds_difference(**given),
        "eo_sum": 2 * fl.equalized_odds_difference(**given, agg="mean"),
        "dp_gap": fl.demographic_parity_difference(**given),
        "tpr_gap": fl.true_positive_rate_difference(**given),
        "fpr_gap": fl.false_positive_rate_difference(**given),
        "error_gap": fl.zero_one_loss_difference(**given),
    }
    found = metrics.gaps(table, positive=1)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_many_classes_take_the_worst_class_against_the_rest():
    labels, predictions, group, table = draw(0, 3, 3)
    for name, oracle in [
        ("dp_gap", fl.demographic_parity_difference),
        ("tpr_gap", fl.true_positive_rate_difference),
        ("fpr_gap", fl.false_positive_rate_difference),
    ]:
        each = [
            oracle(1 * (labels == c), 1 * (predictions == c), sensitive_features=group)
            for c in range(3)
        ]
        assert metrics.gaps(table, None)[name] == pytest.approx(max(each))
        assert metrics.gaps(table, 2)[name] == pytest.approx(each[2])


@given(seeds, st.integers(2, 4), st.integers(2, 4))
def test_cell_metrics_match_their_definitions(seed, classes, groups):
    labels, predictions, group, table = draw(seed, classes, groups)
    right = labels == predictions
    cells = np.array(
        [
            [right[(group == g) & (labels == c)].mean() for c in range(classes)]
            for g in range(groups)
        ]
    )
    pairs = [np.abs(a - b) for a, b in itertools.combinations(cells, 2)]
    assert metrics.gaps(table, None)["eo_mean"] == pytest.approx(np.mean(pairs))
    assert list(metrics.cell_accuracies(table).values()) == pytest.approx(
        [cells.mean(), cells.min(), cells.std(ddof=1)]
    )


@given(seeds)
def test_the_deviation_of_four_cells_bounds_their_gap(seed):
    table = draw(seed, 2, 2)[-1]
    deviation = metrics.cell_accuracies(table)["accuracy_std"]
    assert deviation >= metrics.gaps(table, 1)["eo_mean"] / np.sqrt(3) - 1e-12


@given(seeds, st.integers(2, 4))
def test_utility_matches_scikit_learn(seed, classes):
    labels, predictions, _, table = draw(seed, classes, 2)
    scores = np.random.default_rng(seed).integers(1, 5, (len(labels), classes))  # With many ties.
    scores = scores / scores.sum(axis=1, keepdims=True)
    positive, average = (1, "binary") if classes == 2 else (None, "macro")
    assert metrics.utility(table, positive) == pytest.approx(
        {
            "accuracy": sk.accuracy_score(labels, predictions),
            "f1": sk.f1_score(labels, predictions, average=average),
        }
    )
    expected = sk.roc_auc_score(labels, scores[:, 1] if classes == 2 else scores, multi_class="ovr")
    assert metrics.auc(labels, scores, positive) == pytest.approx(expected)


def test_an_undefined_rate_leaves_only_its_gaps_undefined():
    # Group 1 has no positives, and the last row has no group.
    labels, predictions = np.array([0, 1, 0, 0, 1]), np.array([0, 1, 1, 0, 0])
    table = metrics.GroupTable.of(labels, predictions, 2, np.array([0, 0, 1, 1, -1]), 2)
    found = metrics.gaps(table, 1) | metrics.cell_accuracies(table)
    defined = {name: value for name, value in found.items() if not np.isnan(value)}
    assert defined == {"dp_gap": 0, "fpr_gap": 0.5, "error_gap": 0.5}


def test_one_group_has_no_gap_rather_than_a_gap_of_zero():
    table = metrics.GroupTable.of(np.array([0, 1]), np.array([0, 1]), 2)
    assert np.isnan(list(metrics.gaps(table, 1).values())).all()


def test_floors_are_the_gaps_between_shuffled_groups():
    labels, predictions, group, table = draw(1, 2, 3, rows=900)
    rng = np.random.default_rng(0)
    shuffled = [
        metrics.gaps(metrics.GroupTable.of(labels, predictions, 2, rng.permutation(group), 3), 1)
        for _ in range(1000)
    ]
    expected = {name: np.mean([gaps[name] for gaps in shuffled]) for name in metrics.GAPS}
    assert metrics.sampling_floors(table, 1) == pytest.approx(expected, rel=0.12)
