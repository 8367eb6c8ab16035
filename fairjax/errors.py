"""The errors that end a command, and help with their wording."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user can fix. The message names the cause and the remedy."""


class StoppedError(Exception):
    """Training was asked to stop, and has saved its progress."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quotes and joins names, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to `name`, or all of them if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values())}." if by_folded else "Remove it."
