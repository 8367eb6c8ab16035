"""What a method is, and the table of them."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

from fairjax.data import SensitiveUse, Splits, Table
from fairjax.engine import Fit, Trainer
from fairjax.engine.options import Sampling, Selection
from fairjax.errors import InputError, suggest
from fairjax.options import Options, enter


@dataclasses.dataclass(frozen=True)
class Method:
    """A plain function from options, data and a trainer to a fit, with what it declares.

    Attributes:
        sensitive_use: It is handed no sensitive labels beyond these. It may depend on the options.
            Unless it is "none", the method runs once for each attribute.
        joins_attributes: It runs once instead, and is handed all the attributes.
        selection: The rule that chooses an epoch, unless the config names another.
        sampling: How an epoch draws its rows, unless the config says otherwise.
        compares_two_groups: It needs two classes, two groups and rows in all four cells.
        two_classes: It needs two classes.
        reads_columns: It needs a table or frozen features, and cannot train on pixels.
        sample_weights: Whether it honours the user's own weights, as all that the trainer fits do.
            By default it does unless it `reads_columns`, and so may fit them by itself.
        check: Raises an `InputError` if options and a table do not suit it, before any run starts.
        hides_sensitive_inputs: Its model ignores the columns of `data.sensitive_as_input`.
        refit_head: The value of `train.refit_head` that it needs, if it needs one.
        image_defaults: Options that have another default where the model reads pixels.
        builds_on: Code in other files whose editing should make its runs stale.
    """

    train: Callable[[Any, Splits, Trainer], Fit]
    options: type[Options]
    sensitive_use: SensitiveUse | Callable[[Any], SensitiveUse]
    joins_attributes: bool = False
    selection: Selection = "best_accuracy"
    sampling: Sampling = "shuffle"
    compares_two_groups: bool = False
    two_classes: bool = False
    reads_columns: bool = False
    check: Callable[[Any, Table], None] | None = None
    hides_sensitive_inputs: bool = False
    refit_head: bool | None = None
    image_defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    builds_on: tuple[Any, ...] = ()
    sample_weights: bool | None = None

    def __post_init__(self) -> None:
        kinds = {"sensitive_use": SensitiveUse, "selection": Selection, "sampling": Sampling}
        for key, kind in kinds.items():
            if not callable(value := getattr(self, key)) and value not in get_args(kind):
                raise InputError(f"{key} cannot be {value!r}. {suggest(value, get_args(kind))}")

    @property
    def takes_sample_weights(self) -> bool:
        return not self.reads_columns if self.sample_weights is None else self.sample_weights

    def sensitive_use_with(self, options: Options) -> SensitiveUse:
        return self.sensitive_use(options) if callable(self.sensitive_use) else self.sensitive_use

    @functools.cached_property
    def code_sha256(self) -> str:
        """Changes when the file of the method, or of what it builds on, is edited."""
        files = (Path(inspect.getfile(part)) for part in (self.train, *self.builds_on))
        return hashlib.sha256("".join(f.read_text("utf-8") for f in files).encode()).hexdigest()


METHODS: dict[str, Method] = {}


def register[Train: Callable[[Any, Splits, Trainer], Fit]](
    name: str, options: type[Options] = Options, **declarations: Any
) -> Callable[[Train], Train]:
    """A decorator that makes a function available to configs as the `Method` called `name`."""

    def add(train: Train) -> Train:
        enter(METHODS, "method", name, Method(train, options, **declarations))
        return train

    return add


# Refitting the head by plain cross-entropy would undo a loss of the method's own.
register_objective = functools.partial(register, refit_head=False, sample_weights=True)
