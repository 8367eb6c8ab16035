"""What `--list` prints: all that a config can name, read from the registries."""

import inspect
import json
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from fairjax.data import DATA_SETS
from fairjax.errors import InputError, suggest
from fairjax.experiment.loading import packaged_configs
from fairjax.methods import METHODS, Method
from fairjax.models import MODELS
from fairjax.options import Options

_WIDTH, _INDENT = 100, "    "


class _Item(NamedTuple):
    text: str  # Its first line is the summary.
    facts: tuple[str, ...] = ()
    options: Mapping[str, FieldInfo] = {}


def describe(topic: str) -> str:
    """Everything in brief for `all`, one kind in brief, or in full all that have a given name."""
    configs = sorted(packaged_configs().items())
    kinds = {
        "methods": {name: _method(METHODS[name]) for name in sorted(METHODS)},
        "data": {name: _section(DATA_SETS[name]) for name in sorted(DATA_SETS)},
        "models": {name: _section(MODELS[name]) for name in sorted(MODELS)},
        "configs": {name: _Item(file.read_text("utf-8").rstrip()) for name, file in configs},
    }
    if topic == "all" or topic in kinds:
        blocks = [_overview(kind, kinds[kind]) for kind in kinds if topic in ("all", kind)]
        return "\n\n".join([*blocks, "--list NAME gives one in full."])
    if found := [_in_full(kind, topic, of[topic]) for kind, of in kinds.items() if topic in of]:
        return "\n\n".join(found)
    names = [*kinds, *(name for items in kinds.values() for name in items)]
    raise InputError(f"--list: there is nothing called {topic!r}. {suggest(topic, names)}")


def _method(method: Method) -> _Item:
    facts = [f"sensitive labels: {_sensitive_use(method)}; selection: {method.selection}"]
    if on_pixels := [f"{key}={_show(value)}" for key, value in method.image_defaults.items()]:
        facts.append(f"defaults on pixels: {', '.join(on_pixels)}")
    return _Item(inspect.getdoc(method.train) or "", tuple(facts), method.options.model_fields)


def _sensitive_use(method: Method) -> str:
    if not callable(method.sensitive_use):
        return method.sensitive_use
    try:
        return f"{method.sensitive_use(method.options())}, at its default options"
    except ValidationError:  # An option has no default.
        return "by its options"


def _section(kind: type[Options]) -> _Item:
    options = {key: field for key, field in kind.model_fields.items() if key != "name"}
    return _Item(inspect.cleandoc(kind.__doc__ or ""), options=options)


def _overview(kind: str, items: Mapping[str, _Item]) -> str:
    lines = [kind.upper()]
    for name, item in items.items():
        lines.append(f"  {name}: {_summary(item.text)}".rstrip(": "))
        options = ", ".join(_default(key, field) for key, field in item.options.items())
        lines += _wrap([f"options: {options}"] * bool(options) + list(item.facts))
    return "\n".join(lines)


def _summary(text: str) -> str:
    """The first line, without the start of a sentence that goes on below."""
    line = text.partition("\n")[0].removeprefix("# ")
    return line if line.endswith(".") or ". " not in line else line[: line.rindex(". ") + 1]


def _in_full(kind: str, name: str, item: _Item) -> str:
    options = [_explain(key, field) for key, field in item.options.items()]
    blocks = [
        textwrap.indent(item.text, _INDENT),
        "\n".join(_wrap(item.facts)),
        "\n".join(_wrap(options)),
    ]
    return f"{kind.upper()}: {name}\n" + "\n\n".join(filter(None, blocks))


def _wrap(lines: Iterable[str]) -> Iterator[str]:
    wrapper = textwrap.TextWrapper(
        _WIDTH, _INDENT, _INDENT + "  ", break_long_words=False, break_on_hyphens=False
    )
    return map(wrapper.fill, lines)


def _explain(key: str, field: FieldInfo) -> str:
    text = _default(key, field)
    if get_origin(field.annotation) is Literal:
        text += f"  (one of {', '.join(map(_show, get_args(field.annotation)))})"
    return f"{text}  {field.description}" if field.description else text


def _default(key: str, field: FieldInfo) -> str:
    if field.is_required():
        return f"{key}=<required>"
    return f"{key}={_show(field.get_default(call_default_factory=True, validated_data={}))}"


def _show(value: Any) -> str:
    """A value as a config would give it."""
    if isinstance(value, tuple | list):
        return f"[{','.join(map(_show, value))}]"
    if isinstance(value, Options):
        return value.model_dump_json()
    if isinstance(value, str | Path) and value != "":
        return str(value)
    return json.dumps(value, default=str)
