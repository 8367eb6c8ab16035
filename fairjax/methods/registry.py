"""What a method is, and the table of them."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from fairjax.data import SensitiveUse, Splits
from fairjax.engine import Fit, Trainer
from fairjax.engine.options import Selection
from fairjax.options import Options

_Train = TypeVar("_Train", bound=Callable[[Any, Splits, Trainer], Fit])


@dataclasses.dataclass(frozen=True)
class Method:
    """A plain function from options, data and a trainer to a fit, with what it declares."""

    train: Callable[[Any, Splits, Trainer], Fit]
    options: type[Options]
    sensitive_use: SensitiveUse  # It is handed no sensitive labels beyond these.
    selection: Selection  # Unless the config names another rule.
    builds_on: tuple[Any, ...]

    @functools.cached_property
    def code_sha256(self) -> str:
        """Changes when the file of the method, or of what it builds on, is edited."""
        files = (Path(inspect.getfile(part)) for part in (self.train, *self.builds_on))
        return hashlib.sha256("".join(f.read_text("utf-8") for f in files).encode()).hexdigest()


METHODS: dict[str, Method] = {}


def register(
    name: str,
    options: type[Options] = Options,
    *,
    sensitive_use: SensitiveUse,
    selection: Selection = "best_accuracy",
    builds_on: tuple[Any, ...] = (),
) -> Callable[[_Train], _Train]:
    """A decorator that makes a function available to configs as the method `name`."""

    def add(train: _Train) -> _Train:
        METHODS[name] = Method(train, options, sensitive_use, selection, builds_on)
        return train

    return add
