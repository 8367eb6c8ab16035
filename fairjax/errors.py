"""The errors that end a command, and help with their wording."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class InputError(ValueError):
    """Something that the user can fix. The message names the cause and the remedy."""


class StoppedError(Exception):
    """Training was asked to stop, and has saved its progress."""


class Terms(NamedTuple):
    """An interface's names for the options that messages mention. Those that it lacks are empty."""

    label: str = ""  # Or whichever names the column by which a file's header is found.
    sensitive: str = ""
    cuts: str = ""
    decimal: str = ""
    sheet: str = ""
    split: str = ""
    drop: str = ""
    min_category_rows: str = ""
    quotes_cells: bool = True


CONFIG = Terms(
    *("data.label", "data.sensitive", "data.cuts", "data.decimal", "data.sheet", "data.split"),
    *("data.drop", "data.min_category_rows"),
)


def aside(*options: str) -> str:
    """Names in brackets those of the options that the interface has."""
    return f" ({', '.join(filter(None, options))})" if any(options) else ""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quotes and joins names, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def suggest(name: object, choices: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the choice nearest to `name`, or else by default all of them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    everything = f"Choose from {listing(by_folded.values())}." if by_folded else "Remove it."
    return otherwise or everything
