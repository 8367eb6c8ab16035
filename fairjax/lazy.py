"""Lets a package offer many names, while a command loads only the modules that it uses."""

import ast
import importlib
from collections.abc import Callable
from pathlib import Path


def exports(file: str) -> tuple[list[str], Callable[[str], object]]:
    """`__all__` and `__getattr__` for an `__init__.py`, from its imports for type checking."""
    (block,) = (node for node in ast.parse(Path(file).read_bytes()).body if type(node) is ast.If)
    imports = (node for node in block.body if isinstance(node, ast.ImportFrom))
    homes = {alias.name: str(node.module) for node in imports for alias in node.names}

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"{Path(file).parent.name!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name]), name)

    return sorted(homes), load
