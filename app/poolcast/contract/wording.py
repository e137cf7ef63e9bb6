"""Messages that name options. Each door spells an option its own way: `lead_time` in JSON and
Python, --lead-time on the command line, lead_time as a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    name: str
    value: object = None
    """A value to suggest with it."""


class Words:
    """A template, and what goes in its braces. A caller's text belongs among the parts.

    >>> fix = Words("Use {} or {}", Option("on_invalid", "exclude"), Option("weights"))
    >>> spell(fix), spell(fix, as_flag)
    ('Use `on_invalid=exclude` or `weights`', 'Use --on-invalid exclude or --weights')
    """

    def __init__(self, template: str, *parts: object) -> None:
        self.template, self.parts = template, parts


Text = str | Option | Words
Spelling = Callable[[Option], str]


def as_field(option: Option) -> str:
    return f"`{as_plain(option)}`"


def as_plain(option: Option) -> str:
    return option.name if option.value is None else f"{option.name}={option.value}"


def as_flag(option: Option) -> str:
    flag = "--" + option.name.replace("_", "-")
    return flag if option.value is None else f"{flag} {option.value}"


def spell(text: object, spelling: Spelling = as_field) -> str:
    if isinstance(text, Option):
        return spelling(text)
    if isinstance(text, Words):
        return text.template.format(*(spell(part, spelling) for part in text.parts))
    return str(text)


def listed(names: Sequence[object], most: int = 3, show: Callable[[object], str] = str) -> str:
    """Names in a sentence."""
    shown = ", ".join(map(show, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown
