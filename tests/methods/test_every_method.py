"""The suite that every registered method passes."""

import dataclasses
import functools

import numpy as np
import pytest

from fairjax.engine import Checkpoints
from fairjax.experiment import SavedModel
from fairjax.methods import METHODS
from tests.helpers import config_for, fitted, loans, plan_for, run

every_method = pytest.mark.parametrize("name", METHODS)

# So that each method does its own work within four epochs of a small table.
SMALL = {
    "arl": {"warmup_steps": 3, "adversary_rate": 1},
    "costfree": {"tau": 1},
    "iffair_diverse": {"tau": 1},
    "iffair_uniform": {"tau": 1, "target": "loss"},
    "distillation": {"teacher_hidden": [8]},
    "fairmap": {"limits": 1, "inputs": 2},
    "grownet": {"stages": 2, "width": 4},
    "label_bias": {"rounds": 4},
    "semi_supervised": {"labelled": 0.5},
    "xrm": {"twin_epochs": 2},
}
NO_WEIGHTED_EPOCH = {"warmup": 4}
NEUTRAL = {
    "arl": {"warmup_steps": 999},
    "chi2_dro": {"alpha": 1},
    "distillation": {"alpha": 0},
    "dynamic": NO_WEIGHTED_EPOCH,
    "dynamic_frozen": NO_WEIGHTED_EPOCH,
    "eo_groups": {"clusters": 1, "pace": None},
    "fairrf": {"eta": 0},
    "focal": {"gamma": 0},
    "instance": NO_WEIGHTED_EPOCH,
    "jtt": {"upweight": 0},
    "label_bias": {"step": 0},
    "loss_groups": {"groups": 1, "pace": None},
    "random_groups": NO_WEIGHTED_EPOCH,
    "semi_supervised": NO_WEIGHTED_EPOCH | {"labelled": 0},
    "iffair_uniform": {"weight": 1},
    "iffair_diverse": {"lambda_f": 1, "lambda_u": 1},
    "costfree": {"beta": 0, "gamma": 0, "alpha": 0},
}
# Four devices do not divide a batch of 30, and 30 does not divide the 181 training rows.
TRAIN = {"epochs": 4, "batch_size": 30, "selection": "last"}


def biased_loans():
    """With an input that gives the group away, so that there is a gap to narrow."""
    frame = loans(301)
    frame.loc[(frame.sex == "f") & (frame.index % 3 == 0), "y"] = 0
    return frame.assign(height=(frame.sex == "m") + np.random.default_rng(0).normal(0, 0.3, 301))


def config_of(folder, name, frame=None, **options):
    entry = {"name": name} | SMALL.get(name, {}) | options
    return config_for(
        folder, biased_loans() if frame is None else frame, methods=[entry], train=TRAIN
    )


def logits_of(config, **options):
    """Of the validation rows."""
    fit, trainer, splits = fitted(config, **options)
    return trainer.score(fit.predictor, splits.validation)


@pytest.fixture(scope="module")
def usual(tmp_path_factory):
    return functools.cache(lambda name: logits_of(config_of(tmp_path_factory.mktemp(name), name)))


@every_method
def test_it_learns_and_its_saved_model_decides_alike(tmp_path, name, usual):
    config = config_of(tmp_path, name)
    (result,) = run(config, tmp_path / "w").results
    assert result.measurements[0].metrics["auc"] > 0.7
    saved = SavedModel.load(next((tmp_path / "w/runs" / name / "default").iterdir()))
    _, trainer, splits = fitted(config)
    network = saved.predictor.network._replace(mesh=trainer.launcher.mesh)
    predictor = dataclasses.replace(saved.predictor, network=network)
    np.testing.assert_allclose(trainer.score(predictor, splits.validation), usual(name), atol=1e-5)


@every_method
def test_an_empty_cell_is_refused_beforehand_or_gives_finite_scores(tmp_path, name):
    frame = biased_loans()
    frame.loc[frame.y == 1, "sex"] = "m"
    config = config_of(tmp_path, name, frame)
    if METHODS[name].compares_two_groups:
        with pytest.raises(ValueError, match="has none of class"):
            plan_for(config)
    else:
        assert np.isfinite(logits_of(config)).all()


@every_method
def test_an_empty_error_set_gives_finite_scores(tmp_path, name):
    frame = biased_loans().assign(debt=lambda frame: 10 * frame.y)
    assert np.isfinite(logits_of(config_of(tmp_path, name, frame))).all()


@pytest.mark.parametrize("name", NEUTRAL)
def test_at_its_neutral_setting_it_is_erm_and_otherwise_not(tmp_path, name, usual):
    erm = logits_of(config_of(tmp_path, "erm", train={"refit_head": METHODS[name].refit_head}))
    neutral = logits_of(config_of(tmp_path, name, **NEUTRAL[name]))
    np.testing.assert_allclose(neutral, erm, atol=2e-4)
    assert abs(usual(name) - erm).max() > 2e-3


class Interrupted(Exception):
    pass


@every_method
def test_a_resume_changes_nothing(tmp_path, name, usual):
    config, epochs = config_of(tmp_path, name), []

    def stop_at_every_third_epoch():
        epochs.append(None)
        if len(epochs) % 3 == 0 and len(epochs) < 7:
            checkpoints.save()
            raise Interrupted

    while True:
        checkpoints = Checkpoints(tmp_path / "checkpoints", every_seconds=1e9)
        try:
            resumed = logits_of(config, checkpoints=checkpoints, on_epoch=stop_at_every_third_epoch)
            break
        except Interrupted:
            continue
    np.testing.assert_array_equal(resumed, usual(name))


@every_method
def test_four_devices_agree_with_one(tmp_path, name, usual):
    np.testing.assert_allclose(
        logits_of(config_of(tmp_path, name), devices=4), usual(name), atol=2e-3
    )


@every_method
def test_it_is_blind_to_the_labels_that_it_did_not_declare(tmp_path, name):
    """Through the runner, which is what withholds them."""
    frame, config = biased_loans(), config_of(tmp_path / "a", name)
    (planned,) = plan_for(config).runs
    _, _, splits = fitted(config)
    declared = {"none": [], "validation": [splits.validation]}.get(
        planned.sensitive_use, [splits.validation, splits.train]
    )
    hidden = ~frame.index.isin([row for rows in declared for row in rows.positions])
    frame.loc[hidden, "sex"] = np.random.default_rng(1).permutation(frame.sex[hidden].to_numpy())
    models, gaps = [], []
    for folder, one in (("a", config), ("b", config_of(tmp_path / "b", name, frame))):
        (result,) = run(one, tmp_path / folder / "w").results
        gaps.append(result.measurements[0].metrics["eo_sum"])
        models.append(dict(np.load(next((tmp_path / folder / "w").rglob("model.npz")))))
    np.testing.assert_equal(*models)
    assert gaps[0] != gaps[1]
