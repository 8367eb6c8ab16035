"""The typed config, and the complete recipe that it gives each run."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import Field, field_validator

from fairjax.data import DATA_SETS, DataOptions, ImageOptions
from fairjax.engine import TrainOptions
from fairjax.errors import InputError, listing, suggest
from fairjax.methods import METHODS
from fairjax.models import MODELS, ModelOptions
from fairjax.options import OneOrMore, Options
from fairjax.reporting.settings import describe

MAX_RUNS = 100_000

_IMAGE_TRAINING = {"schedule": "cosine", "weight_decay": 1e-4}
_KIND_KEYS = ("name", "frozen")  # Those of `data` that decide whether a model reads pixels.

Section = dict[str, Any]
Grid = dict[str, Annotated[OneOrMore[Any], Field(min_length=1)]]
Point = dict[str, Any]  # One value for each key of a grid.


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything that decides a fit, but for the seed."""

    data: DataOptions
    model: ModelOptions
    train: TrainOptions
    options: Options  # The method's own.


class Entry(Options):
    """One item of `methods`. In the file, the method's options stand beside these keys."""

    name: str
    label: str
    options: Section = Field(default_factory=dict)
    model: Section = Field(default_factory=dict)
    train: Section = Field(default_factory=dict)
    sweep: Grid = Field(default_factory=dict)
    tune: Grid = Field(default_factory=dict)

    @classmethod
    def from_dict(cls, values: Any) -> Self:
        values = named(values)
        if not isinstance(values, dict) or not isinstance(name := values.get("name"), str):
            raise InputError(f"methods: {values!r} has no name. Write it like {{name: erm}}.")
        if name not in METHODS:
            raise InputError(f"methods: there is no method {name!r}. {suggest(name, METHODS)}")
        keys = set(cls.model_fields) - {"options"}
        own = {key: named(v) if key == "model" else v for key, v in values.items() if key in keys}
        options = {key: value for key, value in values.items() if key not in keys}
        for key in options:
            _check_option(name, key, also=keys)
        return cls.parse({"label": name, **own, "options": options}, f"method {name!r}")

    @field_validator("label")
    @classmethod
    def _check_label(cls, label: str) -> str:
        if not re.fullmatch(r"\w([\w .=+-]{0,62}[\w+-])?", label):
            raise ValueError("it names a folder, so use up to 64 letters, digits, '_' and '-'")
        return label


