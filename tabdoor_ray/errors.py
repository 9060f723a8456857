"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12
_CAUSE_LENGTH = 400


class UserError(ValueError):
    """A mistake in the input. Its message is one line: the rule, the value and the fix."""


def unknown(noun: str, value: object, choices: Iterable[object]) -> UserError:
    """Return the error for a name that is none of `choices`, with the nearest one suggested."""
    names = [str(choice) for choice in choices]
    by_folded = {name.casefold(): name for name in names}
    near = get_close_matches(str(value).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[near[0]]!r}?" if near else ""
    return UserError(f"Unknown {noun} {value!r}.{hint} Choose from: {listing(names)}.")


def listing(names: Iterable[object]) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [" ".join(str(name).split()) for name in names]
    more = f" and {len(texts) - _LISTED} more" if len(texts) > _LISTED else ""
    return ", ".join(texts[:_LISTED]) + more


def cause(error: BaseException) -> str:
    """Return any exception as one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:_CAUSE_LENGTH].removesuffix(":")
