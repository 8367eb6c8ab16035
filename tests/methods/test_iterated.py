"""`iffair_iterated` and `dfr`, against worked examples, scikit-learn, fairlearn and real refits."""

import dataclasses

import fairlearn.metrics
import numpy as np
import pandas as pd
import pytest
import scipy.special
from sklearn.linear_model import LogisticRegression, Ridge

from fairjax import metrics
from fairjax.data import Categories, Rows, Splits
from fairjax.engine import newton
from fairjax.methods import METHODS
from fairjax.methods.dfr import l1_head
from fairjax.methods.iffair import evidence
from fairjax.methods.iffair.membership import memberships
from fairjax.methods.iffair.walk import damped_solutions
from tests.helpers import config_for, fitted, plan_for, results, run, standardized, trainer_for

NAME = "iffair_iterated"
GAPS = {"eo": "eo_sum", "dp": "dp_gap", "tpr": "tpr_gap", "fpr": "fpr_gap", "error": "error_gap"}


def people(rows=3000, classes=2, bias=1.0, seed=0):
    """Both attributes shift the label, and each has an input that nearly gives it away."""
    rng = np.random.default_rng(seed)
    sex, region = rng.integers(2, size=rows), rng.integers(3, size=rows)
    skill, luck, *blur = rng.normal(size=(4, rows))
    risk = 1.5 * skill + luck + bias * (sex - 0.5 + 0.5 * (region - 1))
    inputs = {"skill": skill, "height": sex + 0.2 * blur[0], "latitude": region + 0.2 * blur[1]}
    groups = {"sex": np.array(["f", "m"])[sex], "region": np.array(["a", "b", "c"])[region]}
    edges = np.quantile(risk, [0.7] if classes == 2 else [1 / 3, 2 / 3])
    return pd.DataFrame(inputs | groups | {"y": np.digitize(risk, edges)})


def config_of(folder, frame, sensitive=("sex",), train=None, name=NAME, **options):
    data = {"sensitive": list(sensitive), "drop": sorted({"sex", "region"} - set(sensitive))}
    data |= {"sample_weight": "w"} if "w" in frame else {}
    entry = {"name": name} | options
    return config_for(folder, frame, data, methods=[entry], model="linear", train=train or {})


def on_new_people(predictor, attribute, classes=2, bias=1.0):
    """So many that their gaps are nearly the true ones."""
    frame = people(40_000, classes, bias, seed=1)
    module = predictor.module()
    inputs = frame[["skill", "height", "latitude"]].to_numpy(np.float32)
    decisions = predictor.decide(np.asarray(module(inputs)))
    codes, names = pd.factorize(frame[attribute])
    table = metrics.GroupTable.of(frame.y.to_numpy(), decisions, classes, codes, len(names))
    return metrics.gaps(table, 1 if classes == 2 else None) | metrics.utility(table, None)


def before_and_after(fit, attribute="sex", **population):
    models = (fit.search.unweighted, fit.predictor)
    return (on_new_people(model, attribute, **population) for model in models)


def with_own_weights(frame):
    """They are uneven, and favour one cell."""
    own = np.random.default_rng(0).exponential(size=len(frame))
    return frame.assign(w=own * np.where((frame.sex == "m") & (frame.y == 1), 5, 1))


@pytest.mark.parametrize("frame", [with_own_weights(people()), people(classes=3)])
def test_responses_foretell_real_refits(tmp_path, frame):
    head, classes = trainer_for(config_of(tmp_path, frame))[0].fit_head(), frame.y.nunique()
    rng = np.random.default_rng(0)
    weights, changes = rng.uniform(0.5, 2, 1800), rng.normal(size=(2 * classes, 1800))
    (fit,) = head.refit([weights], [head.initial.coefficients])
    moves, shifts = head.responses(fit, weights, changes)
    for change, move, shift in zip(changes, moves, shifts, strict=True):
        up, down = (head.refit([weights + d * change], [fit.coefficients])[0] for d in (0.1, -0.1))
        real = (up.logits - down.logits).T / 0.2
        # Adding one number to all of a row's logits changes nothing.
        real, found = (x - (classes > 2) * x.mean(axis=0) for x in (real, shift[:, 1800:]))
        assert np.linalg.norm(found - real) < 0.05 * np.linalg.norm(real)
        np.testing.assert_allclose(head.logits([move], "train")[0].T, shift[:, :1800], atol=1e-5)


