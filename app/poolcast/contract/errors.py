"""Errors that say where, what was found and what to do. They know nothing of HTTP."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Annotated, NamedTuple, Self

from msgspec import Meta, Struct

from poolcast.contract.codes import Code
from poolcast.contract.vocabulary import meaning_of, slip_for
from poolcast.contract.wording import Spelling, Text, Words, as_field, listed, spell

MAX_FAULTS = 20
_MOST_CHOICES = 70


class Fault(NamedTuple):
    """One thing that is wrong with the input, before a door has spelled its options."""

    code: Code | str
    """Only a later release of the service can send one that is no Code."""
    where: Text
    found: Text
    fix: Text

    def sentence(self) -> Words:
        return Words("{}: {}. {}.", self.where, self.found, self.fix)

    def spelled(self, spelling: Spelling = as_field) -> "FaultMessage":
        where, found, fix = (spell(text, spelling) for text in (self.where, self.found, self.fix))
        return FaultMessage(self.code, where, found, fix)


class FaultMessage(Struct, frozen=True):
    """One thing that is wrong with the input."""

    code: Annotated[str, Meta(description="Stable name of this kind of fault.")]
    where: Annotated[str, Meta(description="The field, member, column or line at fault.")]
    found: Annotated[str, Meta(description="What was found there.")]
    fix: Annotated[str, Meta(description="What to do about it.")]

    def fault(self) -> Fault:
        return Fault(self.code, self.where, self.found, self.fix)

    def __str__(self) -> str:
        return spell(self.fault().sentence())


class PoolcastError(ValueError):
    """Input that poolcast refuses. ``code`` is stable; ``errors`` lists up to 20 faults."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(islice(faults, MAX_FAULTS))
        self.code = self.faults[0].code
        super().__init__(self.faults)

    @classmethod
    def of(cls, code: Code, where: Text, found: Text, fix: Text) -> Self:
        return cls([Fault(code, where, found, fix)])

    @property
    def errors(self) -> list[FaultMessage]:
        return [fault.spelled() for fault in self.faults]

    @property
    def detail(self) -> str:
        first, others = spell(self.faults[0].sentence()), len(self.faults) - 1
        return f"{first} ({others} more in errors.)" if others else first

    def __str__(self) -> str:
        return "\n".join(map(str, self.errors))

    def __repr__(self) -> str:
        return f"PoolcastError({self.errors!r})"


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
    return listed(texts, limit, quote)


def suggest(word: str, known: Iterable[str]) -> str:
    """Word the fix for a name that is not among those known."""
    choices = list(known)
    if slip := slip_for(word, choices):
        return f"Did you mean {quote(slip)}? If so, correct it"
    return f"Use one of {quote_all(choices, _MOST_CHOICES)}"


def suggest_option(word: str, known: Collection[str]) -> str:
    """Likewise, where the name may be the trade's own for an order term."""
    meaning = meaning_of(word) if "on_hand" in known and not slip_for(word, known) else None
    if not meaning:
        return suggest(word, known)
    return (
        f"If it is {meaning.advice}, name it {quote(meaning.term)}"
        if meaning.term
        else meaning.advice
    )
