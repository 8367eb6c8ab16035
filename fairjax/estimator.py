"""The engine as a scikit-learn classifier, and as a source of weights for other learners."""

import warnings
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from fairjax.data import Categories
from fairjax.data.cache import caching_compilations
from fairjax.data.columns import to_column
from fairjax.data.files import Chunks
from fairjax.data.groups import CROSS
from fairjax.errors import InputError
from fairjax.experiment.in_memory import TERMS, Columns, Job
from fairjax.scoring.scorer import Scorer

_BATCH_SIZE, _LEAST_BATCH_SIZE, _LEAST_STEPS = 128, 8, 24
_FOLDS = 4
_NOT_OPTIONS = ("name", "model", "train", "sweep", "tune")


class FairClassifier(ClassifierMixin, BaseEstimator):
    """Trains any method of fairjax. See docs/api.md.

    Args:
        method: Its name, as `python -m fairjax.main --list methods` shows it.
        options: The method's own, such as `{"budget": 0.02}`.
        model: A config's `model`: a name, or a dictionary such as `{"hidden": [32, 32]}`.
        epochs: Passes over the training rows.
        batch_size: By default 128, or fewer where an epoch would otherwise have few steps.
        learning_rate: Of the optimiser.
        train: Any other keys of a config's `train`, such as `{"threshold": 0.3}`.
        validation_fraction: Of the rows, held out to select the model and to calibrate it.
        random_state: Draws those rows, the initial parameters and the order of batches.
    """

    __metadata_request__fit: ClassVar = {"sensitive_features": True}

    def __init__(
        self,
        method: str = "dynamic",
        *,
        options: dict[str, Any] | None = None,
        model: str | dict[str, Any] = "mlp",
        epochs: int = 30,
        batch_size: int | None = None,
        learning_rate: float = 1e-3,
        train: dict[str, Any] | None = None,
        validation_fraction: float = 0.25,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method, self.options, self.model, self.train = method, options, model, train
        self.epochs, self.batch_size, self.learning_rate = epochs, batch_size, learning_rate
        self.validation_fraction, self.random_state = validation_fraction, random_state

    def fit(self, X: Any, y: Any, sensitive_features: Any = None) -> Self:
        """The method receives `sensitive_features` only if it declares that it uses them."""
        job = self._job(X, y, sensitive_features)
        self.model_, _, notices = job.fit(self.validation_fraction, self._seed())
        _warn(notices)
        return self

    def predict(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Only the methods that predict by group need `sensitive_features`."""
        logits = self._logits(X, sensitive_features)
        return self.classes_[self.model_.predictor.decide(logits)]

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Recalibrated. Of two classes, the one predicted need not be the one above 0.5."""
        logits = self._logits(X, sensitive_features)
        return self.model_.calibration.probabilities(logits)

    def decision_function(self, X: Any, sensitive_features: Any = None) -> np.ndarray:
        """Of two classes, the second is predicted above zero. Of more, the largest is."""
        logits = self._logits(X, sensitive_features).astype(np.float64)
        return logits[:, 0] - self.model_.predictor.cut if len(self.classes_) == 2 else logits

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _job(self, X: Any, y: Any, sensitive_features: Any) -> Job:
        if hasattr(self, "model_"):
            del self.model_  # A fit that fails must not leave it beside new classes.
        if not 0 < self.validation_fraction < 1:
            raise InputError("validation_fraction must be between 0 and 1.")
        if misplaced := [key for key in self.options or {} if key in _NOT_OPTIONS]:
            raise InputError(
                f"options takes only the method's own, and {misplaced[0]!r} is not one. Use the "
                "estimator's parameters, or a grid search."
            )
        inputs = self._inputs(X, reset=True)
        y = column_or_1d(validate_data(FairClassifier(), y=y), warn=True)
        check_classification_targets(y)
        sensitive = _sensitive_columns(sensitive_features)
        check_consistent_length(y, *map(range, map(len, (*inputs.values(), *sensitive.values()))))
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class, and a classifier needs at least two.")
        self._sensitive_names = list(sensitive)

        small = max(int(len(y) * (1 - self.validation_fraction)) // _LEAST_STEPS, _LEAST_BATCH_SIZE)
        size = min(small, _BATCH_SIZE) if self.batch_size is None else self.batch_size
        train = {"epochs": self.epochs, "batch_size": size, "learning_rate": self.learning_rate}
        entry = {"name": self.method, "model": self.model, "train": train | (self.train or {})}
        labels = Categories(codes.astype(np.int32), tuple(map(str, self.classes_)))
        return Job(_plain(entry | (self.options or {})), inputs, labels, sensitive)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _inputs(self, X: Any, reset: bool) -> Columns:
        """A DataFrame keeps its text and dates, which are read as those of a file are."""
        if hasattr(X, "iloc") and X.ndim == 2 and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
            columns = [to_column(column) for _, column in X.items()]
        else:
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            columns = [to_column(column) for column in X.T]
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(columns))])
        if len(found := dict(zip(names, columns, strict=True))) < len(columns):
            raise InputError("X has two columns of one name. Rename or remove one.")
        return found

    @caching_compilations()
    def _logits(self, X: Any, sensitive_features: Any) -> np.ndarray:
        check_is_fitted(self)
        columns = self._inputs(X, reset=False)
        if self.model_.predictor.grouping:
            groups = list(_sensitive_columns(sensitive_features).values())
            if len(groups) != len(self._sensitive_names):
                raise InputError(f"{self.method!r} predicts by group. Pass sensitive_features.")
            check_consistent_length(*map(range, map(len, (*columns.values(), *groups))))
            columns |= zip(self._sensitive_names, groups, strict=True)
        table = pa.table(columns)
        scorer = Scorer(self.model_, Chunks(table.schema, lambda: [table], ".", TERMS))
        logits = scorer.logits(table)
        _warn(scorer.notices())
        return logits