def wide_trainer(folder):
    """With 40 validation rows, and more inputs than that."""
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 50))).add_prefix("x")
    return trainer_for(config_of(folder, people(200, bias=0).join(noise)))[0]


def test_the_ridge_is_scikit_learns_refitted_without_each_row(tmp_path):
    trainer, known = wide_trainer(tmp_path), np.arange(40) % 5 > 0
    data, labels = trainer.data, trainer.data.validation.labels
    x = standardized(data, data.validation)
    targets = x[:, 0] + x[:, 1]
    found = trainer.fit_head().regress(targets[:, None], known, 2)[0]

    def class_means(values, kept):
        return np.array([values[kept & (labels == c)].mean(axis=0) for c in (0, 1)])

    penalties = np.logspace(-3, 3, 13) * np.sum((x - class_means(x, known)[labels])[known] ** 2)
    penalties /= x.shape[1] + 1

    def predict(kept, inputs, classes):
        """`[rows, penalties]`. Centring each class gives it a free intercept."""
        centres, means = class_means(x, kept), class_means(targets, kept)
        wanted = np.tile((targets - means[labels])[kept, None], len(penalties))
        ridge = Ridge(penalties, fit_intercept=False).fit((x - centres[labels])[kept], wanted)
        return ridge.predict(inputs - centres[classes]) + means[classes, None]

    rows = np.arange(40)
    left_out = np.vstack([predict(known & (rows != i), x[[i]], labels[[i]]) for i in rows])
    best = np.sum((left_out - targets[:, None])[known] ** 2, axis=0).argmin()
    train = predict(known, standardized(data, data.train), data.train.labels)
    found = found + class_means(targets, known)[evidence.all_labels(data)]
    np.testing.assert_allclose(found, np.vstack([train, left_out])[:, best], atol=2e-3)


def test_groups_that_the_inputs_cannot_tell_are_not_memorised(tmp_path):
    """A fit that saw its own rows would be sure of all of them."""
    trainer = wide_trainer(tmp_path)
    groups = Categories(np.random.default_rng(0).integers(2, size=40), ("a", "b"))
    classes = evidence.one_hot(evidence.all_labels(trainer.data), 2)
    found = memberships(trainer.fit_head(), groups, classes, np.zeros((1, 160), np.float32))
    np.testing.assert_allclose(found.sum(axis=0), 1, atol=1e-6)
    assert 0.4 < found[groups.codes, 120 + np.arange(40)].mean() < 0.6
    assert found[0, :120].std() < 0.2


@pytest.mark.parametrize(
    ("gap", "oracles"),
    [
        ("eo", [fairlearn.metrics.true_negative_rate, fairlearn.metrics.true_positive_rate]),
        ("dp", [fairlearn.metrics.selection_rate]),
        ("tpr", [fairlearn.metrics.true_positive_rate]),
        ("fpr", [fairlearn.metrics.false_positive_rate]),
        (
            "error",
            [lambda y, decided, sample_weight: np.average(y != decided, weights=sample_weight)],
        ),
    ],
)
def test_rates_of_partial_members_are_fairlearns_weighted_ones(gap, oracles):
    rng = np.random.default_rng(0)
    (labels, decided), members = rng.integers(2, size=(2, 50)), rng.dirichlet([1, 1, 1], 50).T
    found = evidence.rates(gap, 1, members, *(evidence.one_hot(x, 2) for x in (labels, decided)))
    expected = [
        [rate(labels, decided, sample_weight=group) for rate in oracles] for group in members
    ]
    np.testing.assert_allclose(found.value, expected, atol=1e-6)


