"""From a table to coded decisions, outcomes and groups, with an account of every row left out."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fairjax.auditing import source
from fairjax.auditing.classes import Named, recode, respell, settle
from fairjax.data.columns import Categories, Decimal, find_column, fold, parse_feature
from fairjax.data.files import Columns
from fairjax.data.groups import CROSS, form_groups, names_to_read
from fairjax.data.labels import MAX_CLASSES, MAX_GROUPS, parse_levels
from fairjax.errors import InputError, listing
from fairjax.reporting.remarks import count

PREDICTION = "prediction"  # The column that `predict` writes.
MAX_CELLS = 10_000  # Groups times classes.

_FRACTION = re.compile(r"-?\d*[.,]\d+(e[-+]?\d+)?")


@dataclasses.dataclass(frozen=True)
class Roles:
    """What the columns and classes mean. `audit` describes each field."""

    sensitive: Sequence[str]
    prediction: str | None
    label: str | None
    score: str | None
    threshold: float | None
    positive: Named
    favourable: Named
    cuts: Mapping[str, Sequence[float]] | None

    def __post_init__(self) -> None:
        named = (*self.sensitive, self.prediction, self.label, self.score)
        if not all(isinstance(name, str | None) for name in named):
            raise InputError("Give each column by its name, as text, and its values in the data.")
        if not self.sensitive:
            raise InputError("Name at least one column under --sensitive.")
        if self.threshold is None:
            if self.prediction is None:
                raise InputError("--score needs a --threshold, or the decisions as --prediction.")
        elif self.score is None or self.prediction is not None:
            raise InputError(
                "--threshold turns a --score into decisions, in place of --prediction."
            )
        elif not math.isfinite(self.threshold):
            raise InputError("--threshold must be a finite number.")
        if self.label and fold(self.label) in (fold(self.prediction or ""), fold(self.score or "")):
            raise InputError(f"{self.label!r} cannot be both the --label and the model's output.")


class Decisions(NamedTuple):
    """The rows that can be audited, as codes into `classes`."""

    classes: tuple[str, ...]
    positive: int | None
    favourable: int | None
    predictions: np.ndarray
    labels: np.ndarray | None
    scores: np.ndarray | None  # `[rows, classes]`, for the area under the ROC curve.
    groups: dict[str, Categories]
    description: str
    notices: list[str]


def read_decisions(data: Any, roles: Roles, decimal: Decimal, sheet: str | None) -> Decisions:
    named = {"--label": roles.label, "--prediction": roles.prediction, "--score": roles.score}
    option, header = next((option, name) for option, name in named.items() if name is not None)
    # The column by which the header is found is read as text, which is slow for scores.
    if option == "--score" and CROSS not in roles.sensitive[0]:
        option, header = "--sensitive", roles.sensitive[0]
    texts = [*filter(None, (roles.label, roles.prediction)), *names_to_read(roles.sensitive)]
    columns = source.load(data, header, option, texts, [roles.score or ""], decimal, sheet)
    label, prediction, score = (
        None if name is None else find_column(name, columns.values, option)
        for option, name in named.items()
    )
    roles = dataclasses.replace(roles, label=label, prediction=prediction, score=score)
    return _decide(columns, roles)


def _decide(columns: Columns, roles: Roles) -> Decisions:
    groups = form_groups(columns.values, roles.sensitive, roles.cuts, columns.decimal, source.TERMS)
    outcomes = None if roles.label is None else _classes("--label", roles.label, columns)
    scores = None if roles.score is None else _numbers(roles.score, columns)
    notices: list[str] = []
    if scores is None or roles.threshold is None:
        decided, notices = _predictions(columns, roles, outcomes)
        found = [*(outcomes.names if outcomes else ()), *decided.names]
        classes, positive, favourable = settle(
            found, roles.positive, roles.favourable, outcomes is not None
        )
        predictions = recode(decided, classes)
    else:
        # Without outcomes to name the classes, 1 is the decision at or above the threshold.
        names, high = (outcomes.names, None) if outcomes else (("0", "1"), "1")
        classes, positive, favourable = settle(
            names, high if roles.positive is None else roles.positive, roles.favourable, True
        )
        predictions = _at_threshold(columns, roles, scores, classes)
    labels = recode(outcomes, classes) if outcomes else None

    kept, left_out = _complete_rows(roles, predictions, labels, groups)
    for name, column in groups.items():
        _check_groups(name, column, len(classes))
    ranking = None if labels is None else _ranking(columns, roles, scores, classes, positive)
    decisions = Decisions(
        *(classes, positive, favourable, predictions[kept]),
        labels=None if labels is None else labels[kept],
        scores=None if ranking is None else ranking[kept],
        groups={name: column.take(kept) for name, column in groups.items()},
        description="",
        notices=notices + left_out,
    )
    return decisions._replace(description=" ".join(_describe(decisions, roles)))


def _classes(option: str, name: str, columns: Columns, known: Sequence[str] = ()) -> Categories:
    column = parse_levels(name, columns.values[name])
    if not column.names:
        raise InputError(f"{option}: column {name!r} is empty. Name another, or check the file.")
    if option == "--prediction" and _are_scores({*column.names} - {*known}):
        raise InputError(f"{name!r} holds scores. Give it as --score, with a --threshold.")
    _check_few(option, name, column, MAX_CLASSES, "Name a column of classes.")
    return column


def _are_scores(names: Iterable[str]) -> bool:
    fractions = (name for name in names if _FRACTION.fullmatch(fold(name)))
    return len(list(itertools.islice(fractions, 3))) == 3


def _check_groups(name: str, column: Categories, classes: int) -> None:
    if not column.names:
        raise InputError(f"--sensitive: no row has a {name!r}. Name another column.")
    remedy = "Name a column of groups, or divide a number into ranges with --cut."
    _check_few("--sensitive", name, column, min(MAX_GROUPS, MAX_CELLS // classes), remedy)


def _check_few(option: str, name: str, column: Categories, most: int, remedy: str) -> None:
    """Quotes no value, as these may be people's names."""
    if (values := len(column.names)) > most:
        raise InputError(
            f"{option}: {name!r} has {values:,} values, and the limit is {most:,}. {remedy}"
        )
    if values > max(4, 0.9 * column.counts().sum()):
        raise InputError(f"{option}: nearly every row has its own {name!r}. {remedy}")


