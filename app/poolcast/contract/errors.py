"""Errors that say where, what was found and what to do. They know nothing of HTTP.

A message writes an option as `name` or `name=value`; the command line shows those as flags.
"""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Annotated, Self

from msgspec import Meta, Struct

MAX_FAULTS = 20


class Fault(Struct, frozen=True):
    """One thing that is wrong with the input."""

    code: Annotated[str, Meta(description="Stable name of this kind of fault.")]
    where: Annotated[str, Meta(description="The field, member, column or line at fault.")]
    found: Annotated[str, Meta(description="What was found there.")]
    fix: Annotated[str, Meta(description="What to do about it.")]

    def __str__(self) -> str:
        return f"{self.where}: {self.found}. {self.fix}."


class PoolcastError(ValueError):
    """Input that poolcast refuses. ``code`` is stable; ``errors`` lists up to 20 faults."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.errors = list(islice(faults, MAX_FAULTS))
        self.code = self.errors[0].code
        super().__init__(self.errors)

    @classmethod
    def of(cls, code: str, where: str, found: str, fix: str) -> Self:
        return cls([Fault(code, where, found, fix)])

    @property
    def detail(self) -> str:
        others = len(self.errors) - 1
        return f"{self.errors[0]} ({others} more in errors.)" if others else str(self.errors[0])

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))


class PoolcastNote(UserWarning):
    """Something in the input was skipped or assumed."""


def quote(text: object, limit: int = 60) -> str:
    """Show a caller's text in a message: shortened, with control characters escaped."""
    shown = str(text)
    return repr(shown if len(shown) <= limit else shown[:limit] + "…")


def printable(text: object) -> str:
    """A caller's text with nothing that would steer a terminal or that XML forbids."""
    return "".join(each if each.isprintable() else " " for each in str(text))


def quote_all(texts: Sequence[object], limit: int = 8) -> str:
    shown = ", ".join(map(quote, texts[:limit]))
    return f"{shown} and {len(texts) - limit} more" if len(texts) > limit else shown


def suggest(word: str, known: Iterable[str]) -> str:
    """Word the fix for a name that is not among those known."""
    choices = list(known)
    close = get_close_matches(word[:100], choices, n=1)
    return f"Write {quote(close[0])} instead" if close else f"Use one of {quote_all(choices, 40)}"
