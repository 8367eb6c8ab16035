"""Lets a package offer many names, while a command loads only the modules that it uses."""

import importlib
from collections.abc import Callable, Mapping, Sequence


def exports(
    package: str, modules: Mapping[str, Sequence[str]]
) -> tuple[list[str], Callable[[str], object]]:
    """A package's `__all__` and `__getattr__`, from the names that each module gives it."""
    homes = {name: module for module, names in modules.items() for name in names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name], package), name)

    return sorted(homes), load
