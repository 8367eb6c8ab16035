"""Joins work directories. Runs that differ are never pooled, and no run counts twice."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from fairjax.errors import InputError, suggest
from fairjax.reporting.folders import Stored, run_folder
from fairjax.reporting.records import result_rows
from fairjax.reporting.remarks import count, name_seeds
from fairjax.reporting.settings import data_key, data_points, describe
from fairjax.reporting.summary import Row


class Merged(NamedTuple):
    """Everything that a report shows."""

    sources: list[str]  # The names of the work directories.
    rows: list[Row]  # Each also has its `source` and its run's `folder`.
    missing: list[str]  # Planned runs without a result.
    remarks: list[str]  # What merging had to decide.
    versions: list[str]


@dataclasses.dataclass
class _Pool:
    """The runs of one label that may stand side by side as seeds and settings of one method."""

    recipe: dict[str, Any]
    sources: list[str] = dataclasses.field(default_factory=list)
    rows: dict[tuple[Any, ...], Row] = dataclasses.field(default_factory=dict)
    repeats: set[Path] = dataclasses.field(default_factory=set)

    def objection(self, recipe: dict[str, Any], rows: Sequence[Row]) -> str | None:
        keys = [key for key in self.recipe | recipe if self.recipe.get(key) != recipe.get(key)]
        if keys:
            changes = (f"{key} is {self.recipe.get(key)} and {recipe.get(key)}" for key in keys[:3])
            return "; ".join(changes) + (f"; and {len(keys) - 3} more" if keys[3:] else "")
        for row in rows:
            if self.rows.get(_run_key(row), row)["measured"].metrics != row["measured"].metrics:
                return f"seed {row['seed']} has the same config, but other results"
        return None

    def add(self, source: str, rows: Sequence[Row]) -> None:
        self.sources.append(source)
        for row in rows:
            if self.rows.setdefault(_run_key(row), row) is not row:
                self.repeats.add(row["folder"])


def merge(workdirs: Sequence[Stored]) -> Merged:
    sources = dict(zip(_names([one.path for one in workdirs]), workdirs, strict=True))
    by_label = defaultdict(list)
    for row in _rows(sources):
        by_label[row["source"], row["method"]].append(row)

    pools: dict[str, list[_Pool]] = defaultdict(list)
    remarks = []
    for source, stored in sources.items():
        for label, origin in stored.manifest.methods.items():
            recipe, rows, known = _recipe(origin), by_label[source, label], pools[label]
            if not (pool := next((p for p in known if not p.objection(recipe, rows)), None)):
                if known:
                    remarks.append(
                        f"{label} differs between {known[0].sources[0]} and {source}, so they are "
                        f"shown apart: {known[0].objection(recipe, rows)}."
                    )
                known.append(pool := _Pool(recipe))
            pool.add(source, rows)

    merged: list[Row] = []
    missing: list[str] = []
    for label, known in pools.items():
        for pool in known:
            # No label can hold a bracket, so these names are free.
            name = f"{label} ({', '.join(pool.sources)})" if len(known) > 1 else label
            merged += [{**row, "method": name} for row in pool.rows.values()]
            missing += _missing(label, {s: sources[s] for s in pool.sources}, len(sources) > 1)
            if pool.repeats:
                remarks.append(f"{name}: left out {count(len(pool.repeats), 'repeated run')}.")
    versions = dict.fromkeys(
        ", ".join(f"{library} {version}" for library, version in row["versions"].items())
        for row in merged
    )
    if len(versions) > 1:
        remarks.append("The runs were made with different library versions; report.html has them.")
    return Merged(list(sources), merged, missing, remarks, list(versions))


def only_methods(stored: Sequence[Stored], labels: Collection[str]) -> list[Stored]:
    """The work directories as if they held no other labels."""
    known = dict.fromkeys(label for one in stored for label in one.manifest.methods)
    for label in labels:
        if label not in known:
            raise InputError(f"--methods: there is no method {label!r}. {suggest(label, known)}")

    def narrowed(one: Stored) -> Stored:
        methods = {label: kept for label, kept in one.manifest.methods.items() if label in labels}
        results = {folder: kept for folder, kept in one.results.items() if kept.method in labels}
        return Stored(one.path, one.manifest.model_copy(update={"methods": methods}), results)

    return list(map(narrowed, stored))


def _names(paths: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    full = [path.resolve() for path in paths]
    for path, resolved in zip(paths, full, strict=True):
        if full.count(resolved) > 1:
            raise InputError(f"{path} is given twice. Name each work directory once.")
    depth = 1
    while len({path.parts[-depth:] for path in full}) < len(full):
        depth += 1
    return [Path(*path.parts[-depth:]).as_posix() for path in full]


def _rows(sources: dict[str, Stored]) -> list[Row]:
    """Where directories differ in their data, the difference becomes part of each setting."""
    rows: list[Row] = [
        row | {"source": source, "folder": folder}
        for source, stored in sources.items()
        for folder, result in stored.results.items()
        for row in result_rows([result])
    ]
    if len(sources) == 1:
        return rows
    points = data_points(rows)

    def restated(row: Row) -> Row:
        # The data's own values win: a swept path can have held two different files.
        point = {**row["point"], **points[data_key(row)]}
        return {**row, "point": point, "setting": describe(point) or row["setting"]}

    return list(map(restated, rows))


def _recipe(origin: dict[str, Any]) -> dict[str, Any]:
    """All that defines a method's runs, apart from their data."""
    options = {key: value for key, value in origin["recipe"].items() if not key.startswith("data.")}
    weights = sorted(sha256[:12] for sha256 in origin.get("weights", {}).values())
    code = origin["code_sha256"][:12]
    return {"the method": origin["name"], **options, "the code": code, "the weights": weights}


def _run_key(row: Row) -> tuple[Any, ...]:
    return row["setting"], data_key(row), row["seed"], row["attribute"]


def _missing(label: str, sources: dict[str, Stored], say_where: bool) -> Iterator[str]:
    """A run is not missing if another directory has it, from the same recipe and file."""
    finished, unfinished = set(), {}
    for source, stored in sources.items():
        origin = stored.manifest.methods[label]
        recipe = describe(origin["recipe"])
        for run in stored.manifest.planned.get(label, []):
            key = (recipe, origin["settings"].get(run[0]), run)
            if run_folder(stored.path, label, *run) in stored.results:
                finished.add(key)
            else:
                unfinished[key] = source
    seeds = defaultdict(list)
    for key, source in unfinished.items():
        if key not in finished:
            setting, seed, attribute = key[-1]
            by = "" if attribute is None else f" by {attribute}"
            at = f" at {setting}" if "=" in setting else ""
            seeds[f"{label}{by}{at}" + f" in {source}" * say_where].append(seed)
    return (f"{name}, {name_seeds(found)}" for name, found in seeds.items())