def _numbers(name: str, columns: Columns) -> np.ndarray:
    values = parse_feature(name, columns.values[name], columns.decimal, source.TERMS)
    if isinstance(values, Categories):
        raise InputError(f"--score: {name!r} holds no numbers. Give classes as --prediction.")
    return values


def _predictions(
    columns: Columns, roles: Roles, outcomes: Categories | None
) -> tuple[Categories, list[str]]:
    assert roles.prediction is not None
    written = _classes(
        "--prediction", roles.prediction, columns, outcomes.names if outcomes else ()
    )
    if outcomes is None:
        return written, []
    decided = respell(written, outcomes.names)
    notices = [
        f"Read the decision {before!r} as the outcome {after!r}."
        for before, after in zip(written.names, decided.names, strict=True)
        if fold(before).lstrip("'") != fold(after)
    ]
    stray = [name for name in decided.names if name not in outcomes.names]
    # A rare class, or the only other one, may well be missing from the outcomes.
    known = len(outcomes.names)
    plausible = known + len(stray) == 2 or (known > 2 and {*outcomes.names} <= {*decided.names})
    if stray and not (plausible or _probability_columns(columns, roles, stray)):
        raise InputError(
            f"{roles.prediction!r} has {count(len(stray), 'value')} that {roles.label!r} lacks, "
            f"whose classes are {listing(outcomes.names)}. Use the same classes in both, or give "
            "scores as --score."
        )
    if stray:
        notices.append(f"No row has the outcome {listing(stray)}, though some have that decision.")
    return decided, notices


def _at_threshold(
    columns: Columns, roles: Roles, scores: np.ndarray, classes: Sequence[str]
) -> np.ndarray:
    if len(classes) > 2:
        raise InputError(
            f"A threshold decides between two classes, but {roles.label!r} has {len(classes)}. "
            "Give the chosen class as --prediction."
        )
    # In single precision, a score of 0.7 lies just below a threshold of 0.7.
    single = pa.types.is_float32(columns.values[roles.score or ""].type)
    threshold = (np.float32 if single else np.float64)(roles.threshold)
    return np.where(np.isnan(scores), -1, scores >= threshold)


def _probability_columns(columns: Columns, roles: Roles, classes: Sequence[str]) -> list[str]:
    """Those of `predict`, if all are there. Beside other decisions, they are another model's."""
    names = {fold(name): name for name in columns.values}
    keys = [fold(source.PROBABILITY + name) for name in classes]
    ours = fold(roles.prediction or "") == PREDICTION and all(key in names for key in keys)
    return [names[key] for key in keys] if ours else []


def _ranking(
    columns: Columns,
    roles: Roles,
    scores: np.ndarray | None,
    classes: Sequence[str],
    positive: int | None,
) -> np.ndarray | None:
    if scores is None:
        names = _probability_columns(columns, roles, classes)
        return np.stack([_numbers(name, columns) for name in names], axis=1) if names else None
    if positive is None:
        raise InputError("Which class is --score for? Name it as --positive.")
    return np.broadcast_to(scores[:, None], (len(scores), len(classes)))


def _complete_rows(
    roles: Roles,
    predictions: np.ndarray,
    labels: np.ndarray | None,
    groups: Mapping[str, Categories],
) -> tuple[np.ndarray, list[str]]:
    """Which rows have a decision and any outcome. Empty rows are not worth a notice."""
    decided, known = predictions >= 0, np.True_ if labels is None else labels >= 0
    output = roles.prediction or roles.score
    if not (kept := decided & known).any():
        needed = " and ".join(repr(name) for name in (output, roles.label) if name)
        raise InputError(f"No row has a value for {needed}. Check the file.")
    others = [column.codes for column in groups.values()] + ([] if labels is None else [labels])
    notices = []
    if undecided := int((np.array([codes[~decided] for codes in others]) >= 0).any(axis=0).sum()):
        notices.append(f"Left out {count(undecided, 'row')} with no {output!r}.")
    if unknown := int((decided & ~known).sum()):
        notices.append(
            f"Left out {count(unknown, 'row')} with no {roles.label!r}. For the selection rates "
            "of all rows, audit without --label."
        )
    return kept, notices


def _describe(decisions: Decisions, roles: Roles) -> Iterator[str]:
    classes, positive, favourable = decisions[:3]
    rule = f"from {roles.prediction!r}"
    if roles.threshold is not None:
        rule = f"are {classes[1]!r} where {roles.score!r} is at least {roles.threshold:.15g}"
    outcomes = f"outcomes from {roles.label!r}" if roles.label else "no outcomes"
    yield f"{count(len(decisions.predictions), 'row')}; decisions {rule}; {outcomes}."
    meanings = [
        f"; {classes[code]!r} is {meaning}"
        for meaning, code in (("positive", positive), ("favourable", favourable))
        if code is not None
    ]
    yield f"Classes {listing(classes)}{''.join(meanings)}."
    if decisions.scores is not None:
        yield f"The AUC is that of {roles.score or source.PROBABILITY + '*'!r}."
