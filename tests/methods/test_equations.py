"""A worked example of each rule of the first paper's baselines and ablations."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from scipy import optimize, special

from fairjax import weights
from fairjax.data import Rows, Scaling, Splits
from fairjax.engine import Step, Trainer
from fairjax.methods.ablations import (
    dynamic_frozen,
    eo_groups,
    instance,
    loss_groups,
    random_groups,
)
from fairjax.methods.boosting import grownet
from fairjax.methods.dynamic import Remembering
from fairjax.methods.robust import arl, chi2_dro, fairrf, focal, group_dro
from fairjax.methods.two_models import bpa, dfa, lff
from fairjax.methods.two_models.difficulty import Difficulty
from fairjax.methods.two_models.twins import Twins
from fairjax.models import Linear
from tests.helpers import config_for, fitted, loans, standardized

close = np.testing.assert_allclose

# Four rows and a spare slot, whose values would show in any mean that forgot the mask.
LABELS = np.array([0, 0, 1, 1, 1])
LOSSES = np.array([0.2, 1.0, 0.4, 2.4, 9.0])
INPUTS = np.array([[1.0, 0], [-1, 2], [0.5, 1], [2, -1], [50, 50]])
AS_GIVEN = Scaling(np.zeros(2, np.float32), np.ones(2, np.float32))
RAW = {"smoothing": 0, "history": 1, "cut": 0.0, "normalization": "none", "per_class": False}


def logits_for(losses, labels):
    return (np.log(np.expm1(losses)) * (1 - 2 * labels))[:, None]


def step_of(logits=None, model=None, number=10, labels=LABELS, spare=1):
    inputs = jnp.array(INPUTS)
    features = model.embed(inputs) if model else inputs
    if logits is None:
        logits = model.head(features) if model else logits_for(LOSSES, LABELS)
    logits, labels = jnp.asarray(logits), jnp.array(labels)
    rows = jnp.arange(len(labels)).at[len(labels) - spare :].set(-1)
    outputs = (features, logits, weights.cross_entropy(logits, labels))
    batch = (inputs, labels, jnp.ones(len(labels)), rows)
    return Step(model, *batch, *outputs, jnp.array(number), 10, jnp.array(4))


def log_loss(logits, labels=LABELS[:4]):
    return np.logaddexp(0, logits * (1 - 2 * labels))


def test_focal_loss_and_its_slope_at_a_certain_row():
    expected = np.mean((1 - np.exp(-LOSSES[:4])) ** 2 * LOSSES[:4])
    close(focal.focal_loss(step_of(), None, 2.0).value, expected, rtol=1e-5)
    certain = 200.0 * (2 * LABELS[:, None] - 1)
    assert np.isfinite(
        jax.grad(lambda z: focal.focal_loss(step_of(z), None, 0.5).value)(certain)
    ).all()


@pytest.mark.parametrize("k_squared", [1.02, 1.5, 3, 10, 33])
def test_chi2_weights_are_the_gradient_at_the_best_eta(k_squared):
    losses, labels = np.random.default_rng(0).exponential(size=65), np.ones(65, int)
    found = chi2_dro.chi2_loss(step_of(logits_for(losses, labels), labels=labels), None, k_squared)

    def bound(eta):
        return np.sqrt(k_squared * np.mean(np.maximum(losses[:64] - eta, 0) ** 2)) + eta

    best = optimize.minimize_scalar(bound, bounds=(-20, 9), options={"xatol": 1e-9})
    excess = np.maximum(losses[:64] - best.x, 0)
    close(found.weights[:64], excess / excess.mean(), atol=2e-3)
    close(found.value, best.fun, rtol=1e-5)


def test_chi2_with_a_ball_larger_than_the_batch_takes_the_worst_row():
    close(chi2_dro.chi2_loss(step_of(), None, 163.0).weights, [0, 0, 0, 4, 0], atol=1e-6)


def test_group_dro_moves_q_before_it_descends():
    options = group_dro.GroupDroOptions(eta=0.5, adjustment=2)
    objective = group_dro.objective(options, np.array([0, 0, 2, 3]))  # Cell 1 is empty.
    found = objective.loss(step_of(), objective.state, **jax.tree.map(jnp.array, objective.inputs))
    means = np.array([0.6, 0.4, 2.4])
    shares = special.softmax(0.5 * (means + 2 / np.sqrt([2, 1, 1])))
    close(np.exp(found.state.log_shares), np.insert(shares, 1, 0), atol=1e-6)
    close(found.value, shares @ means, rtol=1e-5)


def test_labelled_and_unlabelled_rows_count_by_their_shares_of_the_batch():
    objective = group_dro.objective(group_dro.GroupDroOptions(eta=0), np.array([0, 0, -1, 1]))
    step = step_of()._replace(weights=jnp.array([7, 7, 3.0, 7, 7]))
    found = objective.loss(step, objective.state, **jax.tree.map(jnp.array, objective.inputs))
    close(found.value, 3 / 4 * (0.6 + 2.4) / 2 + 1 / 4 * 3 * 0.4, rtol=1e-5)


@pytest.mark.parametrize(
    ("blanks", "labelled", "expected"), [(0, None, 0.1), (3, None, 1), (3, 0.5, 0.5)]
)
def test_semi_supervised_keeps_a_share_of_the_known_groups(
    tmp_path, monkeypatch, blanks, labelled, expected
):
    frame = loans()
    frame.loc[frame.index % 4 < blanks, "sex"] = None
    seen, objective = [], group_dro.objective
    monkeypatch.setattr(group_dro, "objective", lambda o, c: seen.append(c) or objective(o, c))
    entry = {"name": "semi_supervised", "labelled": labelled}
    *_, splits = fitted(config_for(tmp_path, frame, methods=[entry]))
    known = frame.sex.notna().to_numpy()[splits.train.positions]
    assert (seen[0] >= 0).sum() == round(expected * known.sum())
    assert known[seen[0] >= 0].all()


def test_arl_weights_and_the_adversarys_first_step():
    start = np.array([0.3, -0.2, 0.1, -0.4])

    def weights_at(values):
        scores = special.expit(INPUTS[:4] @ values[:2] + values[2:][LABELS[:4]])
        return 1 + scores / scores.mean()

    adversary = (jnp.array(start[:2]), jnp.array(start[2:]))
    state = (adversary, optax.adagrad(0.0).init(adversary))
    found = arl.arl_loss(step_of(), state, AS_GIVEN, 0.5, 10)
    close(found.weights[:4], weights_at(start), rtol=1e-5)
    slope = optimize.approx_fprime(start, lambda values: weights_at(values) @ LOSSES[:4] / 4)
    close(np.concatenate(found.state[0]), start + 0.5 * slope / np.sqrt(0.1 + slope**2), atol=1e-4)
    waiting = arl.arl_loss(step_of(), state, AS_GIVEN, 0.5, 11)
    close(waiting.weights, 1)
    close(np.concatenate(waiting.state[0]), start, rtol=1e-6)


def test_fairrf_penalty_and_shares():
    places, shares = jnp.arange(2), jnp.array([0.25, 0.75])
    found = fairrf.fairrf_loss(step_of(), shares, places, places, AS_GIVEN, 0.3, 2.0)
    logits = logits_for(LOSSES, LABELS)[:4, 0]
    penalties = abs(np.cov(logits, INPUTS[:4].T, bias=True)[0, 1:])
    close(found.value, 1 + 0.3 * (penalties @ [0.25, 0.75]), rtol=1e-5)
    first = optimize.minimize_scalar(
        lambda x: penalties @ [x, 1 - x] + 2 * (x**2 + (1 - x) ** 2), bounds=(0, 1)
    )
    close(found.state, [first.x, 1 - first.x], atol=1e-4)
    early = fairrf.fairrf_loss(step_of(number=9), shares, places, places, AS_GIVEN, 0.3, 2.0)
    close(early.value, 1, rtol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_distillation_trains_on_the_mixed_targets(tmp_path, monkeypatch, classes):
    teacher = np.random.default_rng(0).normal(size=(180, 1 if classes == 2 else 3))
    monkeypatch.setattr(Trainer, "score", lambda *_: teacher)
    entry = {"name": "distillation", "alpha": 0.6, "temperature": 2, "teacher_epochs": 1}
    train = {"epochs": 300, "batch_size": 999, "learning_rate": 0.05, "selection": "last"}
    entry |= {"teacher_hidden": [2], "train": train}
    config = config_for(tmp_path, loans(classes=classes), methods=[entry], model="linear")
    fit, _, splits = fitted(config)

    def probabilities(logits):
        return special.softmax(np.pad(logits, ((0, 0), (classes == 2, 0))), axis=1)

    targets = 0.6 * probabilities(teacher / 2) + 0.4 * np.eye(classes)[splits.train.labels]
    student = probabilities(fit.predictor.logits(splits.features, splits.train.positions))
    # The gradient of cross-entropy against those targets vanishes at the optimum.
    close(standardized(splits, splits.train).T @ (student - targets) / 180, 0, atol=1e-3)


def test_jtt_gives_the_first_models_errors_extra_copies(tmp_path):
    once = config_for(tmp_path, methods=["erm"], train={"epochs": 2, "selection": "last"})
    first, _, splits = fitted(once)
    wrong = (
        first.predictor.logits(splits.features, splits.train.positions)[:, 0] > 0
    ) != splits.train.labels
    fit, *_ = fitted(
        config_for(tmp_path, methods=[{"name": "jtt", "first_epochs": 2, "upweight": 3}])
    )
    close(fit.weights, np.where(wrong, 4, 1) * 180 / (180 + 3 * wrong.sum()), rtol=1e-6)


def test_bpa_weights_by_stored_losses_once_every_row_has_one():
    stored = np.array([1 / 3, 1])
    state = bpa.Memory(*map(jnp.array, ([0, 0, 0, 1], [1.0, 2, 3, 4], [3.0, 1], stored)))
    ratios = np.array([1 / 3] * 3 + [1]) / 0.5
    sharpened = ratios * np.exp(0.05 * ratios)
    # Every tenth step gets new ratios, once the first epoch is over.
    for number, epoch_steps, following in (
        (9, 11, stored),
        (9, 10, [1.6 / 9, 2.4]),
        (10, 10, stored),
    ):
        step = step_of(number=number)._replace(steps_per_epoch=epoch_steps)
        found = bpa.bpa_loss(step, state, 0.05)
        close(found.weights[:4], sharpened / sharpened.mean(), rtol=1e-5)
        close(found.state.by_group, following, rtol=1e-5)
        close(found.state.losses, LOSSES[:4], rtol=1e-5)


def test_clusters_follow_direction_within_each_class(tmp_path, monkeypatch):
    fit, trainer, splits = fitted(config_for(tmp_path, methods=["erm"]))
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 180)
    features = np.eye(3)[truth] * rng.uniform(0.1, 50, (180, 1))
    monkeypatch.setattr(Trainer, "embed", lambda *_: features)
    found = bpa.find_clusters(trainer, fit.predictor, 3)
    assert len(set(zip(splits.train.labels, truth, found, strict=True))) == 6
    assert len(set(zip(splits.train.labels, found, strict=True))) == 6


@pytest.mark.parametrize(("name", "models"), [("bpa", 1), ("bpa_dynamic", 6)])
def test_only_bpa_dynamic_clusters_again_after_each_epoch(tmp_path, monkeypatch, name, models):
    seen, find = set(), bpa.find_clusters

    def spy(trainer, predictor, count):
        seen.add(predictor.arrays()["params/layers/0/kernel"].tobytes())
        return find(trainer, predictor, count)

    monkeypatch.setattr(bpa, "find_clusters", spy)
    fitted(config_for(tmp_path, methods=[name]))
    assert len(seen) == models


def twins_of(kind, debiased, biased):
    model = kind(base=Linear()).build(AS_GIVEN, jnp.zeros(1), nnx.Rngs(0))
    model.debiased.head.kernel[...] = jnp.array(debiased)[:, None]
    model.biased.head.kernel[...] = jnp.array(biased)[:, None]
    return model


def no_difficulty():
    rows = Rows(np.arange(4), LABELS[:4], {})
    return jax.tree.map(jnp.array, Difficulty.start(Splits(None, AS_GIVEN, 2, rows, rows)))


def relative_difficulty(biased, debiased):
    u_b, u_d = (one / np.repeat(one.reshape(2, 2).max(axis=1), 2) for one in (biased, debiased))
    return u_b / (u_b + u_d)


def test_lff_weights_averages_and_gradient():
    debiased, biased = [0.5, -1.0], [-0.3, 0.8]
    model = twins_of(Twins, debiased, biased)
    l_d, l_b = (log_loss(INPUTS[:4] @ kernel) for kernel in (debiased, biased))
    found = lff.lff_loss(step_of(model=model), no_difficulty(), 0.7)
    by_row = relative_difficulty(l_b, l_d)
    close(found.weights[:4], by_row, rtol=1e-5)

    slopes = nnx.grad(lambda m: lff.lff_loss(step_of(model=m), no_difficulty(), 0.7).value)(model)
    for part, kernel, loss in (
        ("debiased", debiased, lambda k: np.mean(by_row * log_loss(INPUTS[:4] @ k))),
        ("biased", biased, lambda k: np.mean(1 - np.exp(-0.7 * log_loss(INPUTS[:4] @ k)))),
    ):
        found_slope = slopes[part]["layers"][0]["kernel"][...][:, 0]
        close(found_slope, optimize.approx_fprime(kernel, loss), atol=1e-5)

    swapped = lff.lff_loss(step_of(model=twins_of(Twins, biased, debiased)), found.state, 0.7)
    averages = 0.7 * l_b + 0.3 * l_d, 0.7 * l_d + 0.3 * l_b
    close(swapped.weights[:4], relative_difficulty(*averages), rtol=1e-5)


def test_improved_lff_trains_only_erms_head(tmp_path):
    erm, improved = (
        fitted(config_for(tmp_path, methods=[entry], train={"selection": "last"}))[0].predictor
        for entry in ("erm", {"name": "lff", "improved": True})
    )
    changed = [k for k, array in improved.arrays().items() if (array != erm.arrays()[k]).any()]
    assert changed == ["params/layers/1/bias", "params/layers/1/kernel"]


@pytest.mark.parametrize(("number", "swap"), [(7, 0), (8, 0.1)])
def test_dfa_loss_before_and_after_its_warmup(number, swap):
    debiased, biased = np.array([[0.5, -1.0, 0.2, 0.1], [0.4, 0.0, -0.3, 0.8]])
    step = step_of(model=twins_of(dfa.Disentangled, debiased, biased), number=number)
    found = dfa.dfa_loss(step, no_difficulty(), **dfa.DfaOptions(lambda_dis=3).model_dump())

    def losses(others):
        both = np.hstack([INPUTS[:4], INPUTS[others]])
        return log_loss(both @ biased, LABELS[others]), log_loss(both @ debiased)

    def total(others, share):
        l_b, l_d = losses(others)
        by_row = relative_difficulty(*losses([0, 1, 2, 3]))
        return np.mean(by_row * l_d + share * 0.7 * np.exp(-0.7 * l_b) * l_b)

    close(found.value, total([0, 1, 2, 3], 3) + swap * total([1, 2, 3, 0], 2), rtol=1e-5)


def test_dfa_keeps_each_head_from_the_other_encoder():
    step = step_of(model=twins_of(dfa.Disentangled, [0.5, -1.0, 0.2, 0.1], [0.4, 0.3, -0.3, 0.8]))
    options = dfa.DfaOptions(lambda_dis=0, lambda_swap_biased=0).model_dump()
    slopes = jax.grad(
        lambda z: dfa.dfa_loss(step._replace(features=z), no_difficulty(), **options).value
    )(step.features)
    assert slopes[:4, :2].all()
    assert not slopes[:, 2:].any()


@pytest.mark.parametrize(("number", "trained"), [(20, [False, True]), (30, [True, True])])
def test_grownet_fits_the_newton_step_and_then_corrects(number, trained):
    model = grownet.GrowNet(stages=2, width=8).build(AS_GIVEN, jnp.array([0.3]), nnx.Rngs(0))
    model.outputs[...] = jnp.linspace(-1, 1, 18).reshape(2, 9)
    model.rate[...] = jnp.array(0.5)
    first, second = 0.5 * np.asarray(model.embed(jnp.array(INPUTS)))[:4].T
    before, signs = 0.3 + first, 2 * LABELS[:4] - 1
    curvature = special.expit(before) * special.expit(-before)
    target = signs * (1 + np.exp(-signs * before))
    newton = curvature * ((second - target) ** 2 - target**2)  # But for a constant.
    value, slopes = nnx.value_and_grad(
        lambda m: grownet.grownet_loss(step_of(model=m, number=number), None).value
    )(model)
    close(value, np.mean(log_loss(before + second) if trained[0] else newton), rtol=1e-5)
    logits = grownet.grownet_loss(step_of(model=model, number=number), None).logits
    close(logits[:4, 0], before + second, rtol=1e-5)
    assert slopes["kernels"][...].any(axis=(1, 2, 3)).tolist() == trained
    assert bool(slopes["rate"][...]) == trained[0]


def refreshed(update, state, losses=LOSSES[:4], labels=LABELS[:4], **options):
    logits = jnp.array(logits_for(np.array(losses), labels))
    return update(state, logits, jnp.array(labels), **RAW | options)[0]


def test_frozen_groups_keep_their_rows_and_refresh_their_losses():
    state = Remembering(*weights.init(4), np.zeros(4, bool))
    state = refreshed(dynamic_frozen.update, state)
    close(state.weights, [0.15, 0.85, 0.15, 0.85], rtol=1e-5)
    state = refreshed(dynamic_frozen.update, state, [3, 0.1, 1, 0.3])
    close(state.weights, [1, 0.1, 1, 0.1], rtol=1e-5)


def test_random_groups_are_new_halves_with_equation_6():
    losses, labels = np.random.default_rng(0).exponential(size=2000), np.ones(2000, int)
    state, halves = Remembering(*weights.init(2000), np.uint32(0)), []
    for _ in range(2):
        state = refreshed(random_groups.update, state, losses, labels)
        halves.append(half := np.asarray(state.weights == state.weights[0]))
        for rows in (half, ~half):
            close(state.weights[rows], losses[rows].mean() / rows.sum(), rtol=1e-4)
    close([halves[0].mean(), np.mean(halves[0] == halves[1])], 0.5, atol=0.04)


def test_loss_groups_and_instance():
    mean_one = {"normalization": "dataset"}
    by_halves = refreshed(loss_groups.update, weights.init(4), count=2, **mean_one)
    close(by_halves.weights, [0.3, 1.7, 0.3, 1.7], rtol=1e-5)
    close(refreshed(instance.update, weights.init(4), **mean_one).weights, LOSSES[:4], rtol=1e-5)
    by_class = refreshed(instance.update, weights.init(4), normalization="class")
    close(by_class.weights, LOSSES[:4] / [0.6, 0.6, 1.4, 1.4], rtol=1e-5)


def test_order_statistics_are_those_of_a_sort():
    values = np.random.default_rng(0).lognormal(0, 9, 500).astype(np.float32).round(3)
    ranks = np.arange(500)
    np.testing.assert_array_equal(loss_groups.smallest(jnp.array(values), ranks), np.sort(values))


def test_eo_groups_keeps_the_candidate_with_the_widest_gap():
    groups, labels = np.array([0, 0, 1, 1, 0, 1, 2]), np.array([0, 0, 0, 0, 1, 1, 1])
    wrong = np.array([1, 0, 0, 0, 1, 0, 0], bool)
    close(eo_groups.odds_gap(groups, 3, labels, 2, wrong), (0.5 + 1 + 1 + 0) / 4)

    rng = np.random.default_rng(0)
    losses, (labels, groups) = rng.exponential(size=4000), rng.integers(0, 2, (2, 4000))
    gaps = []
    for candidates in (1, 50):
        state = Remembering(*weights.init(4000), (jnp.array(groups), np.uint32(0)))
        state = refreshed(eo_groups.update, state, losses, labels, count=2, candidates=candidates)
        close(np.mean(state.memory[0] != groups), 0.3 / 2, atol=0.02)
        gaps.append(eo_groups.odds_gap(state.memory[0], 2, labels, 2, losses > np.log(2)))
    assert gaps[1] > gaps[0]
