"""Each part of `dynamic_budget` against a worked example, and what the whole promises."""

import numpy as np
import pandas as pd
import pytest

from fairjax import metrics
from fairjax.engine import Checkpoints, Fit, Score
from fairjax.methods import dynamic_budget
from tests.helpers import config_for, digits_config, fitted, standardized, trainer_for

close = np.testing.assert_allclose


def test_the_weights_are_squared_and_each_class_keeps_its_total():
    found = dynamic_budget.sharpen(np.array([0.5, 1.5, 1, 1, 1]), np.array([0, 0, 1, 1, 1]))
    close(found, [0.2, 1.8, 1, 1, 1])
    close(dynamic_budget.sharpen(np.array([1, 3]), np.array([0, 0]), np.array([7, 1])), [0.5, 4.5])


def test_the_first_stage_is_erm_and_remembers_the_errors_of_its_epochs(tmp_path):
    trainer, _ = trainer_for(config_for(tmp_path))
    erm, plain = trainer.fit(), dynamic_budget.fit_plainly(trainer)
    np.testing.assert_equal(plain.predictor.arrays(), erm.predictor.arrays())
    train = trainer.data.train
    wrong = erm.predictor.decide(trainer.score(erm.predictor, train)) != train.labels
    by_row = np.asarray(plain.rule_state.weights)
    assert by_row[wrong].mean() > 3 * by_row[~wrong].mean()


def test_a_linear_model_moves_down_the_weighted_loss_in_standardised_inputs(tmp_path):
    config = config_for(tmp_path, model={"name": "linear"}, train={"batch_size": 999})
    trainer, _ = trainer_for(config)
    erm, train = trainer.fit().predictor, trainer.data.train
    by_row = np.random.default_rng(0).exponential(size=len(train.labels))
    inputs = standardized(trainer.data, train)
    inputs = np.c_[(inputs - inputs.mean(axis=0)) / inputs.std(axis=0), np.ones(len(inputs))]
    logits = trainer.score(erm, train)[:, 0]
    gradient = inputs.T @ (by_row * (1 / (1 + np.exp(-logits)) - train.labels)) / len(logits)

    moved = dynamic_budget.find_line(erm, by_row, trainer)(50.0)
    close(trainer.score(moved, train)[:, 0], logits - 50 * 0.024 * inputs @ gradient, atol=1e-3)


def test_a_variance_shrinks_by_ratio_and_so_stays_positive():
    start, change = np.array([2.0]), np.array([-1.0])
    found = dynamic_budget.advance(
        {"mean": start, "var": start}, {"mean": change, "var": change}, 3
    )
    close([found["mean"], found["var"]], [[-1], [0.25]], rtol=1e-4)


@pytest.mark.parametrize(
    ("accuracy", "expected"),
    [
        (lambda length: 0.8 - 0.02 * length / 2.3, 2.25),
        (lambda length: 0.8 - 0.02 * length / 0.2, 0.1875),
        # It gains 0.1 at first, and the budget then counts from there.
        (lambda length: 0.9 - 0.02 * (length - 1) / 2.1, 3.0),
        (lambda length: 0.8, 1024),
        (lambda length: 0.7, 0),
    ],
)
def test_the_search_ends_at_the_edge_of_the_budget(accuracy, expected):
    def fit_at(length):
        return Fit(length, Score(1, 0, 0.5, accuracy(length) if length else 0.8, 0, False), [], 0)

    assert dynamic_budget.furthest_within(0.02, fit_at(0), fit_at).predictor == expected


def shortcut_table(rows, classes):
    """A skill that is measured with noise, and twelve inputs that only show the group."""
    rng = np.random.default_rng(0)
    y = rng.choice(classes, rows, p=np.array([3, 2, 1][:classes]) / sum([3, 2, 1][:classes]))
    sex = rng.random(rows) < np.where(y == 0, 0.3, 0.7)
    skills = {f"skill{k}": (y == k) * 1.3 + rng.normal(size=rows) for k in range(classes)}
    signs = {f"sign{k}": sex + rng.normal(0, 0.5, rows) for k in range(12)}
    return pd.DataFrame(skills | signs | {"sex": np.where(sex, "f", "m"), "y": y}).round(2)


def shortcut_config(folder, classes=2):
    entry = {"name": "dynamic_budget", "budget": 0.03}
    train = {"batch_size": 128, "learning_rate": 0.01}
    return config_for(folder, shortcut_table(6000, classes), methods=[entry], train=train)


