"""The compiled loop against float64 NumPy, on one device and on four."""

import jax
import numpy as np
import pytest

from fairjax import weights
from fairjax.engine import Checkpoints, Reweighting, launcher, programs, row_order
from fairjax.engine.optimizers import Hyperparameters, make_optimizer, schedule_factors
from fairjax.engine.sparse import sparse_rows
from fairjax.methods import METHODS
from tests import oracles
from tests.helpers import config_for, loans, trainer_for

LITERAL = {"name": "dynamic", "warmup": 1, "smoothing": 0, "pace": None}
SGD = {"optimizer": "sgd", "momentum": 0, "learning_rate": 0.05, "selection": "last", "epochs": 4}


def train(config, devices=1, **fields):
    trainer, options = trainer_for(config, devices, **fields)
    name = config["methods"][0]["name"]
    return METHODS[name].train(options, trainer.data, trainer), trainer


def linear_config(tmp_path, method, **train):
    # 171 rows leave 103 for training.
    return config_for(tmp_path, loans(171), methods=[method], model="linear", train=SGD | train)


def standardized(data):
    raw = np.asarray(data.features, np.float64)[data.train.positions]
    raw[:, :2] = (raw[:, :2] - raw[:, :2].mean(axis=0)) / raw[:, :2].std(axis=0)
    return raw


def theta_of(fit):
    arrays = fit.predictor.arrays()
    return np.append(arrays["params/layers/0/kernel"], arrays["params/layers/0/bias"])


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("batch_size", [7, 32, 200])
@pytest.mark.parametrize(
    ("normalization", "refresh"),
    [("none", "exact"), ("batch", "exact"), ("dataset", "exact"), ("dataset", "recorded")],
)
def test_algorithm_1_matches_numpy(tmp_path, normalization, refresh, batch_size, devices):
    method = LITERAL | {"normalization": normalization, "refresh": refresh}
    fit, trainer = train(linear_config(tmp_path, method, batch_size=batch_size), devices)
    labels = trainer.data.train.labels
    assert len(labels) == 103
    orders = [row_order(0, epoch, 103) for epoch in range(1, 5)]
    settings = (batch_size, 0.05, normalization, refresh == "recorded")
    thetas, error_shares = oracles.algorithm_1(
        standardized(trainer.data), labels, orders, *settings
    )
    assert fit.score.epoch > 1
    np.testing.assert_allclose(theta_of(fit), thetas[fit.score.epoch - 1], atol=2e-6)
    shares = [entry["refresh_error_share"] for entry in fit.log[1:]]
    np.testing.assert_allclose(shares, error_shares[:-1], atol=1e-6)


def test_a_huge_batch_in_parts_matches_numpy(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "CACHED_ROWS", 8)
    test_algorithm_1_matches_numpy(tmp_path, "batch", "recorded", batch_size=50, devices=1)
    assert any(getattr(spec, "part_size", None) == 8 for _, spec, *_ in launcher._compiled)


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("batch_size", [7, 32, 200])
def test_every_row_is_counted_once(tmp_path, batch_size, devices):
    """Each row has a weight of its own, so a row dropped or repeated changes their total."""
    config = linear_config(tmp_path, {"name": "erm"}, batch_size=batch_size, learning_rate=1e-3)
    trainer, _ = trainer_for(config, devices)
    for entry in trainer.fit(weights=np.arange(1.0, 104)).log:
        wrong = 103 * entry["error_share"]
        assert wrong == pytest.approx(round(wrong), abs=1e-4)
        total = wrong * entry["weight_wrong"] + (103 - wrong) * entry["weight_correct"]
        assert total == pytest.approx(103 * 104 / 2, abs=0.01)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("batch_size", [7, 32, 200])
def test_one_and_four_devices_agree_on_the_default(tmp_path, batch_size, classes):
    frame, methods = loans(171, classes=classes), [{"name": "dynamic"}]
    config = config_for(tmp_path, frame, methods=methods, train={"batch_size": batch_size})
    one, four = (train(config, devices)[0] for devices in (1, 4))
    assert one.score.epoch == four.score.epoch
    for name, array in one.predictor.arrays().items():
        np.testing.assert_allclose(four.predictor.arrays()[name], array, atol=1e-4)


def test_a_table_of_many_categories_trains_as_its_dense_form_does(tmp_path):
    """Four devices read the dense table. Rows differ in their number of entries."""
    rng = np.random.default_rng(0)
    frame = loans(900).assign(
        **{name: [f"{name}{code}" for code in rng.integers(120, size=900)] for name in "abcde"}
    )
    frame.loc[::7, "debt"], frame.loc[::5, "income"], frame.loc[::9, "a"] = np.nan, 0, None
    method = LITERAL | {"refresh": "exact"}
    config = config_for(tmp_path, frame, {"min_category_rows": 3}, methods=[method], train=SGD)
    (sparse, trainer), (dense, _) = train(config), train(config, devices=4)
    assert sparse_rows(np.asarray(trainer.data.features), trainer.data.scaling)
    assert any("SparseRows" in str(key[3]) for key in launcher._compiled)
    for name, values in dense.predictor.arrays().items():
        np.testing.assert_allclose(sparse.predictor.arrays()[name], values, atol=2e-6)
    for ours, theirs in zip(sparse.log, dense.log, strict=True):
        assert ours == pytest.approx(theirs, abs=1e-4)


