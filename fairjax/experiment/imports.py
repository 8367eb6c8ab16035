"""Imports a user's modules, which register their own methods, models and data sets."""

import importlib
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path

import fairjax
from fairjax.errors import InputError
from fairjax.options import Options

_PACKAGE = Path(fairjax.__file__).resolve().parent


def is_file_name(source: str) -> bool:
    """Whether an item of `imports` names a file, rather than a module."""
    return source.endswith(".py")


def import_all(sources: Iterable[str]) -> None:
    """Imports modules by name and .py files by path. Each runs once, however it is named."""
    for source in sources:
        if is_file_name(source) and not Path(source).is_file():
            raise InputError(f"There is no file {source} to import. Correct its path.")
        if not is_file_name(source) and not all(map(str.isidentifier, source.split("."))):
            raise InputError(f"Cannot import {source!r}. Give a module's name, or a .py file.")
        try:
            if is_file_name(source):
                _import_file(Path(source).resolve())
            elif not ((file := _file_of(source)) and _is_imported(file)):
                importlib.import_module(source)
        except (Exception, SystemExit) as error:
            raise InputError(_explain(source, error)) from error


def own_files(kind: type[Options]) -> list[Path]:
    """The files outside fairjax that define a class of options or its bases."""
    bases = (base for base in kind.__mro__ if issubclass(base, Options))
    names = (getattr(sys.modules.get(base.__module__), "__file__", None) for base in bases)
    files = dict.fromkeys(Path(name).resolve() for name in names if name)
    return [file for file in files if file.is_file() and not file.is_relative_to(_PACKAGE)]


def _import_file(file: Path) -> None:
    if _is_imported(file):
        return
    # It may import its neighbours, as a script can. Put last, they hide no installed module.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    name = file.stem.replace(".", "_")
    while name in sys.modules or _file_of(name) not in (None, file):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        # From the source, as cached bytecode can miss an edit that the runs' hashes see.
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    except BaseException:
        del sys.modules[name]
        raise


def _file_of(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _is_imported(file: Path) -> bool:
    # Through `vars`, as asking a lazy module for an attribute would load it.
    modules = (module for module in list(sys.modules.values()) if hasattr(module, "__dict__"))
    names = (str(vars(module).get("__file__")) for module in modules)
    return any(name.endswith(file.name) and Path(name).resolve() == file for name in names)


def _explain(source: str, error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{source}.".startswith(f"{error.name}."):
        return (
            f"There is no module {source!r} to import. Install it, add its folder to PYTHONPATH, "
            "or give the path of its .py file."
        )
    text = " ".join(str(error.msg if isinstance(error, SyntaxError) else error).split())
    if not isinstance(error, InputError):
        text = f"{type(error).__name__}: {text}".rstrip(":. ") + ". Mend that line."
    return f"Cannot import {_place(error) or source}: {text}"


def _place(error: BaseException) -> str | None:
    """The last line that the user wrote on the way to an error."""
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno))
    outside = [(Path(file).resolve(), line) for file, line in lines if Path(file).is_file()]
    outside = [(file, line) for file, line in outside if not file.is_relative_to(_PACKAGE)]
    for kinds in (("stdlib", "purelib", "platlib"), ()):  # The user's module may be installed.
        libraries = [Path(sysconfig.get_path(kind)).resolve() for kind in kinds]
        for file, line in reversed(outside):
            if not any(map(file.is_relative_to, libraries)):
                return f"{file}, line {line}"
    return None
