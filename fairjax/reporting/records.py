"""The JSON files of a work directory. They are defined here so that reading them needs no JAX."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ValidationError

from fairjax.errors import InputError

FORMAT = 1


PlannedRun = tuple[str, int, str | None]  # The setting, the seed, and the attribute trained on.


class Format(BaseModel):
    """What every version of fairjax.json and of model.json holds."""

    format: int


class _Origin(BaseModel):
    name: str
    code_sha256: str
    recipe: dict[str, Any]
    settings: dict[str, str]
    weights: dict[str, str] = {}


def _complete(origin: dict[str, Any]) -> dict[str, Any]:
    _Origin.model_validate(origin)
    return origin


class Manifest(Format):
    """The contents of fairjax.json. Its mappings are by label."""

    versions: dict[str, str]
    methods: dict[str, Annotated[dict[str, Any], AfterValidator(_complete)]]
    planned: dict[str, list[PlannedRun]] = {}  # By any command since the label's last --rerun.


class Measurement(BaseModel):
    """A model's test metrics for one sensitive attribute. An undefined one is None."""

    attribute: str | None
    metrics: dict[str, float | None]
    groups: list[str] = []
    counts: list[list[list[int]]] = []  # The fields of a `GroupTable`.
    expected: list[list[float]] = []  # By group and class, the sum of the rows' probabilities.
    # By group and class: the training rows, and their mean weight in the last epoch. The mean of
    # all rows is 1. Both are empty for a method that weights no rows.
    train_counts: list[list[int]] = []
    train_weights: list[list[float | None]] = []


class Result(BaseModel):
    """The contents of a run's result.json."""

    method: str  # The label.
    name: str
    setting: str
    point: dict[str, Any]
    data: dict[str, Any]  # The options of the data set.
    fitting: dict[str, Any]  # Those of `model` and `train`, before any tuning.
    seed: int
    sensitive_use: str
    sensitive_as_input: bool
    selection: str
    epoch: int
    tuned: str
    threshold: float | None
    calibrated_threshold: float | None = None
    n_train: int
    n_test: int
    train_seconds: float
    classes: list[str]
    measurements: list[Measurement]
    unweighted: list[Measurement] = []  # Of the model that a search started from.
    predicted_change: float | None = None
    achieved_change: float | None = None
    notices: list[str]
    versions: dict[str, str]


def result_rows(results: Sequence[Result]) -> list[dict[str, Any]]:
    """One row for each run and attribute."""
    return [
        vars(result)
        | {"attribute": measured.attribute, "measured": measured}
        | {"unweighted": before and before.metrics}
        | measured.metrics
        for result in results
        for measured, before in itertools.zip_longest(result.measurements, result.unweighted)
    ]


def read_json[Model: BaseModel](path: Path, kind: type[Model], remedy: str) -> Model:
    try:
        content = path.read_bytes()
        if issubclass(kind, Format) and Format.model_validate_json(content).format > FORMAT:
            raise InputError(f"A later fairjax wrote {path.parent}. Upgrade fairjax to open it.")
        return kind.model_validate_json(content)
    except ValidationError:
        raise InputError(f"{path} is damaged. {remedy}") from None