def splits_of(train, validation):
    rows = (Rows(np.arange(len(labels)), np.array(labels), {}) for labels in (train, validation))
    return Splits(None, None, 2, *rows)


@pytest.mark.parametrize(("size", "expected"), [(50, 0.3 - 1.5 * 0.05), (5, 0.03)])
def test_validation_rows_correct_an_estimate_only_if_they_are_enough(size, expected):
    """The selection rates are 0.2 and 0.8 on validation rows, and 0.5 on nine times as many others.

    Together that is 0.5 ∓ 0.03. Over 50 + 50 rows, the standard error is √(¼ (1/50 - 1/100)).
    """
    codes = np.repeat([0, 1], size)
    decided = np.r_[np.full(18 * size, 0.5), np.arange(2 * size) % 5 < 1 + 3 * codes]
    members = evidence.one_hot(np.r_[np.arange(18 * size) % 2, codes], 2)
    data = splits_of([1] * 18 * size, [1] * 2 * size)
    classes = evidence.one_hot(evidence.all_labels(data), 2)
    attribute = evidence.Attribute("dp", data, classes, Categories(codes, ("a", "b")), members)
    found = attribute.differences(np.array([1 - decided, decided]))
    np.testing.assert_allclose(found.on_validation, [-0.3, 0.3])
    np.testing.assert_allclose(found.estimated, [-expected, expected])


def test_the_accuracy_spent_in_a_worked_example():
    labels = np.arange(400) % 10 // 9  # One row in ten is positive.
    data = splits_of(labels[:300], labels[300:])
    plain, balanced = (evidence.Ledger(data, labels, balanced) for balanced in (False, True))
    everywhere = labels * (np.arange(400) % 100 > 40)
    # 16 of 400 rows are lost, with a deviation of 0.2; half a standard error is added.
    assert plain.spent(everywhere) == pytest.approx(0.04 + 0.2 / 20 / 2)
    assert balanced.spent(everywhere) == pytest.approx(5 * (0.04 + 0.2 / 20 / 2))
    # The same loss on training rows alone is believed only up to 1.5 errors of the validation rows.
    assert plain.spent(labels * (np.arange(400) > 160)) == pytest.approx(1.5 * 0.2 / 10)
    assert plain.spent(labels) == 0


def test_damped_solutions_are_those_of_a_ridge():
    matrix, wanted = np.random.default_rng(0).normal(size=(3, 5)), np.array([1.0, -2, 0.5])
    expected = Ridge(0.3, fit_intercept=False).fit(matrix, wanted).coef_
    np.testing.assert_allclose(damped_solutions(matrix, wanted)(0.3), expected)


@pytest.mark.parametrize("gap", GAPS)
def test_it_narrows_the_named_gap_within_its_budget(tmp_path, gap):
    fit, _, _ = fitted(config_of(tmp_path, people(), gap=gap, budget=0.04))
    before, after = before_and_after(fit)
    assert after[GAPS[gap]] < before[GAPS[gap]] / 2
    assert after["accuracy"] > before["accuracy"] - 0.04


def test_a_smaller_budget_leaves_more_of_the_gap(tmp_path):
    gaps = []
    for budget in (0.01, 0.03, 0.1):
        fit, _, _ = fitted(config_of(tmp_path, people(bias=2), gap="dp", budget=budget))
        before, after = before_and_after(fit, bias=2)
        assert after["accuracy"] > before["accuracy"] - budget - 0.005
        gaps.append(after["dp_gap"])
    assert before["dp_gap"] > gaps[0] > gaps[1] > gaps[2]


