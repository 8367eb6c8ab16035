"""The second paper's baselines, each against an independent computation."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.class_weight import compute_sample_weight

from fairjax.data import Categories
from fairjax.errors import InputError
from fairjax.experiment import SavedModel
from fairjax.influence import InfeasibleError
from fairjax.methods import METHODS
from fairjax.methods.levels import quantile_edges
from fairjax.methods.naive_bayes import balanced, latent, model
from fairjax.methods.preprocessing import coarse, fairmap, mapping
from tests.helpers import config_for, fitted, loans, plan_for, run, standardized, trainer_for

AS_INPUT = {"sensitive_as_input": True}
EXACT = {"model": "linear", "train": {"refit_head": True}}


def unfair_loans():
    frame = loans(600)
    frame.loc[(frame.sex == "f") & (frame.index % 3 == 0), "y"] = 0
    return frame


def discrete_loans():
    frame = unfair_loans()
    return frame.assign(income=(frame.income // 12).clip(2, 4), debt=1 * (frame.debt > 0))


def logistic(splits, weights=None, columns=slice(None)):
    oracle = LogisticRegression(tol=1e-10, solver="newton-cholesky")
    return oracle.fit(standardized(splits, splits.train)[:, columns], splits.train.labels, weights)


def gap(values, rows):
    return values[rows.groups.codes == 1].mean() - values[rows.groups.codes == 0].mean()


def test_suppression_is_a_fit_without_the_column_and_says_when_there_is_none(tmp_path):
    config = config_for(tmp_path, data=AS_INPUT, methods=["suppression"], **EXACT)
    (result,) = run(config, tmp_path / "a").results
    assert (result.notices, result.sensitive_as_input) == ([], False)
    splits, others = trainer_for(config)[0].data, slice(-2)
    saved = SavedModel.load(tmp_path / "a/runs/suppression/default/seed-0").predictor
    inputs = standardized(splits, splits.validation)[:, others]
    np.testing.assert_allclose(
        saved.logits(np.asarray(splits.features), splits.validation.positions)[:, 0],
        logistic(splits, columns=others).decision_function(inputs),
        atol=1e-3,
    )
    (result,) = run(config_for(tmp_path, methods=["suppression"], **EXACT), tmp_path / "b").results
    assert "none was hidden" in result.notices[0]


@pytest.mark.parametrize(("name", "strata"), [("ipw_s", ["sex"]), ("ipw_sy", ["sex", "y"])])
def test_ipw_balances_three_groups_and_classes_and_leaves_blanks_alone(tmp_path, name, strata):
    frame = loans(classes=3)
    frame.loc[::5, "sex"], frame.loc[::11, "sex"] = "x", None
    fit, _, splits = fitted(config_for(tmp_path, frame, methods=[name], **EXACT))
    train = frame.iloc[splits.train.positions]
    known = train.sex.notna().to_numpy()
    expected = compute_sample_weight("balanced", train[known].groupby(strata).ngroup())
    np.testing.assert_allclose(fit.weights[known], expected)
    assert set(fit.weights[~known]) == {1}


@pytest.mark.parametrize("constraint", ["dp", "eop", "eo"])
def test_label_bias_follows_a_loop_of_scikit_learn_fits(tmp_path, constraint):
    frame = unfair_loans()
    frame.loc[::5, "sex"], frame.loc[::11, "sex"] = "x", None
    entry = {"name": "label_bias", "constraint": constraint, "rounds": 4, "step": 0.7}
    sections = {"methods": [entry], "model": "linear", "train": {"selection": "last"}}
    fit, trainer, splits = fitted(config_for(tmp_path, frame, AS_INPUT, **sections))

    y, groups = splits.train.labels, splits.train.groups.codes
    mu, oracle = np.zeros(len(y)), logistic(splits)
    for _ in range(3):
        predicted = oracle.predict(standardized(splits, splits.train))
        for group, label in itertools.product(range(3), range(2)):
            among = {"dp": y >= 0, "eop": y == 1, "eo": y == label}[constraint] & (groups >= 0)
            below = predicted[among].mean() - predicted[among & (groups == group)].mean()
            mu[(groups == group) & (y == label)] += 0.7 * below
        weights = 2 * expit(np.where(y == 1, 2 * mu, -2 * mu))
        oracle = logistic(splits, weights)
    np.testing.assert_allclose(fit.weights, weights)
    np.testing.assert_allclose(
        trainer.score(fit.predictor, splits.validation)[:, 0],
        oracle.decision_function(standardized(splits, splits.validation)),
        atol=1e-3,
    )


def test_label_bias_keeps_its_accuracy_where_the_multipliers_run_away():
    data, entry = {"name": "compas", "sensitive": "race"}, {"name": "label_bias", "rounds": 30}
    kept, last = (
        fitted({"data": data, "model": "linear", "methods": [entry], "train": train})[0].score
        for train in ({}, {"selection": "last"})
    )
    assert last.accuracy < 0.62 < kept.accuracy


@pytest.mark.parametrize(
    ("values", "edges"),
    [
        (range(12), [3, 7]),
        ([0] * 20 + [1, 2, 3], [0]),
        ([1, 2, 3] + [9] * 20, [3]),
        ([0] * 20 + [1, 2], [0, 1]),
        ([5, 5], []),
    ],
)
def test_ties_never_leave_a_varying_column_in_one_bin(values, edges):
    assert quantile_edges(np.array(values), 3).tolist() == edges


@pytest.mark.parametrize("name", ["modified_nb", "two_nb"])
def test_unmoved_naive_bayes_is_scikit_learn_s_and_sums_out_a_missing_group(tmp_path, name):
    frame = discrete_loans()
    frame.loc[::11, "sex"] = None
    entry = {"name": name, "step": 0, "smoothing": 2}
    fit, trainer, splits = fitted(config_for(tmp_path, frame, AS_INPUT, methods=[entry]))

    codes = frame.apply(lambda column: pd.factorize(column, sort=True)[0])
    train = codes.iloc[splits.train.positions].query("sex >= 0")
    rows = codes.iloc[splits.validation.positions]
    joint = np.log(pd.crosstab(train.sex, train.y).to_numpy() + 0.5) + np.zeros((len(rows), 2, 2))
    for group, column in itertools.product(range(2), ["income", "debt", "region"]):
        own, size = (
            train[train.sex == group] if name == "two_nb" else train,
            frame[column].nunique(),
        )
        bayes = CategoricalNB(alpha=2 / size, min_categories=size).fit(own[[column]], own.y)
        joint[:, group] += bayes.feature_log_prob_[0].T[rows[column]]
    by_group = np.diff(np.concatenate([joint, logsumexp(joint, 1, keepdims=True)], 1))
    assert rows.sex.min() == -1
    np.testing.assert_allclose(
        trainer.score(fit.predictor, splits.validation),
        by_group[np.arange(len(rows)), rows.sex],
        atol=1e-4,
    )


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_two_moves_of_the_priors_by_hand_whichever_group_is_favoured(order):
    # 80 rows are positive. First 70 are predicted so, then 85, and then the groups are level.
    predicted = iter(np.array([[10, 60], [10, 60], [25, 60], [40, 40]])[:, order])
    counts = np.array([[70, 30], [50, 50]])[order]
    moved, has_parity = balanced.balance(counts, lambda _: next(predicted), 0.1)
    np.testing.assert_allclose(moved[order], [[70 - 5, 30 + 5], [50 + 3.5, 50 - 3.5]])
    assert has_parity


def test_a_move_that_would_make_a_count_negative_is_undone():
    moved, has_parity = balanced.balance(
        np.array([[7, 3], [50, 50]]), lambda _: np.array([0, 9]), 0.1
    )
    assert (moved.tolist(), has_parity) == ([[2, 8], [50, 50]], False)


@pytest.mark.parametrize("name", ["modified_nb", "two_nb"])
def test_moved_naive_bayes_has_parity_on_the_training_rows(tmp_path, name):
    gaps = []
    for step in (0, 0.01):
        config = config_for(tmp_path, unfair_loans(), methods=[{"name": name, "step": step}])
        fit, trainer, splits = fitted(config)
        gaps.append(
            gap(fit.predictor.decide(trainer.score(fit.predictor, splits.train)), splits.train)
        )
    assert gaps[0] > 0.2
    assert -0.03 < gaps[1] <= 0


def test_the_flips_of_the_latent_label_by_hand():
    # Flipping (60 * 50 - 15 * 100) / 150 = 10 labels in each group makes both rates one half.
    counts = np.array([[35, 15], [40, 60]])
    expected = np.array([[[1, 10 / 25], [0, 15 / 25]], [[40 / 50, 0], [10 / 50, 1]]])
    np.testing.assert_allclose(latent.label_given_fair(counts), expected)
    np.testing.assert_allclose(latent.label_given_fair(counts[::-1]), expected[::-1])


def test_a_round_of_em_in_pandas_and_an_objective_that_never_falls(tmp_path):
    frame = discrete_loans()
    fit, trainer, splits = fitted(
        config_for(tmp_path, frame, methods=[{"name": "latent_nb", "rounds": 2}])
    )
    train = frame.iloc[splits.train.positions]

    def log_odds(fair):
        total = np.log((fair.sum() + 0.5) / ((1 - fair).sum() + 0.5))
        for column, (sign, share) in itertools.product(
            ["income", "debt", "region"], [(1, fair), (-1, 1 - fair)]
        ):
            count = share.groupby([train.sex, train[column]]).transform("sum")
            size = share.groupby(train.sex).transform("sum")
            total += sign * np.log((count + 1 / train[column].nunique()) / (size + 1))
        return total

    rows = model.Counter(model.BayesOptions(), splits)
    negative, positive = latent.label_given_fair(rows.counts)[rows.groups, rows.labels].T
    odds = np.exp(log_odds(train.y)) * positive
    expected = log_odds(odds / (odds + negative))
    np.testing.assert_allclose(
        trainer.score(fit.predictor, splits.train)[:, 0], expected, atol=1e-4
    )
    rises = np.diff([one.objective for one in itertools.islice(latent.estimates(rows), 30)])
    assert rises.min() > -1e-9
    assert rises.max() > 0.1


def test_the_cost_of_a_move_is_its_steps_and_its_flip():
    costs = fairmap.move_costs(np.array([[0, 0], [1, 2]]), flip_cost=2)
    assert costs.tolist() == [[0, 2, 3, 5], [2, 0, 5, 3], [3, 5, 0, 2], [5, 3, 2, 0]]


def test_the_map_meets_its_constraints_at_the_optimum_of_a_dense_program():
    joint = np.array([[20, 2, 14, 4, 0, 0], [6, 6, 4, 10, 4, 15], [5, 2, 3, 2, 2, 1]]) / 100
    costs, limits = fairmap.move_costs(np.arange(3)[:, None], 1), (0.2, 0.05)
    marginal = joint.sum(axis=0)

    def measures(moves):
        flows = joint[:, :, None] * moves
        rates = flows[:, :, 1::2].sum(axis=(1, 2)) / joint.sum(axis=1)
        costly = [(flows * (costs >= c)).sum(axis=(0, 2)) / marginal for c in (1, 2, 3)]
        bounded = np.append(np.subtract.outer(rates, rates), costly)
        return bounded, flows.sum(axis=(0, 1)), moves.sum(axis=2).ravel()

    bounds = np.append(np.full(9, 0.2), np.repeat([*limits, 0], 6))
    units = np.eye(108).reshape(-1, 3, 6, 6)
    bounded, arrivals, totals = (
        np.array(part).T for part in zip(*map(measures, units), strict=True)
    )
    best = linprog(
        np.append(np.zeros(108), np.full(6, 0.5)),
        np.block([[bounded, np.zeros((27, 6))], [arrivals, -np.eye(6)], [-arrivals, -np.eye(6)]]),
        np.concatenate([bounds, marginal, -marginal]),
        np.hstack([totals, np.zeros((18, 6))]),
        np.ones(18),
    )
    bounded, arrivals, totals = measures(mapping.solve_map(joint, costs, limits, 0.2))
    assert best.fun > 0.001
    assert abs(arrivals - marginal).sum() / 2 == pytest.approx(best.fun, abs=1e-4)
    assert (bounded <= bounds + 1e-6).all()
    np.testing.assert_allclose(totals, 1)


def test_an_infeasible_map_names_the_least_gap():
    # A tenth of each label's rows may flip: 0.05 of all, which is 0.1 of either group.
    joint, costs = np.array([[0.4, 0.1], [0.1, 0.4]]), 1 - np.eye(2)
    with pytest.raises(InfeasibleError, match=r"below 0\.400\. Raise epsilon"):
        mapping.solve_map(joint, costs, [0.1], 0.05)


def test_a_prediction_averages_over_the_map_and_over_a_missing_group():
    positive = np.array([[0.2, 0.6], [0.4, 0.8]])
    joint = np.array([[3, 1, 0, 0], [1, 1, 2, 2]]) / 10
    moves = np.stack([np.eye(4)] * 2)
    moves[0, 0] = [0.5, 0, 0.25, 0.25]
    found = fairmap.average_over_map(np.stack([1 - positive, positive], 2), joint, moves)
    moved = 0.75 * (0.2 + 0.6) / 2 + 0.25 * 0.2
    expected = [[moved, 0.6], [0.4, 0.8], [(4 * moved + 2 * 0.4) / 6, 0.8]]
    np.testing.assert_allclose(found[:, :, 1], expected)


def test_the_grid_skips_a_redundant_input_and_places_an_unseen_category(tmp_path):
    frame = loans(900).assign(copy=lambda frame: frame.debt)
    frame["income"] = np.where(frame.income > 36, "high", "low")
    splits = trainer_for(config_for(tmp_path, frame, methods=["fairmap"]))[0].data
    grid, cells = coarse.Grid.fit(splits, 2, 3)
    used = {splits.layout.features[place].name for place in grid.levels.inputs[grid.offsets != 0]}
    assert used == {"debt", "income"}
    rows = np.asarray(splits.features)[splits.train.positions]
    np.testing.assert_array_equal(grid.cells(rows), cells)
    unseen, commonest = rows.copy(), rows.copy()
    unseen[:, :2], commonest[:, :2] = 0, [1, 0]
    np.testing.assert_array_equal(grid.cells(unseen), grid.cells(commonest))


def test_fairmap_narrows_the_gap_that_it_leaves_without_a_bound(tmp_path):
    gaps = []
    for epsilon in (1, 0):
        entry = {"name": "fairmap", "epsilon": epsilon, "limits": 0.5, "inputs": 2}
        fit, trainer, splits = fitted(
            config_for(tmp_path, unfair_loans(), methods=[entry], **EXACT)
        )
        gaps.append(gap(expit(trainer.score(fit.predictor, splits.train)), splits.train))
    assert gaps[0] > 0.2
    assert abs(gaps[1]) < 0.06


@pytest.mark.parametrize(
    ("entry", "frame", "data", "message"),
    [
        ({"name": "fairmap", "steps": 30}, loans(), {}, "entries. Lower inputs or steps"),
        ("fairmap", loans(classes=3), {}, "two classes"),
        ("label_bias", loans(classes=3), {}, "two classes"),
        ("two_nb", loans(), {"sensitive": "region"}, "two groups"),
        ("ipw_s", loans(), {"sensitive": []}, "needs sensitive labels"),
        ("latent_nb", loans()[["sex", "y"]], AS_INPUT, "beside the sensitive column"),
    ],
)
def test_what_a_method_lacks_is_named_before_any_run(tmp_path, entry, frame, data, message):
    with pytest.raises(InputError, match=message):
        plan_for(config_for(tmp_path, frame, data, methods=[entry]))


def test_a_saved_model_matches_groups_by_name_and_refuses_to_go_without(tmp_path):
    config = config_for(tmp_path, unfair_loans(), methods=["two_nb"])
    run(config, tmp_path / "w")
    saved = SavedModel.load(tmp_path / "w/runs/two_nb/default/seed-0-by-sex").predictor
    assert saved.grouping == ("sex", ("f", "m"))
    rows = np.asarray(plan_for(config).tables[0].features)[[0, 0, 0, 0]]
    own = saved.logits(rows, sensitive={"sex": Categories(np.array([0, 1, -1, -1]), ("f", "m"))})
    new = Categories(np.array([2, 0, 1, -1]), ("M", "other", "f"))
    np.testing.assert_array_equal(saved.logits(rows, sensitive={"sex": new}), own)
    assert len(np.unique(own)) == 3
    with pytest.raises(InputError, match="'sex' of each row"):
        saved.logits(rows)


def test_a_method_that_did_not_declare_it_gets_no_groups_at_prediction(tmp_path, monkeypatch):
    undeclared = dataclasses.replace(METHODS["two_nb"], sensitive_use="train")
    monkeypatch.setitem(METHODS, "two_nb", undeclared)
    with pytest.raises(InputError, match="sensitive_use='predict'"):
        run(config_for(tmp_path, methods=["two_nb"]), tmp_path / "w")
