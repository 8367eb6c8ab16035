"""A user's own weights, against scikit-learn and against rows that are repeated."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from fairjax.errors import InputError
from fairjax.methods import METHODS
from tests.helpers import config_for, fitted, loans, plan_for, run, standardized

COUNTS = np.random.default_rng(0).integers(1, 6, 300)
FRAME = loans().assign(w=lambda frame: COUNTS + 4 * frame.y * (frame.sex == "f"))


def config_of(folder, method, frame=FRAME, data=None, **sections):
    data = {"sample_weight": "w"} | (data or {})
    return config_for(folder, frame, data, methods=[method], **sections)


def test_a_head_is_scikit_learn_s_weighted_regression_and_its_influences_hold(tmp_path):
    entry = {"name": "iffair_uniform", "weight": 0.9, "tau": 1, "target": "dp"}
    config = config_of(tmp_path, entry, model="linear")
    fit, trainer, splits = fitted(config)
    own = FRAME.w.to_numpy()[splits.train.positions]
    inputs, others = (standardized(splits, rows) for rows in (splits.train, splits.validation))

    def expected(factors):
        model = LogisticRegression(tol=1e-10, solver="newton-cholesky")
        model.fit(inputs, splits.train.labels, factors * own / own.mean())
        return model.decision_function(others)

    head, factors = trainer.fit_head(), np.random.default_rng(1).random(len(own))
    (refitted,) = head.refit([factors], [head.initial.coefficients])
    np.testing.assert_allclose(head.initial.logits[:, 0], expected(1), atol=2e-3)
    np.testing.assert_allclose(refitted.logits[:, 0], expected(factors), atol=2e-3)
    tried = fit.search.candidates[1]
    assert tried["predicted_change"] == pytest.approx(tried["achieved_change"], rel=0.08)

    run(config, tmp_path / "w")
    (file,) = (tmp_path / "w/private").rglob("weights.csv")
    product = fit.search.by_row["sample_weight"] * own / own.mean()
    np.testing.assert_allclose(pd.read_csv(file).sample_weight, product, rtol=1e-5)


@pytest.mark.parametrize(("name", "streamed"), [("erm", 0), ("focal", None)])
def test_a_weight_counts_as_copies_of_the_row(tmp_path, name, streamed):
    frame = FRAME.assign(fold=np.resize([0, 0, 1, 2], 300), region=1)
    frame[["income", "debt"]] = np.where(frame[["income", "debt"]] > [40, 0], "high", "low")
    copies = frame.loc[frame.index.repeat(frame.w.where(frame.fold == 0, 1))].assign(w=1)
    train = {"batch_size": 2000, "optimizer": "sgd", "learning_rate": 0.3, "selection": "last"}
    found = []
    for rows in (frame, copies):
        config = config_of(tmp_path, name, rows, {"split_column": "fold"}, train=train)
        fit, trainer, splits = fitted(config, data_bytes=streamed)
        found.append(trainer.score(fit.predictor, splits.validation))
    np.testing.assert_allclose(*found, atol=1e-5)


def test_batches_of_an_objective_count_by_their_weight_as_plain_ones_do(tmp_path):
    entries = ("erm", {"name": "focal", "gamma": 0})
    fits = [fitted(config_of(tmp_path, entry)) for entry in entries]
    found = [trainer.score(fit.predictor, data.validation) for fit, trainer, data in fits]
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "by"), [("class_balanced", ["y"]), ("ipw_s", ["sex"]), ("ipw_sy", ["sex", "y"])]
)
def test_balancing_evens_out_the_products(tmp_path, name, by):
    fit, _, splits = fitted(config_of(tmp_path, name))
    rows = FRAME.iloc[splits.train.positions]
    totals = rows.assign(total=rows.w * fit.weights).groupby(by).total.sum()
    np.testing.assert_allclose(totals, rows.w.sum() / len(totals), rtol=1e-5)


@pytest.mark.parametrize("name", ["dynamic", "adaboost"])
def test_heavy_rows_outvote_more_light_ones_with_the_other_label(tmp_path, name):
    frame = loans(600).assign(fold=np.resize([0, 0, 0, 0, 0, 1, 2], 600))
    light = (frame.fold == 0) & (frame.index % 3 > 0)
    frame = frame.assign(y=frame.y ^ light, w=np.where(light, 0.001, 1))
    config = config_of(tmp_path, name, frame, {"split_column": "fold"}, train={"selection": "last"})
    assert fitted(config)[0].score.accuracy > 0.7  # Unweighted, it is below a half.


def test_methods_that_count_rows_refuse_them_before_any_run(tmp_path):
    refusing = [name for name, method in METHODS.items() if not method.takes_sample_weights]
    assert {"fairmap", "latent_nb", "modified_nb", "two_nb"} <= set(refusing)
    for name in refusing:
        with pytest.raises(InputError, match=f"'{name}' cannot use sample weights"):
            plan_for(config_of(tmp_path, name))
