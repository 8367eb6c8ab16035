"""FairMap."""

import functools
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from fairjax.data import Rows, Scaling, Splits, Table
from fairjax.engine import Fit, Predictor, Trainer, replicate
from fairjax.engine.predictor import Grouping, log_probabilities
from fairjax.errors import InputError
from fairjax.influence import SolveError
from fairjax.methods.levels import Levels, check_other_inputs
from fairjax.methods.preprocessing.coarse import CellTable, Grid, LookUp
from fairjax.methods.preprocessing.mapping import solve_map
from fairjax.methods.registry import register
from fairjax.options import OneOrMore, Options

_MOST_ENTRIES = 10_000_000  # Of the map: 80 MB.
_MAP_STREAM = 3  # Of a seed's random numbers.


class FairMapOptions(Options):
    epsilon: float = Field(0.05, ge=0, le=1)
    limits: OneOrMore[Annotated[float, Field(ge=0, le=1)]] = (0.1, 0.05)
    flip_cost: PositiveInt = 1
    inputs: PositiveInt = 4
    steps: int = Field(3, ge=2)


def check_size(options: FairMapOptions, table: Table) -> None:
    check_other_inputs(table)
    inputs = min(options.inputs, len(table.layout.features))
    groups = max(len(groups.names) for groups in table.sensitive.values())
    if groups * (2 * options.steps**inputs) ** 2 > _MOST_ENTRIES:
        raise InputError(
            f"Method 'fairmap': {inputs} inputs of {options.steps} steps, for {groups} groups, "
            f"need a map of more than {_MOST_ENTRIES:,} entries. Lower inputs or steps."
        )


@register(
    "fairmap",
    FairMapOptions,
    sensitive_use="predict",
    two_classes=True,
    reads_columns=True,
    check=check_size,
    builds_on=(Grid, Levels, solve_map),
)
def fairmap(options: FairMapOptions, data: Splits, trainer: Trainer) -> Fit:
    """Trains on coarsened rows that a random map has moved until the groups' labels have parity.

    The map T(x', y' | a, x, y) changes the distribution of (x, y) least in total variation, while
    the groups' positive rates come within `epsilon` and costly moves stay within `limits`. Calmon
    et al., "Optimized Pre-Processing for Discrimination Prevention", NeurIPS 2017, in AIF360's
    form. Ours: the coarsening and the cost, which suit any table; the model reads the group beside
    x'; and a prediction averages over T(x' | a, x) rather than drawing from it.
    """
    import scipy.optimize  # noqa: F401
    import sklearn.metrics  # noqa: F401  Both before the clock starts.

    known, names = ~data.train.groups.missing(), data.train.groups.names
    if not known.any():
        raise SolveError("no training row has a group. Fill in the sensitive column")
    with trainer.timed():
        grid, cells = Grid.fit(data, options.inputs, options.steps)
        groups, points = data.train.groups.codes[known], (2 * cells + data.train.labels)[known]
        joint = np.zeros((len(names), 2 * len(grid.steps)))
        np.add.at(joint, (groups, points), 1 / len(points))
        costs = move_costs(grid.steps, options.flip_cost)
        moves = solve_map(joint, costs, options.limits, options.epsilon)
        drawn = draw(moves, groups, points, np.random.default_rng([trainer.seed, _MAP_STREAM]))

    sensitive = {name: of.take(known) for name, of in data.train.sensitive.items()}
    mapped = _on_grid(grid, Rows(drawn // 2, drawn % 2, sensitive), trainer)
    fit = trainer.using(data=mapped).fit()
    by_cell = np.exp(log_probabilities(fit.predictor.logits(mapped.features)))
    expected = average_over_map(by_cell.reshape(len(names), -1, 2), joint, moves)
    table = CellTable(grid, np.diff(np.log(expected.clip(min=1e-30))).swapaxes(0, 1))
    grouping, mesh = Grouping.of(data.train), trainer.launcher.mesh
    return trainer.adopt(Predictor.of(LookUp(), table, mesh, grouping=grouping), fit)


def move_costs(steps: np.ndarray, flip_cost: int) -> np.ndarray:
    """Between any two points: the steps moved in all inputs, and `flip_cost` for another label."""
    places = np.column_stack([steps.repeat(2, axis=0), np.tile([0, flip_cost], len(steps))])
    return functools.reduce(np.add, (abs(axis[:, None] - axis) for axis in places.T))


def draw(
    moves: np.ndarray, groups: np.ndarray, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Where each row goes."""
    drawn, sources = np.empty_like(points), groups * moves.shape[1] + points
    for source, size in zip(*np.unique(sources, return_counts=True), strict=True):
        chances = moves[divmod(source, moves.shape[1])]
        drawn[sources == source] = rng.choice(len(chances), size, p=chances)
    return drawn


def average_over_map(by_cell: np.ndarray, joint: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Σ P(y | a, x) T(x' | a, x, y) f(a, x'), `[groups + 1, cells, classes]`.

    The last entry also averages over P(a | x), for rows without a group.
    """
    by_point = (moves @ by_cell.repeat(2, axis=1)).reshape(*by_cell.shape, 2)
    # The addition decides only for cells without rows.
    shares = (
        joint.reshape(*by_cell.shape, 1) + 1e-12 * (joint.sum(axis=1) + 1e-12)[:, None, None, None]
    )
    totals = (shares * by_point).sum(axis=2)
    totals = np.concatenate([totals, totals.sum(axis=0, keepdims=True)])
    return totals / totals.sum(axis=2, keepdims=True)


def _on_grid(grid: Grid, train: Rows, trainer: Trainer) -> Splits:
    """Splits that index a one-hot table of every group and cell. `train` has cells as positions."""
    shape, validation = (len(train.groups.names), *grid.shape), trainer.data.validation
    axes = zip(shape, np.indices(shape), strict=True)
    table = np.hstack([np.eye(size, dtype=np.float32)[at.ravel()] for size, at in axes])

    def placed(rows: Rows, cells: np.ndarray) -> Rows:
        groups = np.where(rows.groups.missing(), train.groups.counts().argmax(), rows.groups.codes)
        positions = groups.astype(np.int32) * len(grid.steps) + cells.astype(np.int32)
        return Rows(positions, rows.labels.astype(np.int32), rows.sensitive)

    return Splits(
        features=replicate(table, trainer.launcher.mesh),
        scaling=Scaling(np.zeros_like(table[0]), np.ones_like(table[0])),
        num_classes=2,
        train=placed(train, train.positions),
        validation=placed(
            validation, grid.cells(np.asarray(trainer.data.features)[validation.positions])
        ),
    )