@pytest.mark.parametrize(("classes", "threshold"), [(2, "base_rate"), (3, "auto")])
def test_one_model_serves_several_attributes_groups_and_classes(tmp_path, classes, threshold):
    frame, train = people(classes=classes), {"threshold": threshold}
    config = config_of(tmp_path, frame, ("sex", "region"), train, budget=0.06)
    assert [planned.id.attribute for planned in plan_for(config).runs] == [None]
    fit, _, _ = fitted(config)
    for attribute in ("sex", "region"):
        before, after = before_and_after(fit, attribute, classes=classes)
        assert after["eo_sum"] < before["eo_sum"] / 2


def test_sixty_known_groups_are_enough_where_an_input_nearly_tells_them(tmp_path):
    frame = people().assign(sex=lambda frame: frame.sex.where(frame.index % 10 == 0))
    before, after = before_and_after(fitted(config_of(tmp_path, frame))[0])
    assert after["eo_sum"] < before["eo_sum"] / 2
    assert after["accuracy"] > before["accuracy"] - 0.02


@pytest.mark.parametrize("frame", [people(), with_own_weights(people())])
def test_its_exported_weights_give_scikit_learn_the_same_model(tmp_path, frame):
    config = config_of(tmp_path, frame, ("sex", "region"))
    run(config, tmp_path / "w")
    rows = pd.read_csv(tmp_path / f"w/private/{NAME}/default/seed-0/weights.csv")
    fit, trainer, splits = fitted(config)
    assert list(rows.row_id) == list(splits.train.positions)
    assert rows.sample_weight.mean() == pytest.approx(1, abs=1e-4)
    model = LogisticRegression(solver="newton-cg", tol=1e-9)
    model.fit(standardized(splits, splits.train), splits.train.labels, rows.sample_weight)
    expected = model.decision_function(standardized(splits, splits.validation))
    np.testing.assert_allclose(
        trainer.score(fit.predictor, splits.validation)[:, 0], expected, atol=2e-3
    )

    steps = pd.read_csv(tmp_path / f"w/runs/{NAME}/default/seed-0/search.csv")
    (chosen,) = steps[steps.outcome == "chosen"].itertuples()
    assert chosen.accuracy_spent <= 0.02
    assert chosen.target == pytest.approx(chosen.predicted_target, abs=0.05)
    table = results(tmp_path / "w")
    assert list(table.attribute) == ["sex", "region"]
    assert set(table.tuned) == {f"step={chosen.step}"}
    assert set(table.sensitive_use) == {"validation"}


def test_tuning_keeps_the_search_with_the_smaller_gap(tmp_path):
    config = config_of(tmp_path, people(bias=2), tune={"budget": [0.001, 0.05]})
    (result,) = run(config, tmp_path / "w").results
    assert result.tuned.startswith("budget=0.05,step=")


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (people(bias=0), "show no gap 'dp' beyond"),
        # The inputs decide the label, so every change of a decision costs accuracy.
        (people().eval("y = 1 * (skill + 2 * height > 1)"), "within the budget of 0"),
    ],
)
def test_if_nothing_beats_erm_it_is_erm_and_says_so(tmp_path, frame, reason):
    fit, trainer, _ = fitted(config_of(tmp_path, frame, gap="dp", budget=0))
    (notice,) = fit.notices
    assert reason in notice
    assert "unweighted model" in notice
    erm = trainer.using(refit_head=True).fit()
    np.testing.assert_equal(fit.predictor.arrays(), erm.predictor.arrays())
    assert fit.weights is None
    assert (fit.search.by_row["sample_weight"] == 1).all()


def test_too_few_validation_rows_are_reported_with_their_counts(tmp_path):
    frame = people()
    frame.loc[frame.index % 100 == 0, "sex"] = "x"
    fit, _, splits = fitted(config_of(tmp_path, frame))
    rows = frame.iloc[splits.validation.positions]
    negatives, positives = (np.sum((rows.sex == "x") & (rows.y == y)) for y in (0, 1))
    (notice,) = fit.notices
    assert f"by 'sex': of the classes '0', '1', 'x' has [{negatives}, {positives}]." in notice
    assert fit.search.chosen


