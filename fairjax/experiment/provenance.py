"""What each method's runs were made from, so that stale ones are never taken for current."""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fairjax.data import DataOptions
from fairjax.data.raw import sha256_of
from fairjax.errors import InputError
from fairjax.experiment.imports import own_files
from fairjax.experiment.plan import Plan, Run
from fairjax.methods import METHODS
from fairjax.models import ModelOptions
from fairjax.options import Options

# As JSON. `shared` is the config's top level, `recipe` is that after the entry's overrides,
# and `settings` maps each setting to the SHA-256 of its data file.
Origin = dict[str, Any]

_LOCATIONS = ("data.path", "data.validation_path", "data.test_path", "data.images", "data.data_dir")
_NAMES_FILES = re.compile(
    r"data\.(name|\w*path|images|dataset|data_dir|image|file|frozen|agreement)="
)
_ANY_DATA_KEY = re.compile(r"data\.\w+=")
_WEIGHTS = ("data.frozen", "model.pretrained")


def origins(plan: Plan) -> dict[str, Origin]:
    """By label. Seeds and sweep values are left out, because adding them spoils no run."""
    config, resolved = plan.config, plan.config.resolved()
    shared = _flatten({section: resolved[section] for section in ("data", "model", "train")})
    found = {}
    for entry, written in zip(config.methods, resolved["methods"], strict=True):
        tune = _flatten({"tune": resolved["tune"] | written.get("tune", {})})
        runs = [run for run in plan.runs if run.id.label == entry.label]
        found[entry.label] = {
            "name": entry.name,
            "code_sha256": METHODS[entry.name].code_sha256,
            "shared": shared,
            "recipe": flatten_options(**vars(config.recipe(entry, {}))) | tune,
            "settings": {run.id.setting: run.table.sha256 for run in runs},
            "weights": _weights_files(runs),
            "own_models": _own_code(r.model for run in runs for r in run.candidates.values()),
            "own_data": _own_code(run.recipe.data for run in runs),
        }
    return found


def _weights_files(runs: list[Run]) -> dict[str, str]:
    """The hash of each file that a model starts from, which a grid may name."""
    models = {recipe.model for run in runs for recipe in run.candidates.values()}
    sources = {getattr(model, "pretrained", None) for model in models}
    return {str(file): sha256_of(file) for file in sources if isinstance(file, Path)}


def _own_code(sections: Iterable[DataOptions | ModelOptions]) -> dict[str, list[str]]:
    """The hashes of the files that define those of these that a user has registered."""
    kinds = {section.name: type(section) for section in sections}
    files = {name: own_files(kind) for name, kind in kinds.items()}
    return {name: list(map(sha256_of, found)) for name, found in files.items() if found}


def check(stored: Mapping[str, Origin], planned: Mapping[str, Origin], where: str) -> None:
    """Raises an `InputError` that names the difference, if stored runs do not fit the plan."""
    stale = {}
    for label, origin in stored.items():
        if label in planned:
            reason = difference(origin, planned[label])
        else:  # Its runs stay in results.csv, and so must be comparable with the new ones.
            reason = _difference(origin, next(iter(planned.values())), "shared")
        if reason:
            stale[label] = reason
    for label in planned.keys() - stored.keys():
        if twin := next((old for old in stored if old.casefold() == label.casefold()), None):
            stale[twin] = f"its label is now spelt {label!r}"
    if stale:
        label, reason = next(iter(stale.items()))
        reruns = " ".join(f"--rerun {shlex.quote(label)}" for label in stale)
        raise InputError(
            f"The runs of {label!r} in {where} do not fit this config: {reason}. Choose another "
            f"--workdir, or discard the old runs with {reruns}."
        )


def difference(stored: Origin, planned: Origin) -> str | None:
    """Why runs from `stored` cannot stand in for those of `planned`, if they cannot."""
    if stored["name"] != planned["name"]:
        return f"the method was {stored['name']!r} and is now {planned['name']!r}"
    if stored["code_sha256"] != planned["code_sha256"]:
        return f"the code of method {stored['name']!r} has been edited, by you or by an upgrade"
    if found := _difference(stored, planned, "recipe"):
        return found
    for file, sha256 in stored.get("weights", {}).items():
        if planned["weights"].get(file, sha256) != sha256:
            return f"the contents of {file} have changed"
    return None


def _difference(stored: Origin, planned: Origin, part: str) -> str | None:
    before, now = stored[part], planned[part]
    if keys := [key for key in before | now if before.get(key) != now.get(key)]:
        return "; ".join(f"{key} was {before.get(key)} and is now {now.get(key)}" for key in keys)
    for key, kind in (("own_models", "model"), ("own_data", "data set")):
        for name, hashes in stored.get(key, {}).items():
            if planned[key].get(name, hashes) != hashes:
                return f"the code of {kind} {name!r} has been edited"
    # Any option of a user's data set may change its rows.
    names_files = _ANY_DATA_KEY if stored.get("own_data") else _NAMES_FILES
    for setting, sha256 in stored["settings"].items():
        if setting in planned["settings"]:
            changed = sha256 != planned["settings"][setting]
        else:  # A setting that has left the sweep may have had a file of its own.
            own_file = any(map(names_files.search, (setting, *planned["settings"])))
            changed = not own_file and sha256 not in planned["settings"].values()
        if changed:
            return "the contents of the data file have changed"
    return None


def flatten_options(**sections: Options) -> dict[str, Any]:
    """Options as JSON values under dotted keys."""
    return _flatten({name: options.model_dump(mode="json") for name, options in sections.items()})


def without_paths(name: str, section: Mapping[str, Any]) -> dict[str, Any]:
    """A file is known by its contents, and may move. A table's hash covers the data's files."""
    kept = {key: value for key, value in section.items() if f"{name}.{key}" not in _LOCATIONS}
    for key, value in kept.items():
        if f"{name}.{key}" in _WEIGHTS and isinstance(value, str):
            kept[key] = f"the file {sha256_of(Path(value))[:12]}"
    return kept


def _flatten(sections: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {
        f"{name}.{key}".removeprefix("options."): value
        for name, section in sections.items()
        for key, value in without_paths(name, section).items()
    }
