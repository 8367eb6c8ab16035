"""Expands a config into runs, and finds every fault in the input before any of them starts."""

import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, get_args

from jax.sharding import Mesh

from fairjax.data import SensitiveUse, Table, draw_rows
from fairjax.engine import RULES, make_mesh
from fairjax.errors import CONFIG, Terms
from fairjax.experiment import checks
from fairjax.experiment.config import Config, Point, Recipe
from fairjax.experiment.tables import Tables
from fairjax.methods import METHODS
from fairjax.reporting.settings import describe


class RunId(NamedTuple):
    label: str
    setting: str
    seed: int
    attribute: str | None = None  # For a method that trains on one attribute at a time.

    def __str__(self) -> str:
        setting = "" if self.setting == NO_SWEEP else f" at {self.setting}"
        attribute = "" if self.attribute is None else f" by {self.attribute}"
        return f"{self.label}{attribute}{setting}, seed {self.seed}"


NO_SWEEP = "default"


def use_in_fitting(method: str, recipe: Recipe) -> SensitiveUse:
    """The sensitive labels that a method is handed."""
    by_sampling: SensitiveUse = "train" if recipe.train.sampling == "cells" else "none"
    return _furthest(METHODS[method].sensitive_use_with(recipe.options), by_sampling)


def takes_one_attribute(method: str, recipes: Iterable[Recipe]) -> bool:
    uses = {use_in_fitting(method, recipe) for recipe in recipes}
    # Sampling by cells takes one attribute, whatever the method can do.
    return uses != {"none"} and ("train" in uses or not METHODS[method].joins_attributes)


def _furthest(*uses: SensitiveUse) -> SensitiveUse:
    return max(uses, key=get_args(SensitiveUse).index)


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    """One method at one setting on one seed."""

    id: RunId
    method: str
    point: Point
    recipe: Recipe  # Before tuning, which changes neither the data nor the selection rule.
    candidates: dict[str, Recipe]  # By their tuned values; one, under "", if nothing is tuned.
    table: Table

    @property
    def sensitive_use(self) -> SensitiveUse:
        """The furthest that the method, its sampling or its selection rule goes."""
        rule = RULES[self.recipe.train.selection or METHODS[self.method].selection]
        fitting = (use_in_fitting(self.method, recipe) for recipe in self.candidates.values())
        return _furthest(rule.sensitive_use, *fitting)

    @property
    def epochs(self) -> int:
        return sum(recipe.train.epochs for recipe in self.candidates.values())


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """The checked runs of a config, seed by seed, with their tables on the devices."""

    config: Config
    runs: list[Run]
    mesh: Mesh
    cached: set[Path]  # What its data take up in the cache.

    @property
    def tables(self) -> list[Table]:
        return list(dict.fromkeys(run.table for run in self.runs))

    def share(self, index: int, count: int) -> Plan:
        """One of `count` parts. Neighbouring runs stay together, as a seed's runs share work."""
        start, end = (len(self.runs) * part // count for part in (index, index + 1))
        return dataclasses.replace(self, runs=self.runs[start:end])


def make_plan(config: Config, mesh: Mesh | None = None, data_bytes: int | None = None) -> Plan:
    """Raises an `InputError` for anything that would stop a run from starting.

    Data beyond `data_bytes` on each device are streamed. The default suits the device.
    """
    config.resolved()  # Checks the values that a grid or an entry would otherwise hide.
    settings = [
        (
            entry,
            point,
            config.recipe(entry, point),
            {describe(c): config.recipe(entry, point | c) for c in config.candidates(entry)},
        )
        for entry in config.methods
        for point in config.settings(entry)
    ]
    for entry, _, recipe, _ in settings:
        checks.check_columns(entry.name, recipe.data)
    recipes = (recipe for *_, candidates in settings for recipe in candidates.values())
    for data, model, size in dict.fromkeys((r.data, r.model, r.train.batch_size) for r in recipes):
        checks.check_model(data, model, size)
        model.starting_arrays()  # Finds a missing or damaged file of weights.
    mesh = mesh or make_mesh()
    tables = Tables(mesh, data_bytes)

    runs = []
    for seed in config.seeds:
        for entry, point, recipe, candidates in settings:
            table = tables.load(recipe.data.before_splitting())
            one_by_one = takes_one_attribute(entry.name, candidates.values()) and table.sensitive
            for attribute in one_by_one or [None]:
                name = RunId(entry.label, describe(point) or NO_SWEEP, seed, attribute)
                runs.append(Run(name, entry.name, point, recipe, candidates, table))
    check_runs(runs, CONFIG)
    return Plan(config, runs, mesh, tables.cached)


def check_runs(runs: list[Run], terms: Terms) -> None:
    """Raises an `InputError` if one of them does not suit its rows."""
    rows_of = functools.lru_cache(maxsize=4)(draw_rows)
    for run in runs:
        seed, table = run.id.seed, run.table
        # Seeds differ only in their groups, and in their classes if rows are kept together.
        varies = run.sensitive_use != "none" or table.bookkeeping.units is not None
        for recipe in run.candidates.values():
            if is_first := seed == runs[0].id.seed:
                checks.check_table(run.method, recipe, table, terms)
            if is_first or varies:
                rows = rows_of(table, recipe.data.split, seed)
                checks.check_seed(run.method, recipe, table, rows, seed, terms)
