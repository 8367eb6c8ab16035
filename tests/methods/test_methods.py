import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairjax.data import draw_rows
from fairjax.methods import METHODS
from tests.helpers import config_for, loans, model_arrays, plan_for, results, run, trainer_for


def log_of(folder, method):
    return pd.read_csv(folder / "runs" / method / "default" / "seed-0" / "log.csv")


def assert_same_model(one, other):
    jax.tree.map(np.testing.assert_array_equal, one, other)


def test_test_rows_teach_the_model_nothing(tmp_path):
    frame, config = loans(), config_for(tmp_path / "a", methods=["dynamic"])
    test = draw_rows(plan_for(config).tables[0], (0.6, 0.2, 0.2), 0)[2].positions
    frame.loc[test, ["income", "debt", "region"]] = [1e4, np.nan, "atlantis"]
    run(config, tmp_path / "a/w")
    run(config_for(tmp_path / "b", frame, methods=["dynamic"]), tmp_path / "b/w")
    before, after = (model_arrays(tmp_path / name / "w", "dynamic") for name in "ab")
    live = after["buffers/scale"] != 0
    assert live.tolist() == [True, True, False, False, True, True, True]
    for name, array in before.items():
        by_input = name.startswith("buffers") or name == "params/layers/0/kernel"
        np.testing.assert_allclose(after[name][live] if by_input else after[name], array, atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("method", "class_weight"), [("erm", None), ("class_balanced", "balanced")]
)
def test_linear_models_reach_scikit_learns_optimum(tmp_path, method, class_weight, classes):
    frame = loans(offset=1.2) if classes == 2 else loans(classes=4).replace({"y": {3: 2}})
    train = {"epochs": 400, "batch_size": 999, "learning_rate": 0.1, "selection": "last"}
    config = config_for(tmp_path, frame, methods=[method], model="linear", train=train)
    trainer, options = trainer_for(config)
    data = trainer.data
    logits = trainer.score(METHODS[method].train(options, data, trainer).predictor, data.train)
    inputs = np.asarray(data.features, np.float64)[data.train.positions]
    oracle = LogisticRegression(alpha=1e-9, class_weight=class_weight, tol=1e-9, max_iter=5000)
    expected = oracle.fit(inputs, data.train.labels).predict_proba(inputs)
    found = jax.nn.sigmoid(logits) if classes == 2 else jax.nn.softmax(logits)
    np.testing.assert_allclose(found, expected[:, -found.shape[1] :], atol=2e-3)


def test_dynamic_is_erm_until_its_warmup_ends(tmp_path):
    methods = ["erm", {"name": "dynamic", "warmup": 6, "history": 3}]
    outcome = run(
        config_for(tmp_path, methods=methods, train={"selection": "last"}), tmp_path / "w"
    )
    assert_same_model(model_arrays(tmp_path / "w", "erm"), model_arrays(tmp_path / "w", "dynamic"))
    assert "plain ERM" in outcome.results[1].notices[0]


def test_the_default_reweights_five_epochs_and_holds_the_share_of_positives(tmp_path):
    run(config_for(tmp_path, loans(offset=1), train={"epochs": 12}), tmp_path / "w")
    log = log_of(tmp_path / "w", "dynamic").set_index("epoch")
    assert log.refresh_error_share.dropna().index.tolist() == [8, 9, 10, 11, 12]
    assert (log.weight_wrong[:7] == 1).all()
    assert log.refresh_weight_wrong[8] > 1 > log.refresh_weight_correct[8]
    assert log.weight_wrong[8] > 1
    assert log.positive_share[6:].nunique() == 1
    assert (log.cut[7:] != 0).all()


@pytest.mark.parametrize("selection", ["last", "latest_within_budget", "smallest_gap"])
def test_an_oscillating_run_hands_back_no_collapsed_model(tmp_path, selection):
    wild = {
        "name": "dynamic",
        "warmup": 1,
        "smoothing": 0,
        "pace": None,
        "normalization": "dataset",
    }
    train = {"selection": selection, "epochs": 2, "learning_rate": 0.1, "accuracy_budget": 0.9}
    run(config_for(tmp_path, loans(1000), methods=[wild], train=train), tmp_path / "w")
    assert log_of(tmp_path / "w", "dynamic").collapsed.tolist() == [0, 1]
    assert results(tmp_path / "w").accuracy[0] > 0.7


def test_a_collapsed_warmup_is_not_handed_back_and_a_collapsed_erm_is_named(tmp_path):
    train = {"learning_rate": 1e-3}  # Too slow to move any row across 0.5.
    config = config_for(tmp_path, loans(offset=1.5), model="linear", train=train)
    erm, dynamic = run(config, tmp_path / "w").results
    assert "nearly one class" in erm.notices[0]
    assert dynamic.notices == []
    assert (results(tmp_path / "w").f1 > 0.3).tolist() == [False, True]


def test_an_empty_error_set_gives_finite_weights_and_a_notice(tmp_path):
    frame = loans().assign(debt=lambda frame: 10 * frame.y)
    outcome = run(config_for(tmp_path, frame, methods=["dynamic"]), tmp_path / "w")
    assert "no misclassified row" in outcome.results[0].notices[0]
    np.testing.assert_allclose(log_of(tmp_path / "w", "dynamic").weight_correct, 1, rtol=1e-6)
    assert results(tmp_path / "w").accuracy[0] == 1


def test_a_rare_class_is_found(tmp_path):
    frame = loans(5000, offset=3.8)
    assert 0.02 < frame.y.mean() < 0.04
    run(config_for(tmp_path, frame), tmp_path / "w")
    assert (results(tmp_path / "w").f1 > 0.25).all()
    for method in ("erm", "dynamic"):
        shares = log_of(tmp_path / "w", method).positive_share
        np.testing.assert_allclose(shares, frame.y.mean(), atol=0.002)


@pytest.mark.parametrize(
    ("data", "most"),
    [
        ({"name": "compas"}, 1),
        ({"name": "compas", "sensitive_as_input": True}, 0.16),
        ({"name": "adult"}, 1),
    ],
)
def test_the_default_narrows_real_gaps_within_three_points(tmp_path, optimized, data, most):
    run({"data": data, "methods": ["erm", "dynamic"], "seeds": 10}, tmp_path)
    table = results(tmp_path)
    assert set(table.sensitive_use) == {"none"}
    table = table[table.attribute == table.attribute[0]]
    means = table.groupby("method")[["accuracy", "eo_sum", "worst_group_accuracy"]].mean()
    assert means.eo_sum.dynamic < min(most, means.eo_sum.erm - 0.01)
    assert means.accuracy.dynamic > means.accuracy.erm - 0.03
    assert means.worst_group_accuracy.dynamic > means.worst_group_accuracy.erm
