"""The networks that a config can name, and those that a saved model can."""

from typing import Annotated, Any, cast

from pydantic import BeforeValidator, SerializeAsAny

from fairjax.errors import InputError
from fairjax.models.options import ModelOptions
from fairjax.options import enter

MODELS: dict[str, type[ModelOptions]] = {}
_ALL: dict[str, type[ModelOptions]] = {}  # Also those that only a method builds.


def register[Kind: type[ModelOptions]](model: Kind) -> Kind:
    """A class decorator that offers a model to configs, under the default of its `name`."""
    MODELS[_name(model)] = register_internal(model)
    return model


def register_internal[Kind: type[ModelOptions]](model: Kind) -> Kind:
    """A class decorator for a model that a method builds, which lets it be saved and opened."""
    enter(_ALL, "model", _name(model), cast(type[ModelOptions], model))
    return model


def _name(model: type[ModelOptions]) -> str:
    if not isinstance(name := model.model_fields["name"].default, str):
        raise InputError(f'The model {model.__name__} has no name. Add a field name: str = "...".')
    return name


def parse_saved(values: Any) -> ModelOptions:
    """The inverse of a model's `model_dump`."""
    if isinstance(values, ModelOptions):
        return values
    if (name := values["name"]) not in _ALL:
        raise InputError(f"There is no model {name!r}. Import the module that registers it.")
    return _ALL[name].model_validate(values)


AnyModel = Annotated[SerializeAsAny[ModelOptions], BeforeValidator(parse_saved)]
