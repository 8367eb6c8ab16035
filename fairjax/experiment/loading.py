"""Finds a config, reads it and those that it extends, and applies the command line's overrides."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

import fairjax
from fairjax.errors import InputError, suggest
from fairjax.experiment import merging
from fairjax.experiment.config import Config, Section, named
from fairjax.experiment.imports import import_all, is_file_name
from fairjax.options import as_sequence, check_keys

_TABLES = ("data.path", "data.validation_path", "data.test_path")
_PATHS = (*_TABLES, "data.data_dir", "data.frozen", "model.pretrained")
_NOT_OVERRIDDEN = ("extends", "imports", "reduced")  # They act before the overrides do.


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return node


def packaged_configs() -> dict[str, Path]:
    """The configs that come with fairjax, by name."""
    package = Path(fairjax.__file__).parent
    # A wheel has them inside the package, and a checkout beside it.
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    files = sorted(folder.rglob("*.yaml"))
    return {file.relative_to(folder).with_suffix("").as_posix(): file for file in files}


def load_config(
    source: str | Path,
    overrides: Mapping[str, str] | None = None,
    *,
    reduced: bool = False,
    imports: Sequence[str] = (),
) -> Config:
    """Reads a YAML file or a packaged config, and imports the modules that it names.

    Args:
        source: A path, or the name of a packaged config.
        overrides: YAML text by dotted key. They come last.
        reduced: Whether to apply the config's `reduced` section.
        imports: More modules or .py files, beside the config's own.
    """
    layers = _read_layers(_find(str(source), Path(), "--config"))
    listed = [name for layer in layers for name in layer.get("imports", [])]
    modules = list(dict.fromkeys(listed + locate_imports(imports, Path.cwd(), "--import")))
    import_all(modules)  # Before merging, which asks a model or data set for its options.
    values = merging.reduced_variant(layers) if reduced else merging.full_scale(layers)
    if values is None:
        raise InputError(
            f"--reduced: {source} has no reduced variant. Leave the flag out, or give the config "
            "a section such as reduced: {seeds: 2}."
        )
    for key, text in (overrides or {}).items():
        if key.partition(".")[0] in _NOT_OVERRIDDEN:
            raise InputError(
                f"--config.{key} cannot be overridden. Edit the file, or use --import or --reduced."
            )
        _override(values, key, text if key in _TABLES else _parse(text, f"--config.{key}"))
    _anchor_paths(values, Path.cwd())
    return Config.from_dict(values | {"imports": modules})


def locate_imports(sources: Any, folder: Path, where: str) -> list[str]:
    """Names of modules as they are, and absolute paths for files, from `folder`."""
    listed = as_sequence(sources)
    if not all(isinstance(source, str) for source in listed):
        raise InputError(f"{where} cannot be {sources!r}. List names of modules, or .py files.")
    return [_absolute(source, folder) if is_file_name(source) else source for source in listed]


def _read_layers(file: Path, heirs: tuple[Path, ...] = ()) -> list[Section]:
    """The contents of the files that this one extends, and last its own."""
    if any(map(file.samefile, heirs)):
        circle = " extends ".join(map(str, (*heirs, file)))
        raise InputError(f"The configs form a cycle: {circle}. Remove one of the keys extends.")
    values = _read(file)
    if (parent := values.pop("extends", None)) is None:
        return [values]
    if not isinstance(parent, str):
        raise InputError(f"{file}: extends cannot be {parent!r}. Name one file or packaged config.")
    found = _find(parent, file.parent, f"{file}: extends", heir=file)
    return [*_read_layers(found, (*heirs, file)), values]


def _read(file: Path) -> Section:
    values = _parse(file.read_bytes(), str(file))
    if not isinstance(values, dict):
        raise InputError(f"{file} is empty or not a config. Give it the keys data and methods.")
    check_keys(values, str(file), sorted({*Config.model_fields, *_NOT_OVERRIDDEN}))
    values["imports"] = locate_imports(values.get("imports"), file.parent, f"{file}: imports")
    _anchor_paths(values, file.parent)
    if (reduced := values.get("reduced")) is not None:
        if not isinstance(reduced, dict):
            raise InputError(
                f"{file}: reduced cannot be {reduced!r}. Give it the keys to change, such as "
                "{seeds: 2}, and choose it with --reduced."
            )
        check_keys(reduced, f"{file}: reduced", sorted(Config.model_fields.keys() - {"imports"}))
        _anchor_paths(reduced, file.parent)
    return values


def _find(source: str, folder: Path, where: str, heir: Path | None = None) -> Path:
    if (file := folder / _expand_home(source)).is_file():
        return file
    # A user's compas.yaml that extends `compas` means the packaged one.
    if heir and (file := Path(f"{file}.yaml")).is_file() and not file.samefile(heir):
        return file
    packaged = packaged_configs()
    if (name := source.removeprefix("configs/").removesuffix(".yaml")) in packaged and (
        name == source or source.startswith("configs/")
    ):
        return packaged[name]
    raise InputError(
        f"{where}: there is no file or packaged config {source!r}. {suggest(name, packaged)}"
    )


def _absolute(path: str, folder: Path) -> str:
    return str((folder / _expand_home(path)).resolve())


def _expand_home(path: str) -> str:
    # Unlike pathlib's, this leaves a name alone that starts with a tilde but names no user.
    return os.path.expanduser(path)  # noqa: PTH111


def _parse(text: bytes | str, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line} is not valid YAML: {error.problem}. Mend it.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{where} is not valid YAML in UTF-8: {error}") from None


def _override(values: dict[str, Any], dotted: str, value: Any) -> None:
    node: Any = values
    key, _, rest = dotted.partition(".")
    while rest:
        place = _place(node, key, dotted)
        child = node[place] if isinstance(node, list) else node.get(place)
        if key in ("data", "model") or node is values.get("methods"):
            child = named(child)
        node[place] = node = {} if child is None else child
        # The keys of a grid are themselves dotted.
        key, _, rest = (rest, "", "") if key in ("sweep", "tune") else rest.partition(".")
    node[_place(node, key, dotted)] = value


def _place(node: Any, key: str, dotted: str) -> Any:
    if isinstance(node, dict):
        return key
    if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
        return int(key)
    remedy = f"a position from 0 to {len(node) - 1}" if isinstance(node, list) else "no further key"
    raise InputError(f"--config.{dotted}: there is no {key!r} to set. Give {remedy} there.")


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    """Makes paths absolute, taking relative ones from `folder`."""

    def anchor(path: Any) -> Any:
        if isinstance(path, list):
            return [anchor(one) for one in path]
        return _absolute(path, folder) if isinstance(path, str) else path

    entries = values["methods"] if isinstance(values.get("methods"), list) else []
    for holder in filter(lambda item: isinstance(item, dict), (values, *entries)):
        for dotted in _PATHS:
            name, key = dotted.split(".")
            for section, place in ((name, key), ("sweep", dotted), ("tune", dotted)):
                if isinstance(holder.get(section), dict) and place in holder[section]:
                    holder[section][place] = anchor(holder[section][place])
