import fairlearn.metrics as fl
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn.metrics as sk

from fairjax.auditing import audit, check_limits
from fairjax.errors import InputError
from tests.auditing.decided import decided

ROLES = {"label": "y", "sensitive": "sex"}


def metrics_of(data, **options):
    return audit(data, **ROLES | options).by_attribute()[0]


def same(first, second):
    return first == pytest.approx(second, nan_ok=True)


@pytest.mark.parametrize("attribute", ["sex", "race", "sex+race"])
def test_agrees_with_metric_frame(attribute):
    frame = decided()
    functions = {
        "selection_rate": fl.selection_rate,
        "tpr": fl.true_positive_rate,
        "fpr": fl.false_positive_rate,
        "error_rate": sk.zero_one_loss,
        "n_group": fl.count,
    }
    oracle = fl.MetricFrame(
        metrics=functions,
        y_true=frame.y,
        y_pred=frame.prediction,
        sensitive_features=frame[attribute.split("+")],
    )
    result = audit(frame, label="y", sensitive=attribute, favourable=1)
    groups = pd.DataFrame(result.by_group()).query("`class` == '1'")
    np.testing.assert_allclose(groups[list(functions)], oracle.by_group)
    rates = oracle.by_group.selection_rate
    np.testing.assert_allclose(groups.impact_ratio, rates / rates.max())

    (found,), gaps = result.by_attribute(), oracle.difference()
    expected = {
        **dict(zip(("dp_gap", "tpr_gap", "fpr_gap", "error_gap"), gaps, strict=False)),
        "eo_max": max(gaps.tpr, gaps.fpr),
        "eo_sum": gaps.tpr + gaps.fpr,
        "impact_ratio": oracle.ratio().selection_rate,
        "accuracy": sk.accuracy_score(frame.y, frame.prediction),
        "f1": sk.f1_score(frame.y, frame.prediction),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["dp_gap_low"] < found["dp_gap"] < found["dp_gap_high"]


def test_scores_with_a_threshold_are_the_decisions_that_they_give():
    frame = decided()
    found = metrics_of(frame, score="score", threshold=0.5)
    assert found["auc"] == pytest.approx(sk.roc_auc_score(frame.y, frame.score))
    assert same(found, metrics_of(frame, score="score", prediction="prediction"))
    assert same(found | {"auc": np.nan}, metrics_of(frame))
    # The score belongs to the positive class, whichever that is.
    flipped = metrics_of(
        frame.assign(score=-frame.score), score="score", threshold=-0.5, positive=0
    )
    assert (flipped["auc"], flipped["fpr_gap"]) == pytest.approx((found["auc"], found["tpr_gap"]))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_score_at_the_threshold_is_positive(kind):
    data = {"s": np.array([0.7, 0.7, 0.6, 0.7], kind), "sex": list("ffmm")}
    result = audit(data, sensitive="sex", score="s", threshold=0.7, favourable=0)
    assert [row["n_predicted"] for row in result.by_group()] == [0, 2, 1, 1]
    assert result.attributes["sex"].disparities["impact_ratio"].value == 0


def test_several_classes():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 1, 1], 600)
    classes = np.array(["high", "low", "mid"])
    y = classes[(chances.cumsum(axis=1) < rng.random((600, 1))).sum(axis=1)]
    frame = pd.DataFrame(chances, columns="probability_" + classes).assign(
        y=y, prediction=classes[chances.argmax(axis=1)], sex=rng.choice(["f", "m"], 600)
    )
    gaps = [
        fl.demographic_parity_difference(
            y == c, frame.prediction == c, sensitive_features=frame.sex
        )
        for c in classes
    ]
    found = metrics_of(frame)
    assert found["dp_gap"] == pytest.approx(max(gaps))
    assert found["auc"] == pytest.approx(sk.roc_auc_score(y, chances, multi_class="ovr"))
    assert [metrics_of(frame, positive=c)["dp_gap"] for c in classes] == pytest.approx(gaps)
    # Beside another model's decisions, those probabilities say nothing.
    assert np.isnan(metrics_of(frame.assign(other=y), prediction="other")["auc"])


def test_without_outcomes_the_ratio_is_that_of_the_favourable_decision():
    data = {
        "prediction": ["grant"] * 3 + ["deny"] * 7 + ["grant"] * 6 + ["deny"] * 4,
        "sex": ["f"] * 10 + ["m"] * 10,
    }
    result = audit(data, sensitive="sex", favourable="Grant")
    (found,) = result.by_attribute()
    assert (found["impact_ratio"], found["dp_gap"]) == pytest.approx((3 / 6, 0.3))
    defined = {name for name, value in found.items() if not pd.isna(value)}
    assert {name for name in defined if not name.startswith(("dp_gap", "impact_ratio"))} == {
        *("attribute", "n_rows", "n_missing", "confidence")
    }
    assert (
        pd.DataFrame(result.by_group()).filter(regex="pr($|_)|error|actual").isna().all(axis=None)
    )
    assert metrics_of(data, label=None, favourable="deny")["impact_ratio"] == pytest.approx(4 / 7)
    assert np.isnan(metrics_of(data, label=None, positive="deny")["impact_ratio"])
    with pytest.raises(InputError, match="Set --favourable to one of 'deny', 'grant'"):
        audit(data, sensitive="sex")


