"""Deep feature reweighting, from Kirichenko, Izmailov and Wilson, "Last Layer Re-Training is
Sufficient for Robustness to Spurious Correlations", ICLR 2023.
"""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from fairjax.data import Splits
from fairjax.engine import Fit, Trainer
from fairjax.engine.threshold import decide
from fairjax.errors import InputError
from fairjax.methods.registry import register
from fairjax.methods.thin_cells import ENLARGE, MORE_ROWS, describe_thin
from fairjax.options import OneOrMore, Options

_PENALTIES = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)


class DfrOptions(Options):
    inverse_l1: Annotated[OneOrMore[PositiveFloat], Field(min_length=1)] = _PENALTIES
    subsamples: PositiveInt = 10


@register("dfr", DfrOptions, sensitive_use="validation", refit_head=False)
def dfr(options: DfrOptions, data: Splits, trainer: Trainer) -> Fit:
    """Replaces ERM's head by one that is fitted to validation rows, as many from every cell.

    The head is an L1 logistic regression on standardised features, averaged over subsamples. Its
    penalty is the one whose fit to half of each cell has the best worst cell on the other half.
    Ours: an empty cell is left out, and more than two classes are fitted one against the rest.
    """
    import sklearn.linear_model  # noqa: F401  Before the clock starts.

    labels, codes = data.validation.labels, data.validation.cells(data.num_classes)
    if len(absent := np.setdiff1d(np.arange(data.num_classes), labels[codes >= 0])):
        raise InputError(
            f"Method 'dfr' needs validation rows of every class whose group is known, and class "
            f"{(data.class_names or range(data.num_classes))[absent[0]]!r} has none. Fill in the "
            f"sensitive column, or {ENLARGE}."
        )
    erm = trainer.fit()
    seen, features = (trainer.embed(erm.predictor, rows) for rows in (data.train, data.validation))
    with trainer.timed():
        mean, deviation = seen.mean(axis=0, dtype=np.float64), seen.std(axis=0, dtype=np.float64)
        scale = np.divide(1, deviation, out=np.zeros_like(mean), where=deviation > 1e-6)
        inputs, rng = (features - mean) * scale, np.random.default_rng(trainer.seed)
        cells = [rng.permutation(np.flatnonzero(codes == c)) for c in np.unique(codes[codes >= 0])]
        inverse_l1 = _tune(options.inverse_l1, inputs, labels, cells)
        draws = (_balanced(list(map(rng.permutation, cells))) for _ in range(options.subsamples))
        head = np.mean([l1_head(inputs[rows], labels[rows], inverse_l1) for rows in draws], axis=0)

    kernel = scale[:, None] * head[:-1]
    bias = head[-1] - mean @ kernel
    fit = trainer.adopt(erm.predictor.with_head(np.float32(kernel), np.float32(bias), cut=0), erm)
    return fit._replace(notices=_too_few_rows(codes, data))


def l1_head(inputs: np.ndarray, labels: np.ndarray, inverse_l1: float) -> np.ndarray:
    """`[features + 1, logits]`, with the intercept last."""
    from sklearn.linear_model import LogisticRegression

    # The intercept is a column, so that it is penalised as in the authors' solver, liblinear.
    model = LogisticRegression(alpha=1 / inverse_l1, l1_ratio=1, fit_intercept=False)
    inputs, classes = np.pad(inputs, ((0, 0), (0, 1)), constant_values=1), np.unique(labels)
    fits = (model.fit(inputs, labels == c) for c in classes[int(len(classes) == 2) :])
    return np.array([fit.coef_[0] for fit in fits]).T


def _tune(
    grid: tuple[float, ...], inputs: np.ndarray, labels: np.ndarray, cells: list[np.ndarray]
) -> float:
    fitted = _balanced([cell[len(cell) // 2 :] for cell in cells])
    held_out = [cell[: len(cell) // 2] for cell in cells if len(cell) > 1]

    def worst_cell(inverse_l1: float) -> float:
        head = l1_head(inputs[fitted], labels[fitted], inverse_l1)
        correct = decide(inputs @ head[:-1] + head[-1], cut=0) == labels
        return min((correct[cell].mean() for cell in held_out), default=0)

    return max(grid, key=worst_cell) if len(grid) > 1 else grid[0]


def _too_few_rows(codes: np.ndarray, data: Splits) -> tuple[str, ...]:
    ((attribute, groups),) = data.validation.sensitive.items()
    sizes = np.bincount(codes[codes >= 0], minlength=len(groups.names) * data.num_classes)
    if not (counts := describe_thin(groups, sizes.reshape(-1, data.num_classes).min(axis=1), data)):
        return ()
    return (
        f"Too few validation rows to balance by {attribute!r}: {counts}. A cell with none is left "
        f"out, and each head was fitted to {sizes[sizes > 0].min()} from every other. {MORE_ROWS}",
    )


def _balanced(cells: list[np.ndarray]) -> np.ndarray:
    """The first rows of every cell, as many as the smallest has."""
    return np.concatenate([cell[: min(map(len, cells))] for cell in cells])
