"""One run, from its splits to the files that it leaves."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax import storage
from fairjax.data import Rows, Splits
from fairjax.engine import DivergedError, Fit, Judge, Predictor, Trainer
from fairjax.engine.calibration import Calibration
from fairjax.errors import InputError
from fairjax.experiment.evaluation import evaluate, with_training_weights
from fairjax.experiment.plan import Run, use_in_fitting
from fairjax.experiment.provenance import flatten_options, without_paths
from fairjax.experiment.saved_model import SavedModel
from fairjax.experiment.workdir import Outputs, library_versions
from fairjax.influence import SolveError
from fairjax.methods import METHODS
from fairjax.reporting.records import Result
from fairjax.reporting.settings import describe

_COLLAPSED = (
    "The model predicts nearly one class or is no better than chance, as were all the others to "
    "choose from, so its gaps mean nothing. Train longer, or set train.threshold to base_rate."
)
_NOTHING_HIDDEN = (
    "No sensitive column is an input, so none was hidden. See data.sensitive_as_input."
)


FIT_ERRORS = (DivergedError, SolveError)  # They stop one run, and not the others.


class Trained(NamedTuple):
    """What a run has before any test row is read."""

    fits: dict[str, Fit]  # By their tuned values.
    tuned: str  # The chosen one's.
    model: SavedModel
    selection: str
    notices: list[str]


def fit_run(run: Run, splits: Splits, make_trainer: Callable[..., Trainer]) -> Trained:
    """Fits every candidate, chooses one, and calibrates it."""
    method, attribute = METHODS[run.method], run.id.attribute
    validation = splits.visible_to(run.sensitive_use, attribute).validation
    fits: dict[str, Fit] = {}
    notices: list[str] = []
    for number, (tuned, recipe) in enumerate(run.candidates.items()):
        data = splits.visible_to(use_in_fitting(run.method, recipe), attribute)
        judge = Judge(recipe.train, splits.class_shares, validation)
        trainer = make_trainer(data, recipe.model, recipe.train, judge, prefix=f"{number}-")
        if method.hides_sensitive_inputs and recipe.data.sensitive_as_input:
            trainer = trainer.using(data=data.without_inputs(run.table.sensitive))
        try:
            fit = method.train(recipe.options, trainer.data, trainer)
            fits[tuned] = fit._replace(seconds=fit.seconds + sum(trainer.other_seconds))
        except FIT_ERRORS as error:
            if not fits and number == len(run.candidates) - 1:
                raise
            notices.append(f"Tuning skipped {tuned}: {error}.")

    tuned = _choose(fits, judge)
    fit = fits[tuned]
    if fit.predictor.grouping and run.sensitive_use != "predict":
        raise InputError(
            f"Method {run.method!r} made a model that predicts by group. Register it with "
            "sensitive_use='predict'."
        )
    calibration = _calibrate(fit.predictor, run, splits)
    model = SavedModel(fit.predictor, run.table.layout, run.table.labels.names, calibration)
    notices += [_COLLAPSED, *fit.notices] if fit.score.collapsed else fit.notices
    return Trained(fits, tuned, model, judge.name, notices)


def train_run(
    run: Run, splits: Splits, test: Rows, make_trainer: Callable[..., Trainer]
) -> Outputs:
    """Fits a run's model, and measures it."""
    fits, tuned, model, selection, notices = fit_run(run, splits, make_trainer)
    fit, recipe, method = fits[tuned], run.candidates[tuned], METHODS[run.method]
    classes, calibration, test = model.classes, model.calibration, test.about(run.id.attribute)
    among_inputs = recipe.data.sensitive_as_input and bool(run.table.sensitive)
    if method.hides_sensitive_inputs and not among_inputs:
        notices.append(_NOTHING_HIDDEN)
    files = model.files() | _log("log.csv", {key: one.log for key, one in fits.items()})

    measurements, undefined = evaluate(fit.predictor, run.table, test, calibration)
    if fit.weights is not None:
        measurements = with_training_weights(measurements, splits, fit.weights)
    cut = np.array([[fit.score.cut]])
    result = Result(
        method=run.id.label,
        name=run.method,
        setting=run.id.setting,
        point=run.point,
        data=without_paths("data", recipe.data.model_dump(mode="json"))
        | {"sha256": run.table.sha256},
        fitting=flatten_options(model=run.recipe.model, train=run.recipe.train),
        seed=run.id.seed,
        sensitive_use=run.sensitive_use,
        sensitive_as_input=among_inputs and not method.hides_sensitive_inputs,
        selection=selection,
        epoch=fit.score.epoch,
        tuned=tuned,
        threshold=Calibration().probabilities(cut)[0, 1] if len(classes) == 2 else None,
        calibrated_threshold=calibration.probabilities(cut)[0, 1] if len(classes) == 2 else None,
        n_train=len(splits.train.positions),
        n_test=len(test.positions),
        train_seconds=sum(candidate.seconds for candidate in fits.values()),
        classes=list(classes),
        measurements=measurements,
        notices=[*notices, *undefined],
        versions=library_versions(),
    )
    if not (search := fit.search):
        return Outputs(result, files, private={})

    tried = {key: one.search.candidates for key, one in fits.items() if one.search}
    files |= _log("search.csv", tried)
    by_row = {"row_id": run.table.row_ids[splits.train.positions], **search.by_row}
    if (own := splits.train.sample_weights) is not None and "sample_weight" in by_row:
        by_row["sample_weight"] = (by_row["sample_weight"] * own).astype(np.float32)
    unweighted = measurements
    if search.chosen:
        before = _calibrate(search.unweighted, run, splits)
        unweighted, _ = evaluate(search.unweighted, run.table, test, before)
    searched = {
        "selection": search.rule,
        "tuned": ",".join(dict.fromkeys(filter(None, [tuned, describe(search.chosen)]))),
        "unweighted": unweighted,
        "predicted_change": search.predicted_change,
        "achieved_change": search.achieved_change,
    }
    private = {"weights.csv": storage.numbers_to_csv(by_row)}
    return Outputs(result.model_copy(update=searched), files, private)


def _calibrate(predictor: Predictor, run: Run, splits: Splits) -> Calibration:
    rows = splits.visible_to(run.sensitive_use, run.id.attribute).validation
    logits = predictor.logits(run.table.features, rows.positions, rows.sensitive)
    return Calibration.fit(logits, rows.labels)


def _choose(fits: Mapping[str, Fit], judge: Judge) -> str:
    """Searches go by their own rule, all against the most accurate of their unweighted models."""
    if searches := {tuned: fit.search for tuned, fit in fits.items() if fit.search}:
        cost = max(searches.values(), key=lambda search: search.unweighted_accuracy).cost
        return min(searches, key=lambda tuned: cost(searches[tuned].standing))
    return list(fits)[judge.choose_fit([fit.score for fit in fits.values()])]


def _log(name: str, by_tuned: Mapping[str, Sequence[Mapping[str, Any]]]) -> dict[str, str]:
    rows = [{**({"tuned": key} if key else {}), **row} for key in by_tuned for row in by_tuned[key]]
    return {name: storage.to_csv(rows)} if rows else {}
