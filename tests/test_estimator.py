import os
import pickle
import subprocess
import sys

import fairlearn.metrics as fl
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fairjax import FairClassifier, fairness_weights
from fairjax.engine import launcher
from fairjax.experiment.in_memory import _hold_out
from tests.helpers import loans

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
EXPECTED_FAILURES = {
    "check_classifiers_train": "Of two classes, it wants the decision at a probability of 0.5."
}


@parametrize_with_checks([FairClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def rows(count=800, seed=0):
    """Inputs with text, a gap and a proxy of the group; labels as words; and the group."""
    frame = loans(count, seed)
    frame.loc[(frame.sex == "f") & (frame.index % 3 == 0), "y"] = 0
    frame.loc[::11, "debt"] = np.nan
    frame["height"] = (frame.sex == "m") + np.random.default_rng(seed).normal(0, 0.3, count)
    return frame.drop(columns=["y", "sex"]), frame.y.map({0: "no", 1: "yes"}), frame.sex


def test_a_messy_frame_is_learned_pickled_and_compiled_once():
    (X, y, _), (new, outcomes, _) = rows(), rows(seed=1)
    model = FairClassifier("erm").fit(X, y)
    numbers = [pd.get_dummies(frame).fillna(0) for frame in (X, new)]
    oracle = LogisticRegression(max_iter=999).fit(numbers[0], y).score(numbers[1], outcomes)
    assert model.score(new, outcomes) > oracle - 0.03
    np.testing.assert_array_equal(model.predict(new) == "yes", model.decision_function(new) > 0)

    compiled = len(launcher._compiled)
    FairClassifier("erm", learning_rate=0.01, random_state=1).fit(new, outcomes).predict(X)
    assert len(launcher._compiled) == compiled
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(copy.predict_proba(new), model.predict_proba(new), atol=1e-6)
    with pytest.warns(UserWarning, match="'region', 800 of 800 rows have a category"):
        model.predict(new.assign(region="east"))


def test_of_several_classes_the_likeliest_is_predicted():
    X, y = make_blobs(300, cluster_std=0.5, random_state=0)
    model = FairClassifier().fit(X, y)
    assert model.score(X, y) > 0.9
    np.testing.assert_array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


def test_sensitive_features_reach_only_a_method_that_uses_them():
    X, y, sex = rows()

    def scores(method, groups):
        return FairClassifier(method).fit(X, y, sensitive_features=groups).decision_function(X)

    np.testing.assert_array_equal(scores("dynamic", sex), scores("dynamic", None))
    assert abs(scores("ipw_sy", sex) - scores("ipw_sy", sex[::-1].to_numpy())).max() > 0.1
    both = scores("ipw_sy", pd.DataFrame({"sex": sex, "region": X.region}))
    np.testing.assert_allclose(both, scores("ipw_sy", list(sex + X.region)), atol=1e-5)
    with pytest.raises(ValueError, match="needs sensitive labels"):
        scores("ipw_sy", None)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        scores("ipw_sy", sex[1:])


def test_a_method_that_predicts_by_group_asks_for_it():
    X, y, sex = rows()
    model = FairClassifier("two_nb").fit(X, y, sensitive_features=sex)
    assert (model.predict(X, sensitive_features=sex) == y).mean() > 0.65
    with pytest.raises(ValueError, match="Pass sensitive_features"):
        model.predict(X)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        model.predict(X, sensitive_features=sex[1:])


def test_missing_cells_among_mixed_types_stay_missing():
    X, y, _ = rows()
    model, X = FairClassifier("erm", epochs=1).fit(X, y), X[:5]
    mixed, plain = [None, pd.NA, pd.NaT, "1.5", 2.0], [np.nan, np.nan, np.nan, 1.5, 2.0]
    np.testing.assert_array_equal(*(model.predict_proba(X.assign(debt=d)) for d in (mixed, plain)))


def test_numbers_that_arrow_cannot_hold_are_read():
    X, y, _ = rows()
    model, X = FairClassifier("erm", epochs=1).fit(X, y), X[:2]
    expected = model.predict_proba(X.assign(debt=[2.0**70, 1]))
    for debt in (np.array([2**70, 1], object), np.array([2.0**70, 1], ">f8")):
        np.testing.assert_array_equal(model.predict_proba(X.assign(debt=debt)), expected)


@pytest.mark.parametrize(
    ("parameters", "groups", "message"),
    [
        ({"options": {"sweep": {"train.epochs": [1, 2]}}}, None, "'sweep' is not one"),
        ({"validation_fraction": 0.999}, None, "no row left to train on"),
        ({"model": "resnet18"}, None, "reads images, and these data are columns"),
        ({}, "sex", "not a column's name"),
        ({}, pd.DataFrame(np.eye(800, 2), columns=["a", "a"]), "two columns of one name"),
    ],
)
def test_bad_input_is_named(parameters, groups, message):
    with pytest.raises(ValueError, match=message):
        FairClassifier(**parameters).fit(*rows()[:2], sensitive_features=groups)


@pytest.mark.parametrize(
    ("change", "groups", "message"),
    [
        ({}, None, "Set sensitive_features"),
        ({}, np.arange(800), "sensitive_features: comparing groups"),
        ({}, np.arange(800) == 0, r"validation share \(validation_fraction\)"),
        ({"debt": np.inf}, None, "infinite or too large"),
        ({"debt": ["1,5", "2.5"] * 400}, None, "Use one decimal mark"),
    ],
)
def test_messages_name_no_key_of_a_config(change, groups, message):
    X, y, _ = rows()
    with pytest.raises(ValueError, match=message) as caught:
        FairClassifier("iffair_uniform").fit(X.assign(**change), y, sensitive_features=groups)
    assert "data." not in str(caught.value)


def test_methods_name_the_estimators_parameters():
    X, y, sex = rows()
    with pytest.raises(ValueError, match=r"has none.*validation_fraction"):
        FairClassifier("dfr").fit(X, y, sensitive_features=np.where(y == "yes", None, sex))
    with pytest.raises(ValueError, match=r"beside the sensitive column\. Add one"):
        FairClassifier("two_nb").fit(pd.DataFrame({"sensitive 0": sex}), y, sensitive_features=sex)


def test_a_grid_search_routes_the_groups_through_a_pipeline():
    X, y, sex = rows()
    pipeline = make_pipeline(StandardScaler(), FairClassifier("ipw_sy", epochs=3))
    grid = {"fairclassifier__learning_rate": np.array([1e-6, 0.02])}
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        search.fit(X.drop(columns="region"), y, sensitive_features=sex)
    assert list(search.best_params_.values()) == [0.02]


def test_four_turns_validate_on_each_row_and_on_every_class():
    labels = np.random.default_rng(0).choice(3, 400, p=[0.8, 0.15, 0.05])
    held = np.array([_hold_out(labels, 0.25, 7, turn) for turn in range(4)])
    np.testing.assert_array_equal(held.sum(axis=0), 1)
    for rows in held:
        np.testing.assert_allclose(np.bincount(labels[rows]), np.bincount(labels) / 4, atol=1)


def test_weights_are_those_of_the_method():
    X, y, sex = rows()
    cells = pd.crosstab(sex, y, normalize=True)
    expected = [1 / (4 * cells.loc[cell]) for cell in zip(sex, y, strict=True)]
    np.testing.assert_allclose(fairness_weights(X, y, sex, "ipw_sy"), expected, rtol=0.04)
    with pytest.raises(ValueError, match="weights no rows"):
        fairness_weights(X.assign(id=X.index), y, method="erm")  # Whatever else is warned of.


def test_the_default_weights_narrow_another_learners_gap_on_new_rows():
    (X, y, sex), (new, outcomes, groups) = rows(3000), rows(20_000, seed=1)
    weights = fairness_weights(X, y, sex, model="linear", options={"budget": 0.05})
    X, new = (pd.get_dummies(frame).fillna(0) for frame in (X, new))

    def gap(weights):
        decided = LogisticRegression(max_iter=999).fit(X, y, weights).predict(new)
        return fl.equalized_odds_difference(
            outcomes == "yes", decided == "yes", sensitive_features=groups
        )

    assert gap(weights) < gap(None) / 2


def test_a_fit_caches_its_programs_and_leaves_the_settings_of_jax(tmp_path):
    program = """
import jax, numpy as np
from fairjax import FairClassifier
from fairjax.data.cache import cache_folder
before, x = dict(jax.config.values), np.random.default_rng(0).normal(size=(40, 2))
FairClassifier("erm", model="linear", epochs=1).fit(x, x[:, 0] > 0)
cached = set(cache_folder().rglob("*train_epoch*"))
jax.jit(lambda x: x + 1)(1)
assert cached and not set(cache_folder().rglob("*lambda*"))
assert {name for name in before if jax.config.values[name] != before[name]} == set()
"""
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment["FAIRJAX_CACHE_DIR"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