def fairness_weights(
    X: Any, y: Any, sensitive_features: Any = None, method: str | None = None, **parameters: Any
) -> np.ndarray:
    """A weight for each row, with a mean of 1, to give another learner as `sample_weight`.

    A fit gives none to its validation rows. So there are four, which validate on different rows,
    and each row gets the mean of its three weights.

    Args:
        X: As for `FairClassifier.fit`, like `y` and `sensitive_features`.
        method: By default `iffair_iterated` or, without sensitive features, `dynamic`.
        parameters: Any others of `FairClassifier`, but for `validation_fraction`.
    """
    method = method or ("dynamic" if sensitive_features is None else "iffair_iterated")
    classifier = FairClassifier(method, validation_fraction=1 / _FOLDS, **parameters)
    job, seed, weights = classifier._job(X, y, sensitive_features), classifier._seed(), []
    for turn in range(_FOLDS):
        _, found, notices = job.fit(1 / _FOLDS, seed, turn)
        if found is None:
            raise InputError(f"{method!r} weights no rows. Choose a method that does.")
        _warn(notices)  # They say so where the unweighted model was kept.
        weights.append(found)
    means = np.nanmean(weights, axis=0)
    return means / means.mean()


def _sensitive_columns(values: Any) -> Columns:
    if values is None:
        return {}
    if not (isinstance(values, dict) or (hasattr(values, "iloc") and values.ndim == 2)):
        if not (array := np.asarray(values, dtype=object)).ndim:
            raise InputError("sensitive_features takes each row's group, and not a column's name.")
        values = dict(enumerate(array.reshape(len(array), -1).T))
    # Set apart from the names of the inputs, among which the same column may be.
    named = [(f"sensitive {name}".replace(CROSS, " "), column) for name, column in values.items()]
    if len(columns := {name: to_column(column) for name, column in named}) < len(named):
        raise InputError("sensitive_features has two columns of one name. Rename or remove one.")
    return columns


def _plain(value: Any) -> Any:
    """A grid search hands over NumPy's numbers, and a config takes Python's."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _warn(notices: Iterable[str]) -> None:
    for notice in notices:
        warnings.warn(notice, UserWarning, stacklevel=3)
