"""Making a key's values comparable across tables. Times are compared as times, never as text."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.tables import Timeline
from poolcast.data.clock import Clock, Times
from poolcast.data.inference import Dates, ambiguous, guess_calendar
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.index import written_steps
from poolcast.io.tables.keys import group, pair_columns
from poolcast.io.tables.times import read_all_times, read_times, time_columns
from poolcast.numerics.kernel import Flags, Ints

Column = tuple[Table, str]

_ONE_SPELLING = r"^\d{4}-\d\d-\d\d$"


def stacked(columns: Sequence[Column], timeline: Timeline) -> pl.Series:
    """One key of several tables, end to end, with equal values written as the first of them is."""
    (first, name), parts = columns[0], [table.frame[name] for table, name in columns]
    roles, types = time_columns(first, timeline, required=False), {each.dtype for each in parts}
    if len(types) == 1 and pl.String not in types:
        return pl.concat(parts).alias(name)
    zones = {getattr(each, "time_zone", None) for each in types}
    if all(isinstance(each, pl.Datetime) for each in types) and len(zones) == 1:
        return pl.concat(each.cast(pl.Datetime("us", *zones)) for each in parts).alias(name)

    is_time = name in (roles.origin, roles.date) or any(each.is_temporal() for each in types)
    if len(types) > 1 or (is_time and len(parts) > 1):
        parts = list(map(as_text, parts))
    texts = pl.concat(parts).alias(name)
    if name == roles.step and texts.str.contains(".", literal=True).any():
        return texts.str.replace(r"^(-?\d+)\.0*$", "$1")
    if not is_time or texts.unique().str.contains(_ONE_SPELLING).all():
        return texts
    moments = _moments(columns, parts, timeline)
    if moments is None:
        return texts
    moment_of, firsts = group(moments.to_frame())
    return texts.gather(firsts[moment_of])


def _moments(
    columns: Sequence[Column], texts: Sequence[pl.Series], timeline: Timeline
) -> pl.Series | None:
    """None if they are labels rather than times, which only their text can match."""
    read: list[tuple[Times, Flags]] = []
    unread: dict[int, PoolcastError] = {}
    for i, (table, name) in enumerate(columns):
        try:
            read.append(read_times(table, name))
        except PoolcastError as error:
            unread[i] = error
    if unread:
        others = [each for i, each in enumerate(texts) if i not in unread]
        for i, refusal in unread.items():
            if others and not texts[i].is_in(pl.concat(others).implode()).any():
                raise refusal  # as text, it would silently match nothing
        return None
    try:
        clock = Clock.of(
            [times for times, _ in read if len(times.wall)] or [read[0][0]], [], timeline
        )
    except PoolcastError:
        if len({times.dated for times, _ in read}) > 1:
            return None
        raise
    given = np.concatenate([rows for _, rows in read])
    moments = pl.Series(np.concatenate([clock.moments(times) for times, _ in read]))
    return moments.clear(len(given)).scatter(np.flatnonzero(given), moments)


def date_the_steps(tables: Sequence[Table], timeline: Timeline) -> None:
    """Beside tables that have only dates, give dates to those that have origins and steps."""
    roles = [(table, time_columns(table, timeline, required=False)) for table in tables]
    undated = [
        (t, own.origin, own.step) for t, own in roles if own.origin and own.step and not own.date
    ]
    dated = [(table, own) for table, own in roles if own.date and not own.step]
    if not undated or not dated:
        return
    model, columns = dated[0]
    assert columns.date
    dates = read_all_times(model, columns.date)
    origins = [read_all_times(table, origin) for table, origin, _ in undated]
    clock = Clock.of([dates], origins, timeline)
    moments, starts = clock.moments(dates), list(map(clock.moments, origins))

    others = [name for name in model.frame.columns if name not in columns]
    series, their_series = _series_of(model, others, undated[0][0])
    latest = np.full(max(series.max(), their_series.max()) + 1, np.iinfo(np.int64).min)
    np.maximum.at(latest, their_series, starts[0])
    after = np.where(np.isin(series, their_series), latest[series], moments)
    runs = group(model.frame.drop(columns.date))[0]
    guess = guess_calendar(Dates(moments, runs, after), clock, timeline.named_frequency)
    if guess.rival and guess.rival != guess.spaced and not guess.likely:
        raise ambiguous(dates.where, guess.calendar, guess.rival)

    for (table, _, step), start in zip(undated, starts, strict=True):
        later = pl.Series(
            columns.date,
            guess.spaced.advanced(start, written_steps(table, step, blanks=False), moments),
        )
        if clock.dated:
            later = later.cast(pl.Datetime("us", "UTC" if clock.zoned else None))
        table.frame = table.frame.with_columns(later)
        table.note(f"steps were dated as {guess.spaced.frequency}, like {quote(model.name)}")


def _series_of(table: Table, names: Sequence[str], other: Table) -> tuple[Ints, Ints]:
    """Number the rows of two tables by the keys that both have."""
    pairs = pair_columns(names, other).items()
    columns = [
        pl.concat([as_text(table.frame[own]), as_text(other.frame[theirs]).alias(own)])
        for own, theirs in pairs
    ]
    height = table.frame.height + other.frame.height
    numbers = group(pl.DataFrame(columns or None, height=height))[0]
    return numbers[: table.frame.height], numbers[table.frame.height :]
