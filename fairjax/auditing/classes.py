"""Brings outcomes and decisions to one list of classes, and finds those that the user names."""

from collections.abc import Sequence

import numpy as np

from fairjax.data.columns import Categories, fold
from fairjax.data.labels import NO, YES
from fairjax.errors import InputError, listing, suggest

Named = str | int | float | None  # A class, as a user gives it.


def respell(predictions: Categories, classes: Sequence[str]) -> Categories:
    """The predictions in the outcomes' words: `1` may stand for `yes`."""
    spelled = {fold(name): name for name in classes}
    # `predict` puts an apostrophe before what a spreadsheet would take for a formula.
    spelled = {f"'{key}": name for key, name in spelled.items()} | spelled
    if _are_answers(classes) and _are_answers(predictions.names):
        answers = {_answer(name): name for name in classes}
        spelled = {fold(name): answers.get(_answer(name), name) for name in predictions.names}
    names = tuple(spelled.get(fold(name), name) for name in predictions.names)
    return predictions._replace(names=names)


def settle(
    found: Sequence[str], positive: Named, favourable: Named, has_outcomes: bool
) -> tuple[tuple[str, ...], int | None, int | None]:
    """The classes in the order that training gives them; the positive and the favourable one."""
    classes = sorted(set(found), key=fold)
    if len(classes) == 1:
        classes.append(_other_class(classes[0], (positive, favourable)))
    good = None if favourable is None else _find(favourable, classes, "--favourable")
    if positive is not None:
        chosen: str | None = _find(positive, classes, "--positive")
    elif good is not None and not has_outcomes:
        chosen = good
    elif len(classes) > 2:
        chosen = None
    elif len(yes := [name for name in classes if _answer(name)]) == 1:
        chosen = yes[0]
    else:
        role = "positive" if has_outcomes else "favourable"
        raise InputError(
            f"Which class is the {role} one? Set --{role} to one of {listing(classes)}."
        )
    if len(classes) == 2 and chosen == classes[0]:
        classes.reverse()
    codes = {name: code for code, name in enumerate(classes)}
    return tuple(classes), codes.get(chosen or ""), codes.get(good or "")


def recode(column: Categories, classes: Sequence[str]) -> np.ndarray:
    """Each row's place among `classes`, or -1."""
    return np.array([*map(classes.index, column.names), -1], np.int32)[column.codes]


def _other_class(only: str, named: Sequence[Named]) -> str:
    """A model may never choose a class, and a small file may hold one outcome."""
    for name in named:
        if name is not None and not _matches(str(name), [only]):
            return str(name)
    if (answer := _answer(only)) is None:
        return f"not {only}"
    return ("1", "0")[answer] if only[-1].isdigit() else ("yes", "no")[answer]


def _find(name: Named, classes: Sequence[str], option: str) -> str:
    if not (matches := _matches(str(name), classes)):
        raise InputError(f"{option}: there is no class {str(name)!r}. {suggest(name, classes)}")
    return matches[0]


def _matches(name: str, classes: Sequence[str]) -> list[str]:
    alike = [c for c in classes if _are_answers(classes) and _answer(c) == _answer(name)]
    return [c for c in classes if fold(c) == fold(name)] or alike


def _answer(name: str) -> bool | None:
    return True if fold(name) in YES else False if fold(name) in NO else None


def _are_answers(names: Sequence[str]) -> bool:
    """Whether these are a yes, a no, or one of each."""
    answers = set(map(_answer, names))
    return None not in answers and len(answers) == len(names)