@pytest.mark.parametrize(
    ("outcomes", "decisions", "positive"),
    [
        (["no", "yes"], [" No", "YES "], None),
        (["no", "yes"], [0, 1], 1),
        ([False, True], [0.0, 1.0], None),
        ([-1, 1], [0, 1], None),
        ([2, 1], [2, 1], None),
        (["paid", "default"], ["paid", "default"], "default"),
        (["-paid", "=default"], ["'-paid", "'=default"], "=default"),
    ],
)
def test_spellings_of_classes(outcomes, decisions, positive):
    frame = decided()
    spelled = frame.assign(
        y=np.take(outcomes, frame.y), prediction=np.take(decisions, frame.prediction)
    )
    assert same(metrics_of(spelled, positive=positive), metrics_of(frame))


def test_kinds_of_frame():
    frame = decided()
    expected = metrics_of(frame)
    mixed = frame.assign(notes=[1, "a"] * 400, sex=frame.sex.astype("category"))
    for data in (mixed, pa.table(frame), frame.to_dict("list")):
        assert same(metrics_of(data), expected)
    with pytest.raises(InputError, match="all of one length"):
        metrics_of({"y": [0, 1], "prediction": [0], "sex": ["f", "m"]})


def test_missing_values_are_counted_and_form_no_group():
    frame = decided().astype({"y": float, "prediction": float})
    frame.loc[0:4, "sex"], frame.loc[5:6, "sex"] = None, "NaN"
    frame.loc[10:12, "y"], frame.loc[12:15, "prediction"] = np.nan, np.nan
    frame.loc[20] = None
    result = audit(frame, **ROLES)
    (found,), complete = result.by_attribute(), frame.dropna(subset=["y", "prediction"])
    assert (found["n_rows"], found["n_missing"]) == (793, 7)
    assert {row["group"] for row in result.by_group()} == {"f", "m"}
    assert found["accuracy"] == pytest.approx((complete.y == complete.prediction).mean())
    assert found["eo_sum"] == metrics_of(complete.iloc[7:])["eo_sum"]
    starts = ["Left out 4 rows with no 'prediction'", "Left out 2 rows with no 'y'", "out 7 rows"]
    assert all(start in notice for start, notice in zip(starts, result.notices, strict=True))


def test_cut_points():
    frame = decided()
    found = metrics_of(frame, sensitive="age", cuts={"age": [25, 60]})
    bands = frame.assign(age=np.digitize(frame.age, [25, 60]))
    assert same(found, metrics_of(bands, sensitive="age"))


@pytest.mark.parametrize(
    ("change", "gap", "notice"),
    [
        (lambda f: f.assign(y=f.y * (f.sex == "m")), "tpr_gap", "'f' has no outcome '1'"),
        (lambda f: f.assign(y=0, prediction=0), "tpr_gap", "Every row has the decision '0'"),
        (lambda f: f.assign(prediction=0), "impact_ratio", "Every row has the decision '0'"),
        (lambda f: f.assign(sex="f"), "dp_gap", "single group"),
        (lambda f: f.assign(y=f.y.where(f.sex == "m")), "dp_gap", "All rows of group 'f'"),
    ],
)
def test_an_undefined_gap_never_passes(change, gap, notice):
    result = audit(change(decided()), **ROLES, favourable=1)
    assert notice in " ".join(result.notices)
    loosest = {gap: 0 if gap == "impact_ratio" else 1}
    for strict in (False, True):
        assert [one.passed for one in check_limits(result, loosest, strict)] == [False]


def test_groups_may_be_the_ranges_of_pandas_or_of_mixed_types():
    frame = decided()
    expected = metrics_of(frame, sensitive="age", cuts={"age": 40})
    ranges = pd.cut(frame.age, [0, 40, 99], right=False)
    for age in (ranges, [1 if age < 40 else "older" for age in frame.age]):
        assert metrics_of(frame.assign(age=age), sensitive="age")["dp_gap"] == expected["dp_gap"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (decided(9).to_dict("records"), {}, "is not a table"),
        (decided(9).to_numpy(), {}, "is not a table"),
        (decided(9), {"label": decided(9).y}, "by its name"),
        (decided(9), {"sensitive": 4}, "by its name"),
    ],
)
def test_values_in_place_of_names_are_refused_without_being_quoted(data, options, message):
    with pytest.raises(InputError, match=message):
        metrics_of(data, **options)


def test_limits_hold_at_equality_and_strictly_for_the_whole_interval():
    data = {"prediction": [1] * 7 + [0] * 3 + [1] * 8 + [0] * 2, "sex": ["f"] * 10 + ["m"] * 10}
    result = audit(data, sensitive="sex", favourable=1)

    def passed(gap, ratio, strict=False):
        verdicts = check_limits(result, {"dp_gap": gap, "impact_ratio": ratio}, strict)
        return [one.passed for one in verdicts]

    assert passed(0.1, 0.875) == passed(0.9, 0.1, strict=True) == [True, True]
    assert passed(0.099, 0.876) == passed(0.3, 0.7, strict=True) == [False, False]
