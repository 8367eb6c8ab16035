"""Merges a config with those that it extends, and with their reduced variants."""

from collections.abc import Mapping, Sequence
from typing import Any

from fairjax.data import DATA_SETS
from fairjax.experiment.config import Section, named
from fairjax.models import MODELS

_KINDS: dict[str, Mapping[str, Any]] = {"data": DATA_SETS, "model": MODELS}
_DEFAULT_NAMES = {"data": ("table",), "model": ("mlp", "resnet18")}


def full_scale(layers: Sequence[Section]) -> Section:
    """The config that these files make, each overriding those before it."""
    values: Section = {}
    for layer in layers:
        values = _merge(values, layer)
    return {key: value for key, value in values.items() if key != "reduced"}


def reduced_variant(layers: Sequence[Section]) -> Section | None:
    """The same with every file's `reduced` on top, or None if there is none."""
    full, values = full_scale(layers), None
    for count, layer in enumerate(layers, 1):
        if layer.get("reduced") is not None:
            changes = _still_fitting(layer["reduced"], full_scale(layers[:count]), full)
            values = _merge(full if values is None else values, changes)
        elif "reduced" in layer:
            values = None
    return values


def _merge(base: Section, changes: Section) -> Section:
    merged = base | changes
    for key in ("data", "model", "train"):
        old, new = _section(base, key), _section(changes, key)
        if old is not None and new is not None and not _renames(key, old, new):
            merged[key] = old | new
    return merged


def _still_fitting(changes: Section, written_for: Section, full: Section) -> Section:
    """A `reduced` section without the options of a model or data set that has been replaced."""
    kept = dict(changes)
    for key in _KINDS:
        own, old, new = (_section(values, key) or {} for values in (changes, written_for, full))
        if own and "name" not in own and _renames(key, old, new):
            kept[key] = {option: v for option, v in own.items() if option in _options(key, new)}
    return kept


def _renames(key: str, old: Section, new: Section) -> bool:
    if key not in _KINDS or "name" not in new:
        return False
    if "name" in old:
        return bool(old["name"] != new["name"])
    # The default model depends on the data, but its options tell which one was meant.
    return not (new["name"] in _DEFAULT_NAMES[key] and old.keys() <= _options(key, new))


def _options(key: str, section: Section) -> set[str]:
    kind = _KINDS[key].get(str(section["name"]))
    return set(kind.model_fields) if kind else set()


def _section(values: Section, key: str) -> Section | None:
    """None for a section that is absent or malformed, which `Config` reports."""
    section = named(values.get(key)) if key in _KINDS else values.get(key)
    return section if isinstance(section, dict) else None