class Config(Options):
    """A whole config. Its sections stay as written, and `recipe` gives them their types."""

    data: Section
    methods: tuple[Entry, ...] = Field(min_length=1)
    model: Section = Field(default_factory=dict)
    train: Section = Field(default_factory=dict)
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field(tuple(range(5)), min_length=1)
    sweep: Grid = Field(default_factory=dict)
    tune: Grid = Field(default_factory=dict)
    imports: OneOrMore[str] = ()  # A record: only `load_config` imports them.

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Checks a config in the form that a YAML file has."""
        values = {
            key: named(value) if key in ("data", "model") else value
            for key, value in values.items()
            if value is not None
        }
        if (entries := values.get("methods")) is not None:
            entries = entries if isinstance(entries, list) else [entries]
            values["methods"] = [Entry.from_dict(entry) for entry in entries]
        config = cls.parse(values, "The config")
        config._check_labels()
        config._check_grids()
        return config

    @field_validator("seeds", mode="before")
    @classmethod
    def _expand_seeds(cls, seeds: Any) -> Any:
        if type(seeds) is int and 0 < seeds <= MAX_RUNS:
            return tuple(range(seeds))
        if isinstance(seeds, list | tuple) and len(set(map(str, seeds))) == len(seeds):
            return seeds
        raise ValueError(f"give a count from 1 to {MAX_RUNS:,}, or a list of different seeds")

    def settings(self, entry: Entry) -> list[Point]:
        """The points at which an entry is compared."""
        return list(_points(self.sweep | entry.sweep))

    def candidates(self, entry: Entry) -> list[Point]:
        """The points among which each of its runs chooses."""
        return list(_points(self.tune | entry.tune))

    def recipe(self, entry: Entry, point: Point) -> Recipe:
        """The top-level sections, overridden by the entry and then by the grid point."""
        changes: dict[str, Section] = {"data": {}, "model": {}, "train": {}, "": {}}
        for dotted, value in point.items():
            section, _, key = dotted.rpartition(".")
            changes[section][key] = value
        method = METHODS[entry.name]
        data = _data(self.data, changes["data"])
        train = _train(data, self.train | entry.train | changes["train"])
        if method.refit_head is not None and train.refit_head is (not method.refit_head):
            raise InputError(
                f"Method {entry.name!r} needs train.refit_head to be {method.refit_head}. Set that "
                "key only in the entries of other methods."
            )
        if (train.refit_head or method.refit_head) and train.sampling in ("classes", "cells"):
            raise InputError(
                f"Method {entry.label!r} refits its head on every row, which would undo "
                f"train.sampling: {train.sampling}. Set that key only where no head is refitted."
            )
        left_to_method = {
            "selection": train.selection or method.selection,
            "sampling": train.sampling or method.sampling,
            "refit_head": bool(train.refit_head or method.refit_head),
        }
        return Recipe(
            data,
            _model(data, self.model, entry.model, changes["model"]),
            train.model_copy(update=left_to_method),
            _method_options(data, entry, changes[""]),
        )

    def reads_pixels(self) -> bool:
        """Whether any run trains on images, or may have to embed them."""
        return any(
            isinstance(self.recipe(entry, point).data, ImageOptions)
            for entry in self.methods
            for point in self.settings(entry)
        )

    def resolved(self) -> Section:
        """The config with every default filled in, in the form of a YAML file."""
        data = _data(self.data)
        # Written out, the defaults of one data set would override those of the others in a sweep.
        grids = [self.sweep | entry.sweep for entry in self.methods]
        swept = {key for grid in grids for key in grid}
        kinds = {
            _data(self.data, point).gives_pixels
            for grid in grids
            for point in _points({k: grid[f"data.{k}"] for k in _KIND_KEYS if f"data.{k}" in grid})
        }
        alike = kinds == {data.gives_pixels}

        methods = []
        for entry in self.methods:
            options = _method_options(data, entry, {}).model_dump(mode="json")
            written = entry.model_dump(mode="json", exclude={"options"}, exclude_defaults=True)
            written = {key: value for key, value in written.items() if value != {}}
            methods.append(written | (options if alike else entry.options))
        model, train = _model(data, self.model), _train(data, self.train)
        return {
            **({"imports": list(self.imports)} if self.imports else {}),
            "data": data.model_dump(
                mode="json", include=set(self.data) if "data.name" in swept else None
            ),
            "model": model.model_dump(
                mode="json", exclude_unset="model.name" in swept or not alike
            ),
            "train": train.model_dump(mode="json") if alike else self.train,
            "methods": methods,
            **self.model_dump(mode="json", include={"seeds", "sweep", "tune"}),
        }

    def _check_labels(self) -> None:
        # Without regard to case, as on the file systems of macOS and Windows.
        labels = [entry.label.casefold() for entry in self.methods]
        for label in labels:
            if labels.count(label) > 1:
                raise InputError(f"methods: two entries are called {label!r}. Give one a label.")

    def _check_grids(self) -> None:
        fits = 0
        for entry in self.methods:
            sweep, tune = self.sweep | entry.sweep, self.tune | entry.tune
            size = len(self.seeds)
            for kind, grid in (("sweep", sweep), ("tune", tune)):
                for key, values in grid.items():
                    _check_grid_key(entry.name, kind, key)
                    if len({describe({key: value}) for value in values}) < len(values):
                        raise InputError(f"{kind}: {key} lists a value twice. Remove one.")
                    size *= len(values)
            if both := sweep.keys() & tune.keys():
                raise InputError(f"{listing(both)} is in both sweep and tune. Remove it from one.")
            fits += size
        if fits > MAX_RUNS:
            raise InputError(
                f"The config needs {fits:,} fits; the limit is {MAX_RUNS:,}. Split it."
            )


def _points(grid: Grid) -> Iterator[Point]:
    for values in itertools.product(*grid.values()):
        yield dict(zip(grid, values, strict=True))


def named(section: Any) -> Any:
    """Reads `erm` as `{name: erm}`."""
    return {"name": section} if isinstance(section, str) else section


def _data(*layers: Section) -> DataOptions:
    return _choose(DATA_SETS, "data", "table", *layers)


def _model(data: DataOptions, *layers: Section) -> ModelOptions:
    return _choose(MODELS, "model", "resnet18" if data.gives_pixels else "mlp", *layers)


def _train(data: DataOptions, values: Section) -> TrainOptions:
    return TrainOptions.parse((_IMAGE_TRAINING if data.gives_pixels else {}) | values, "train")


def _method_options(data: DataOptions, entry: Entry, changes: Section) -> Options:
    method = METHODS[entry.name]
    defaults = dict(method.image_defaults) if data.gives_pixels else {}
    return method.options.parse(defaults | entry.options | changes, f"method {entry.label!r}")


def _choose[Chosen: Options](
    kinds: Mapping[str, type[Chosen]], where: str, default: str, *layers: Section
) -> Chosen:
    """Merges layers of a section whose `name` decides which other keys it has."""
    values: Section = {}
    name = default
    for layer in layers:
        before, name = name, layer.get("name", name)
        if not isinstance(name, str) or name not in kinds:
            raise InputError(f"{where}: there is no {where} named {name!r}. {suggest(name, kinds)}")
        if name != before:  # `hidden` must not follow an override from mlp to linear.
            values = {key: v for key, v in values.items() if key in kinds[name].model_fields}
        values |= layer
    for key in values.keys() - kinds[name].model_fields.keys():
        if owners := [other for other, kind in kinds.items() if key in kind.model_fields]:
            raise InputError(
                f"{where}: {key!r} is an option of {listing(owners)}, not of {name!r}. Remove it."
            )
    return kinds[name].parse(values, where)


def _check_option(name: str, key: Any, also: set[str]) -> None:
    fields = METHODS[name].options.model_fields
    if key in fields:
        return
    if owners := [other for other, method in METHODS.items() if key in method.options.model_fields]:
        remedy = f"It is an option of {listing(owners)}: move it to that method's entry."
    elif key in TrainOptions.model_fields:
        remedy = f"It belongs to train: write train: {{{key}: ...}}, or train.{key} in a grid."
    else:
        remedy = suggest(key, [*fields, *sorted(also)])
    raise InputError(f"Method {name!r} has no option {key!r}. {remedy}")


def _check_grid_key(name: str, kind: str, key: str) -> None:
    section, dot, _ = key.rpartition(".")
    sections = ("data", "model", "train") if kind == "sweep" else ("model", "train")
    if not dot:
        _check_option(name, key, also=set())
    elif section not in sections:
        raise InputError(
            f"{kind}: {key!r} starts with no section it can vary. {suggest(section, sections)}"
        )
    elif kind == "tune" and key in ("train.selection", "train.accuracy_budget"):
        raise InputError(f"tune: {key} is how candidates are compared. Move it to sweep.")
