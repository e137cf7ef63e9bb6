"""How tables of forecasts would be read, in lines for a person."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.levels import label
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.tables import Timeline
from poolcast.contract.wording import Text, Words
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables.index import read_calendar
from poolcast.io.tables.panel import read_panel
from poolcast.io.tables.times import time_columns

_MOST_NAMES = 50


def inspect_tables(sources: Sequence[Source], options: Resolved, tally: Tally) -> Iterator[Text]:
    """What is skipped or assumed goes to the tally's notes, as in a run."""
    reader = Reader(Runtime(), tally, options.reading)
    panel = read_panel(sources, options, reader, keep_rows=True)
    names = panel.forecasts.names
    for _, same_file in groupby(panel.rows, key=lambda each: id(each[0].table)):
        parts, slots = zip(*same_file, strict=True)
        members = [names[i] for i in np.unique(np.concatenate(slots) % len(names))]
        table, layout = parts[0].table, parts[0].layout
        yield f"{quote(table.name, 200)}: {layout} layout, {table.frame.height:,} rows"
        yield f"  members: {quote_all(members, _MOST_NAMES)}"
    yield f"forecasts: {len(panel.forecasts):,}, of {len(names)} member(s)"
    yield f"levels: {', '.join(map(label, panel.levels))}"
    yield f"keys: {quote_all(panel.keys.frame.columns, _MOST_NAMES) or 'none'}"
    for role, column in time_columns(panel.keys, options.timeline)._asdict().items():
        if column:
            yield f"  {role}: {quote(column)}"
    yield Words("calendar: {}", _calendar(panel.keys, options.timeline))


def _calendar(keys: Table, timeline: Timeline) -> Text:
    try:
        guess = read_calendar(keys, timeline)
    except PoolcastError as error:  # combining needs no calendar, so the tables are still of use
        return Words("unknown. {}", error.faults[0].sentence())
    if guess is None:
        return "none, as there is no date column"
    if guess.rival and not guess.likely:
        return f"{guess.calendar.frequency} or {guess.rival.frequency}"
    return str(guess.spaced.frequency)
