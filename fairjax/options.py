"""The base of every section of a config."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

import pydantic

from fairjax.errors import InputError, suggest


def as_sequence(value: Any) -> Any:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


# People write `sensitive: sex` as readily as `sensitive: [sex]`.
type OneOrMore[Item] = Annotated[tuple[Item, ...], pydantic.BeforeValidator(as_sequence)]


def optional(default: Any, **constraints: Any) -> Any:
    """A field that is recorded only if it is changed, so that runs made without it stay valid."""
    return pydantic.Field(default, exclude_if=lambda value: value == default, **constraints)


class Options(pydantic.BaseModel):
    """Immutable, hashable settings that refuse unknown keys."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @pydantic.field_validator("*", mode="wrap")
    @classmethod
    def _refuse_booleans_as_numbers(cls, value: Any, parse: Any) -> Any:
        parsed = parse(value)
        if isinstance(value, bool) and type(parsed) in (int, float):
            raise ValueError("it should be a number")
        return parsed

    @classmethod
    def parse(cls, values: Mapping[str, Any], where: str) -> Self:
        """Validates `values`, or raises an `InputError` about the config section `where`."""
        check_keys(values, where, cls.model_fields)
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise InputError(_explain(error.errors()[0], where)) from None


def check_keys(values: Mapping[str, Any], where: str, known: Collection[str]) -> None:
    for key in values:
        if key not in known:
            raise InputError(f"{where} has no key {key!r}. {suggest(key, known)}")


def enter[Item](registry: dict[str, Item], kind: str, name: str, item: Item) -> None:
    """Adds an item to a registry, unless its name is taken."""
    if name in registry:
        raise InputError(f"There is already a {kind} called {name!r}. Choose another name.")
    registry[name] = item


def _explain(problem: Mapping[str, Any], where: str) -> str:
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not problem["loc"]:
        return f"{where}: {reason}."
    key = ".".join(part for part in problem["loc"][:2] if isinstance(part, str))
    if problem["type"] == "missing" and len(problem["loc"]) == 1:
        override = f", or pass --config.data.{key}=..." if where == "data" else ""
        return f"{where} needs the key {key!r}. Add it{override}."
    return f"{where}: {key} cannot be {problem['input']!r}: {reason}."