def test_batches_are_really_split_over_the_devices(tmp_path):
    train(config_for(tmp_path, methods=[{"name": "erm"}], train={"batch_size": 44}), devices=4)
    (program,) = [
        compiled.result().as_text()
        for (function, spec, *_), compiled in launcher._compiled.items()
        if function is programs.train_epoch and spec.batch_size == 44
    ]
    assert "f32[11,5]" in program  # A quarter of a batch.
    assert "all-reduce" in program


def test_scoring_a_split_of_many_batches_keeps_its_rows_in_order(tmp_path):
    config = config_for(tmp_path, loans(9001), methods=[{"name": "erm"}], model="linear")
    fit, trainer = train(config | {"train": {"epochs": 1}}, devices=4)
    theta = theta_of(fit)
    expected = standardized(trainer.data) @ theta[:-1] + theta[-1]
    np.testing.assert_allclose(
        trainer.score(fit.predictor, trainer.data.train)[:, 0], expected, atol=1e-5
    )


@pytest.mark.parametrize("refresh", ["exact", "recorded"])
def test_the_refresh_is_one_program_without_callbacks_traced_once(tmp_path, refresh):
    traces = []

    def update(*args, **kwargs):
        traces.append(args)
        return weights.update(*args, **kwargs)

    for seed, smoothing in enumerate([0.1, 0.5, 0.9]):
        trainer, _ = trainer_for(config_for(tmp_path, seeds=[seed]), devices=4)
        state = weights.init(len(trainer.data.train.labels))
        fit = trainer.fit(reweighting=Reweighting(update, state, {"smoothing": smoothing}, refresh))
        assert sum("refresh_error_share" in entry for entry in fit.log) == 5
    assert len(traces) == 1
    assert isinstance(traces[0][1], jax.core.Tracer)
    (program,) = [
        compiled.result().as_text()
        for (_, spec, *_), compiled in launcher._compiled.items()
        if getattr(spec, "update", None) is update
    ]
    assert "custom-call" not in program  # Which is what a callback compiles to.


class Interrupted(Exception):
    pass


@pytest.mark.parametrize(
    ("method", "options", "devices"),
    [
        ({}, {}, 1),
        ({"refresh": "recorded"}, {"selection": "smallest_gap", "threshold": "base_rate"}, 1),
        ({}, {"schedule": "cosine"}, 4),
    ],
)
def test_a_fit_resumes_from_its_checkpoint(tmp_path, method, options, devices):
    config = config_for(tmp_path, methods=[{"name": "dynamic"} | method], train=options)
    whole, _ = train(config)
    epochs = []

    def stop_after_the_fourth():
        epochs.append(1)
        if len(epochs) == 4:
            raise Interrupted

    def attempt(devices):
        checkpoints = Checkpoints(tmp_path / "checkpoints", every_seconds=0)
        return train(config, devices, checkpoints=checkpoints, on_epoch=stop_after_the_fourth)[0]

    with pytest.raises(Interrupted):
        attempt(1)
    resumed = attempt(devices)
    assert len(epochs) == 6
    tolerance = 0 if devices == 1 else 1e-4
    for ours, theirs in zip(resumed.log, whole.log, strict=True):
        assert ours == pytest.approx(theirs, rel=tolerance, abs=tolerance)
    for name, array in whole.predictor.arrays().items():
        np.testing.assert_allclose(resumed.predictor.arrays()[name], array, rtol=0, atol=tolerance)


def test_nothing_is_saved_before_a_checkpoint_is_due(tmp_path):
    checkpoints = Checkpoints(tmp_path / "checkpoints", every_seconds=float("inf"))
    train(config_for(tmp_path, methods=[{"name": "erm"}]), checkpoints=checkpoints)
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sgd", -0.1 * (3 + 0.5 * 2)),
        ("adam", -0.1),
        ("adamw", -0.1 * (1 + 0.5 * 2)),
        ("adagrad", -0.1 * 4 / np.sqrt(0.1 + 16)),
    ],
)
def test_the_first_step_of_each_optimizer(name, expected):
    optimizer = make_optimizer(name, 0.1, Hyperparameters(weight_decay=0.5, momentum=0.9))
    parameter, gradient = np.float32([2]), np.float32([3])
    step, _ = optimizer.update(gradient, optimizer.init(parameter), parameter)
    assert step[0] == pytest.approx(expected, rel=1e-4)


def test_schedules_fall_from_one_towards_zero():
    linear = np.concatenate([schedule_factors("linear", epoch, 2, 2) for epoch in (1, 2)])
    cosine = np.concatenate([schedule_factors("cosine", epoch, 3, 1) for epoch in (1, 2, 3)])
    np.testing.assert_allclose(linear, [1, 0.75, 0.5, 0.25])
    np.testing.assert_allclose(cosine, [1, 0.75, 0.25])