def test_with_one_group_among_the_validation_rows_there_is_nothing_to_compare(tmp_path):
    trainer, options = trainer_for(config_of(tmp_path, people()))
    one = {"sex": Categories(np.zeros(600, np.int32), ("f", "m"))}
    data = dataclasses.replace(
        trainer.data, validation=trainer.data.validation._replace(sensitive=one)
    )
    few, unweighted = METHODS[NAME].train(options, data, trainer).notices
    assert "'m' has [0, 0]" in few
    assert "unweighted model" in unweighted


def test_a_refit_that_does_not_converge_is_not_used(tmp_path, monkeypatch):
    trainer, options = trainer_for(config_of(tmp_path, people()))
    head = trainer.fit_head()
    monkeypatch.setattr(type(trainer), "fit_head", lambda _: head)
    monkeypatch.setattr(newton, "TOLERANCE", -1)
    fit = METHODS[NAME].train(options, trainer.data, trainer)
    assert "did not converge" in fit.notices[0]
    assert not fit.search.chosen


@pytest.mark.parametrize("classes", [2, 3])
def test_dfrs_head_meets_the_conditions_of_an_l1_optimum(classes):
    """The loss's slope is -sign / C at a coefficient that is used, and within 1 / C elsewhere."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(200, 6))
    labels = np.argmax(inputs[:, :classes] + rng.normal(size=(200, classes)), axis=1)
    head, x = l1_head(inputs, labels, 0.1), np.c_[inputs, np.ones(200)]
    truth = np.eye(classes)[labels][:, -head.shape[1] :]
    slopes = 0.1 * x.T @ (scipy.special.expit(x @ head) - truth)
    assert 0 < np.mean(head == 0) < 1
    np.testing.assert_allclose(slopes[head != 0], -np.sign(head[head != 0]), atol=0.01)
    assert np.abs(slopes[head == 0]).max() <= 1


@pytest.mark.parametrize("classes", [2, 3])
def test_dfr_drops_the_input_that_only_tells_the_group(tmp_path, classes):
    config = config_of(tmp_path, people(classes=classes), name="dfr")
    fit, trainer, _ = fitted(config)
    models = (trainer.using(refit_head=True).fit().predictor, fit.predictor)
    before, after = (on_new_people(model, "sex", classes) for model in models)
    assert after["eo_sum"] < 0.6 * before["eo_sum"]
    assert after["accuracy"] > before["accuracy"] - 0.15
    assert not fit.notices


def test_dfr_gives_the_counts_of_a_cell_that_leaves_it_too_few_rows(tmp_path):
    frame = people().assign(fold=np.resize([0, 0, 0, 1, 2], 3000))
    frame.loc[frame.query("fold == 1 and y == 1 and sex == 'f'").index[1:], "sex"] = None
    frame.loc[frame.query("fold == 0").index[:50], "sex"] = "x"
    config = config_of(tmp_path, frame, name="dfr", inverse_l1=0.1)
    config["data"]["split_column"] = "fold"
    (result,) = run(config, tmp_path / "w").results
    assert "nearly one class" in result.notices[0]
    negatives = len(frame.query("fold == 1 and y == 0 and sex == 'f'"))
    assert f"'x' has [0, 0]; 'f' has [{negatives}, 1]." in result.notices[1]
    assert "fitted to 1 from" in result.notices[1]


def test_dfr_refuses_a_class_whose_groups_are_all_unknown(tmp_path):
    frame = people().assign(sex=lambda frame: frame.sex.where(frame.y == 0))
    with pytest.raises(ValueError, match="class '1' has none"):
        fitted(config_of(tmp_path, frame, name="dfr"))
