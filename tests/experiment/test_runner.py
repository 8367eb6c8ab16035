import dataclasses

import fairlearn.metrics as fl
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk

from fairjax.data import draw_rows
from fairjax.engine import launcher
from fairjax.experiment import SavedModel
from fairjax.experiment.clock import SharedClock
from fairjax.methods import METHODS
from tests.helpers import config_for, loans, plan_for, results, run

CONTRACT = """method setting seed attribute sensitive_use sensitive_as_input selection epoch tuned
n_train n_test accuracy f1 auc balanced_accuracy worst_group_accuracy accuracy_std eo_mean eo_sum
eo_max dp_gap tpr_gap fpr_gap error_gap train_seconds"""


@pytest.mark.parametrize("threshold", ["auto", 0.7, {"share": 0.2}])
def test_the_saved_model_reproduces_its_row_of_results(tmp_path, threshold):
    config = config_for(tmp_path, methods=["dynamic"], train={"threshold": threshold})
    run(config, tmp_path / "w")
    row = pd.read_csv(tmp_path / "w/results.csv").iloc[0]
    assert list(row.index[:25]) == CONTRACT.split()

    table = plan_for(config).tables[0]
    test = draw_rows(table, (0.6, 0.2, 0.2), 0)[2].positions
    predictor = SavedModel.load(tmp_path / "w/runs/dynamic/default/seed-0").predictor
    logits, rows = predictor.logits(np.asarray(table.features)[test]), loans().iloc[test]
    predictions = 1 * (1 / (1 + np.exp(-logits[:, 0])) > row.threshold)
    np.testing.assert_array_equal(predictor.decide(logits), predictions)
    assert row.accuracy == pytest.approx(sk.accuracy_score(rows.y, predictions))
    assert row.f1 == pytest.approx(sk.f1_score(rows.y, predictions))
    assert row.auc == pytest.approx(sk.roc_auc_score(rows.y, logits))
    given = {"y_true": rows.y, "y_pred": predictions, "sensitive_features": rows.sex}
    assert row.eo_max == pytest.approx(fl.equalized_odds_difference(**given))
    by_group = fl.MetricFrame(metrics=fl.false_positive_rate, **given).by_group
    groups = pd.read_csv(tmp_path / "w/groups.csv").query("`class` == 1")
    np.testing.assert_allclose(groups.fpr, by_group[groups.group])


@pytest.mark.parametrize("vectorize", [False, True])
def test_training_together_shows_in_no_result(tmp_path, vectorize):
    config = config_for(tmp_path, seeds=2, sweep={"train.epochs": [4, 6], "model.hidden": [4, 8]})
    run(config, tmp_path / "alone", workers=1, vectorize=False)
    run(config, tmp_path / "together", workers=3, vectorize=vectorize)
    alone, together = results(tmp_path / "alone"), results(tmp_path / "together")
    pd.testing.assert_frame_equal(together, alone, check_exact=not vectorize, atol=1e-5)


def test_seeds_sweeps_and_tuning_share_their_compilations(tmp_path):
    run(config_for(tmp_path), tmp_path / "first", vectorize=False)
    compiled = len(launcher._compiled)
    grids = {
        "train.learning_rate": [0.1, 0.2],
        "train.weight_decay": [1],
        "data.label_noise": [0.1],
    }
    tuned = {"name": "dynamic", "tune": {"smoothing": [0.1, 0.2], "train.epochs": [3]}}
    config = config_for(tmp_path, seeds=3, sweep=grids, methods=["class_balanced", tuned])
    run(config, tmp_path / "second", vectorize=False)
    assert len(launcher._compiled) == compiled


def test_tuning_chooses_each_seeds_best_on_validation(tmp_path):
    config = config_for(tmp_path, methods=["erm"], seeds=2)
    config["tune"] = {"train.learning_rate": [1e30, 1e-4, 0.02]}
    outcome = run(config, tmp_path / "w")
    for result in outcome.results:
        log = pd.read_csv(tmp_path / f"w/runs/erm/default/seed-{result.seed}/log.csv")
        best = log.loc[log.validation_accuracy.idxmax()]
        assert (result.tuned, result.epoch) == ("train.learning_rate=0.02", best.epoch)
        assert "skipped train.learning_rate=1e+30" in result.notices[0]


def test_a_diverging_run_stops_alone(tmp_path):
    config = config_for(tmp_path, sweep={"train.learning_rate": [1e30, 0.01]})
    outcome = run(config, tmp_path / "w")
    assert {run.setting for run in outcome.failures} == {"train.learning_rate=1e+30"}
    run(config | {"sweep": {"train.learning_rate": [0.01]}}, tmp_path / "sound")
    pd.testing.assert_frame_equal(results(tmp_path / "w"), results(tmp_path / "sound"))


@pytest.mark.parametrize(
    ("selection", "use"),
    [("last", "none"), ("smallest_gap", "validation"), ("cell_balanced_accuracy", "validation")],
)
def test_a_rule_may_see_labels_that_its_method_does_not(tmp_path, monkeypatch, selection, use):
    seen = []

    def spy(options, data, trainer):
        seen.extend([*data.train.sensitive, *trainer.data.validation.sensitive])
        return trainer.fit()

    monkeypatch.setitem(METHODS, "erm", dataclasses.replace(METHODS["erm"], train=spy))
    run(config_for(tmp_path, methods=["erm"], train={"selection": selection}), tmp_path / "w")
    row = results(tmp_path / "w").iloc[0]
    assert (row.selection, row.sensitive_use, seen) == (selection, use, [])


def test_many_classes_and_groups_or_no_groups(tmp_path):
    frame = loans(900, classes=4)
    run(config_for(tmp_path, frame, data={"sensitive": ["sex", "region"]}), tmp_path / "w")
    table = results(tmp_path / "w")
    assert table.attribute.tolist() == ["sex", "region"] * 2
    assert (
        table.drop(columns=["tuned", *table.filter(regex="threshold|_change")])
        .notna()
        .all(axis=None)
    )
    assert (table.accuracy > 0.4).all()
    run(config_for(tmp_path, frame, data={"sensitive": None}), tmp_path / "none")
    assert results(tmp_path / "none")[["attribute", "eo_sum"]].isna().all(axis=None)


def test_an_undefined_rate_is_empty_and_its_group_is_named_as_text(tmp_path):
    frame = loans()
    frame.loc[(frame.y == 0) & (frame.index % 3 == 0), "sex"] = "=1+1"
    outcome = run(config_for(tmp_path, frame, methods=["erm"]), tmp_path / "w")
    row = results(tmp_path / "w").iloc[0]
    assert row[["eo_sum", "tpr_gap", "worst_group_accuracy"]].isna().all()
    assert row[["fpr_gap", "dp_gap"]].notna().all()
    assert "Group '=1+1' of 'sex' has no test rows of class '1'" in outcome.results[0].notices[0]
    assert set(pd.read_csv(tmp_path / "w/groups.csv").group) == {"'=1+1", "f", "m"}


def test_concurrent_runs_share_the_time():
    now = [0.0]
    clock = SharedClock(lambda: now[0])
    with clock.running():
        now[0] += 2
        with clock.running():
            now[0] += 6
        assert clock() == 2 + 6 / 2
