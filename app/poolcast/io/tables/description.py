"""How tables of forecasts were read, in lines for a person."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.levels import label
from poolcast.contract.tables import Timeline
from poolcast.contract.wording import Text, Words
from poolcast.io.files.table import Reader, Table
from poolcast.io.tables.index import read_calendar
from poolcast.io.tables.times import time_columns

_MOST_NAMES = 50
_FILES_IN_A_NOTE = 3


class File(NamedTuple):
    name: str
    layout: str
    members: list[str]


class Description(NamedTuple):
    files: Sequence[File]
    members: int
    levels: list[float]
    keys: Table
    timeline: Timeline

    def lines(self, most_files: int | None = None) -> Iterator[Text]:
        shown = self.files[:most_files]
        for file in shown:
            yield f"{quote(file.name, 200)}: {file.layout} layout"
            yield f"  members: {quote_all(file.members, _MOST_NAMES)}"
        if len(shown) < len(self.files):
            yield f"and {len(self.files) - len(shown):,} more file(s)"
        yield f"forecasts: {self.keys.frame.height:,}, of {self.members} member(s)"
        yield f"levels: {', '.join(map(label, self.levels))}"
        yield f"keys: {quote_all(self.keys.frame.columns, _MOST_NAMES) or 'none'}"
        for role, column in (
            time_columns(self.keys, self.timeline, required=False)._asdict().items()
        ):
            if column:
                yield f"  {role}: {quote(column)}"
        yield Words("calendar: {}", self._calendar())

    def as_note(self) -> Text:
        lines = list(self.lines(_FILES_IN_A_NOTE))
        return Words("the forecasts were read as follows" + "\n  {}" * len(lines), *lines)

    def _calendar(self) -> Text:
        quiet = replace(self.keys, reader=Reader(reading=self.keys.reader.reading))
        try:
            guess = read_calendar(quiet, self.timeline)
        except (
            PoolcastError
        ) as error:  # combining needs no calendar, so the tables are still of use
            return Words("unknown. {}", error.faults[0].sentence())
        if guess is None:
            return "none, as there is no date column"
        if guess.rival and not guess.likely:
            return f"{guess.calendar.frequency} or {guess.rival.frequency}"
        return str(guess.spaced.frequency)
