"""One run on rows that are in memory, with no test rows and no work directory."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pyarrow as pa

from fairjax.data import Categories, Table, draw_splits
from fairjax.data.cache import caching_compilations
from fairjax.data.groups import CROSS, form_groups
from fairjax.data.labels import check_groups
from fairjax.data.sources import TRAIN, VALIDATION
from fairjax.data.table import parse_inputs
from fairjax.engine import Launcher, Trainer, make_mesh, replicate
from fairjax.errors import InputError, Terms
from fairjax.experiment.config import Config
from fairjax.experiment.plan import NO_SWEEP, Run, RunId, check_runs, takes_one_attribute
from fairjax.experiment.run import fit_run
from fairjax.experiment.saved_model import SavedModel

Columns = dict[str, pa.ChunkedArray]
TERMS = Terms(sensitive="sensitive_features", split="validation_fraction")


class Fitted(NamedTuple):
    model: SavedModel
    weights: np.ndarray | None  # NaN on validation rows. None for a method that weights no rows.
    notices: list[str]


class Job:
    """A method, given as a config's entry, and the rows that it is to learn from."""

    def __init__(
        self, entry: Mapping[str, Any], inputs: Columns, labels: Categories, sensitive: Columns
    ) -> None:
        config = Config.from_dict({"data": {"path": "", "label": ""}, "methods": [entry]})
        (parsed,) = config.methods
        recipe, self._method = config.recipe(parsed, {}), parsed.name
        data = recipe.data.model_copy(update={"split": "official"})  # That is, the table's own.
        self._recipe = dataclasses.replace(recipe, data=data)

        crosses = sensitive and takes_one_attribute(self._method, [recipe])
        self._attribute = CROSS.join(sensitive) if crosses else None
        groups = form_groups(
            sensitive, [CROSS.join(sensitive)] if crosses else sensitive, terms=TERMS
        )
        layout, matrix, self._notices = parse_inputs(inputs, data.min_category_rows, TERMS)  # type: ignore[attr-defined]
        for name, column in groups.items():
            self._notices += check_groups(name, column, TERMS)
        self._mesh = make_mesh(jax.local_devices()[:1])
        features, rows = replicate(matrix, self._mesh), np.arange(len(matrix))
        positive = 1 if len(labels.names) == 2 else None
        self._table = Table(features, layout, labels, positive, groups, sha256="", row_ids=rows)

    @caching_compilations()
    def fit(self, validation_share: float, seed: int, turn: int = 0) -> Fitted:
        """With a share of `1 / k`, the `k` turns of one seed validate on different rows."""
        labels = self._table.labels
        validating = _hold_out(labels.codes, validation_share, seed, turn)
        if len(absent := np.setdiff1d(labels.codes, labels.codes[~validating])):
            raise InputError(
                f"Class {labels.names[absent[0]]!r} has no row left to train on, once "
                f"{validation_share:.1%} are held out for validation. Give it more rows."
            )
        split = np.where(validating, VALIDATION, TRAIN)
        table, recipe = dataclasses.replace(self._table, fixed_split=split), self._recipe
        name = RunId(self._method, NO_SWEEP, seed, self._attribute)
        check_runs([run := Run(name, self._method, {}, recipe, {"": recipe}, table)], TERMS)
        splits, _ = draw_splits(table, recipe.data, seed)
        trainer = functools.partial(Trainer, seed=seed, launcher=Launcher(self._mesh))
        trained = fit_run(run, splits, trainer)

        fit, weights = trained.fits[""], None
        if fit.weights is not None or fit.search:  # A search may keep the unweighted model.
            found = np.ones(1) if fit.weights is None else fit.weights
            weights = np.full(len(split), np.nan)
            weights[~validating] = found / (found.mean() or 1)
        return Fitted(trained.model, weights, self._notices + trained.notices)


def _hold_out(labels: np.ndarray, share: float, seed: int, turn: int) -> np.ndarray:
    """Evenly spaced rows of a shuffle that is sorted by class, so each class gives its share."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    pattern = np.diff(np.floor(np.arange(len(labels) + 1) * share)) > 0
    pattern[-1] |= not pattern.any()
    held = np.empty(len(labels), bool)
    held[by_class] = np.roll(pattern, turn)
    return held