@pytest.mark.parametrize("classes", [2, 3])
def test_it_narrows_the_gap_of_a_shortcut_and_keeps_its_budget(tmp_path, classes):
    fit, trainer, splits = fitted(shortcut_config(tmp_path, classes))
    erm, rows = trainer.fit(), splits.validation

    def gap(predictor):
        predictions = predictor.decide(trainer.score(predictor, rows))
        table = metrics.GroupTable.of(rows.labels, predictions, classes, rows.groups.codes, 2)
        return metrics.gaps(table, None)["eo_mean"]

    assert gap(fit.predictor) < gap(erm.predictor) / 2
    assert fit.score.accuracy >= erm.score.accuracy - 0.03
    assert not fit.notices


def test_a_step_survives_a_resume_and_four_devices(tmp_path):
    """The shared suite's table is so small that the guard keeps ERM there."""
    config, checkpoints = shortcut_config(tmp_path), Checkpoints(tmp_path / "checkpoints")
    first = fitted(config, checkpoints=checkpoints)[0]
    checkpoints.save()
    epochs = []
    resumed = fitted(config, checkpoints=checkpoints, on_epoch=lambda: epochs.append(None))[0]
    assert first.log[-1]["length"] > 0
    assert not epochs
    np.testing.assert_equal(resumed.predictor.arrays(), first.predictor.arrays())
    for name, array in fitted(config, devices=4)[0].predictor.arrays().items():
        close(array, first.predictor.arrays()[name], atol=2e-3)


def test_if_no_step_is_within_the_budget_it_returns_erm_and_says_so(tmp_path, monkeypatch):
    def ruinous_line(erm, *_):
        upside_down = erm.with_head(-erm.module().head.kernel[...], np.zeros(1, np.float32), 0)
        return lambda length: upside_down

    monkeypatch.setattr(dynamic_budget, "find_line", ruinous_line)
    fit, trainer, _ = fitted(config_for(tmp_path, methods=["dynamic_budget"]))
    np.testing.assert_equal(fit.predictor.arrays(), trainer.fit().predictor.arrays())
    assert "plain ERM" in fit.notices[0]
    assert fit.weights is None


def test_a_number_is_cut_whichever_end_most_rows_are_at():
    rows = np.arange(100)
    # The last two are too rare to count, and the commonest level of a category.
    inputs = np.c_[rows, rows < 30, rows >= 30, rows < 4, rows >= 30]
    found = dynamic_budget.cut_at_medians(inputs, is_level=np.arange(5) == 4)
    np.testing.assert_array_equal(found, np.c_[rows >= 50, rows < 30, rows < 30])


def test_the_gap_by_inputs_is_the_mean_of_each_column_as_an_attribute():
    rng = np.random.default_rng(0)
    sides, labels = rng.random((200, 2)) < 0.3, rng.integers(2, size=200)
    predictions = (sides[:, 0] + labels + rng.normal(size=200) > 0.5).astype(int)
    tables = [metrics.GroupTable.of(labels, predictions, 2, 1 * side, 2) for side in sides.T]
    expected = np.mean([metrics.gaps(table, 1)["eo_sum"] for table in tables])
    close(dynamic_budget.gap_by_inputs(sides, labels, predictions), expected)


@pytest.mark.parametrize("least_side", [0.05, 0.5])  # The second leaves no input to measure by.
def test_a_step_that_narrows_no_gap_is_refused(tmp_path, monkeypatch, least_side):
    monkeypatch.setattr(dynamic_budget, "_LEAST_SIDE", least_side)
    monkeypatch.setattr(dynamic_budget, "find_line", lambda erm, *_: lambda length: erm)
    fit, _, _ = fitted(config_for(tmp_path, methods=["dynamic_budget"]))
    assert "likely to widen" in fit.notices[0]
    assert fit.weights is None


def test_without_errors_to_learn_from_it_returns_erm_and_says_so(tmp_path):
    fit, trainer, _ = fitted(config_for(tmp_path, methods=["dynamic_budget"], train={"epochs": 1}))
    np.testing.assert_equal(fit.predictor.arrays(), trainer.fit().predictor.arrays())
    assert "no training row stood out" in fit.notices[0]


def test_on_pixels_the_head_stays_and_the_rest_moves():
    trainer, _ = trainer_for(
        digits_config(model={"name": "cnn", "channels": [4]}, train={"epochs": 2})
    )
    plain = dynamic_budget.fit_plainly(trainer)
    line = dynamic_budget.find_line(plain.predictor, np.asarray(plain.rule_state.weights), trainer)
    before, after = plain.predictor.arrays(), line(8.0).arrays()
    moved = {name for name in before if (before[name] != after[name]).any()}
    assert moved == {name for name in before if "params/" in name} - {"params/head/kernel"}
