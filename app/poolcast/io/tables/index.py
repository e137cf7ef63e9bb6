"""A table's keys as the index of its forecasts, for combining and for ordering."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote, quote_all
from poolcast.contract.frequency import BUSINESS_DAILY
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Resolved
from poolcast.contract.tables import Timeline
from poolcast.contract.wording import Option, Words
from poolcast.data.calendar import Calendar
from poolcast.data.clock import Clock
from poolcast.data.index import NO_STEP, Doubt, Groups, Index, fold
from poolcast.data.inference import Dates, Guess, ambiguous, guess_calendar
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import as_text, numbers
from poolcast.io.tables.keys import group, pair_columns
from poolcast.io.tables.times import TimeColumns, read_times, time_columns
from poolcast.numerics.kernel import Flags, Ints


@dataclass
class Items:
    """The things to order for: one for each series and origin."""

    keys: pl.DataFrame
    index: Index
    """Of all the table's forecasts."""
    ahead: Ints
    """The forecasts that are not history."""

    @cached_property
    def most_steps(self) -> int:
        assert self.index.item is not None
        return int(np.bincount(self.index.item).max(initial=0))

    def only(self, kept: Flags) -> "Items":
        """The other items' forecasts stay in the index, but are no longer ahead."""
        if kept.all():
            return self
        assert self.index.item is not None
        item, count = self.index.item, int(kept.sum())
        index = replace(self.index, item=(kept.cumsum() - 1)[item], items=count)
        return Items(self.keys.filter(kept), index, self.ahead[kept[item[self.ahead]]])


def groups_of(frame: pl.DataFrame, columns: Sequence[str]) -> Groups:
    if not columns:
        return Groups(np.zeros(frame.height, np.int64), ["all"])
    of_row, firsts = group(frame[list(columns)])
    texts = [as_text(frame[name].gather(firsts)).fill_null("") for name in columns]
    return Groups(of_row, list(map(" / ".join, zip(*texts, strict=True))))


def least_of(groups: Ints, values: Ints) -> Ints:
    """For each row, the least value in its group."""
    least = np.full(groups.max(initial=0) + 1, np.iinfo(np.int64).max)
    np.minimum.at(least, groups, values)
    return least[groups]


def written_steps(keys: Table, column: str, *, blanks: bool = True) -> Ints:
    """NO_STEP where there are ``blanks``, if those are allowed."""
    written = numbers(keys, [column]).to_series().fill_nan(None)
    odd = ((written != written.round()) | (written.abs() > 1e9)).fill_null(not blanks).arg_true()
    if len(odd):
        cell = written[odd[0]]
        found = "it is blank" if cell is None else f"{quote(cell)} is not a whole number of steps"
        raise keys.refuse(Code.NOT_A_NUMBER, found, "Number them 1, 2, 3", odd[0], column)
    return written.cast(pl.Int64).fill_null(NO_STEP).to_numpy()


def note_history(keys: Table, ahead: Flags) -> None:
    if skipped := int((~ahead).sum()):
        keys.note(f"skipped {skipped:,} forecasts that are dated at or before their origin")


def read_index(keys: Table, options: Resolved) -> Index:
    """Just what a recipe asks for. Dates are read only where they matter."""
    columns, index = time_columns(keys, options.timeline), _keyed(keys, options)
    if not any(fold(name) == "step" for name in _asked_for(options)):
        return index
    if columns.step:
        return replace(index, step=written_steps(keys, columns.step))
    if not (columns.origin and columns.date):
        return index
    dating = _Dating(keys, columns, _items_of(keys, columns)[0], options.timeline)
    if dating.origins is None:
        return index
    guess = dating.guess
    doubt = None
    if guess.rival:
        error = ambiguous(dating.where, guess.calendar, guess.rival)
        doubt = Doubt(dating.steps(guess.rival), guess.likely, error)
    return replace(index, step=dating.steps(guess.calendar), doubt=doubt)


def read_items(keys: Table, options: Resolved) -> Items:
    columns, index = time_columns(keys, options.timeline), _keyed(keys, options)
    item, identity = _items_of(keys, columns)
    step, counted, ahead = np.ones(len(item), np.int64), True, np.ones(len(item), bool)
    if columns.step:
        step, counted = written_steps(keys, columns.step), False
        _note_early_steps(keys, columns.step, step, item)
    elif columns.date:
        dating = _Dating(keys, columns, item, options.timeline)
        calendar = dating.guess.spaced
        step, counted = dating.steps(calendar), dating.origins is None
        note_history(keys, ahead := (step > 0) | (step == NO_STEP))
        is_inferred = calendar.frequency != options.timeline.named_frequency
        if is_inferred and (
            calendar != dating.guess.calendar or calendar.frequency == BUSINESS_DAILY
        ):
            words = "its periods were taken to be {}; if they are not, set {}"
            keys.note(Words(words, calendar.frequency, Option("frequency")))
    index = replace(index, step=step, counted=counted, item=item, items=identity.height)
    return Items(identity, index, np.flatnonzero(ahead))


def read_calendar(keys: Table, timeline: Timeline) -> Guess | None:
    """What the forecasts' dates suggest, if they have any."""
    columns = time_columns(keys, timeline)
    if not columns.date:
        return None
    return _Dating(keys, columns, _items_of(keys, columns)[0], timeline).guess


def _asked_for(options: Resolved) -> list[str]:
    return options.recipe.looks_up if options.recipe else []


def _keyed(keys: Table, options: Resolved) -> Index:
    columns = [keys.find([name]) for name in _asked_for(options) if fold(name) != "step"]
    named = {name: groups_of(keys.frame, [name]) for name in columns if name}
    return Index(series=_series(keys, options.recipe) if options.recipe else None, keys=named)


def _series(keys: Table, recipe: Recipe) -> Groups | None:
    """The series, as a recipe that has weights for each names them."""
    if not recipe.by_series:
        return None
    wanted, note = recipe.by_series.keys, keys.reader.tally.note
    pairs = pair_columns(wanted, keys)
    if len(pairs) < len(wanted):
        note(f"without {quote_all(wanted)}, every series takes the recipe's overall weights")
        return None
    series = groups_of(keys.frame, [pairs[name] for name in wanted])
    if unseen := [name for name in series.names if name not in recipe.by_series.factors]:
        note(
            f"{len(unseen):,} series, such as {quote(unseen[0])}, take the recipe's overall weights"
        )
    return series


def _items_of(keys: Table, columns: TimeColumns) -> tuple[Ints, pl.DataFrame]:
    identity = keys.frame.drop(name for name in (columns.step, columns.date) if name)
    if not identity.width:
        return np.zeros(keys.frame.height, np.int64), pl.DataFrame(height=1)
    item, firsts = group(identity)
    return item, identity[firsts]


def _note_early_steps(keys: Table, column: str, step: Ints, item: Ints) -> None:
    early = (step < 1) & (step != NO_STEP)
    if early.any():
        lowest = step[early].min()
        count, items = len(np.unique(item[step == lowest])), item.max() + 1
        keys.note(f"for {count:,} of {items:,} items the cover starts at {quote(column)} {lowest}")


class _Dating:
    """The dates of a table that has no step column, and the calendar that they suggest."""

    def __init__(self, keys: Table, columns: TimeColumns, item: Ints, timeline: Timeline) -> None:
        assert columns.date
        dates, self._dated = read_times(keys, columns.date)
        origins, self._runs = None, item
        if columns.origin:
            origins, has_origin = read_times(keys, columns.origin)
            if origins.dated != dates.dated or not has_origin.any():  # a label, as of a fold
                keys.note(f"{quote(columns.origin)} holds no dates, so steps start at the first")
                origins, self._runs = None, group(keys.frame[[columns.origin]])[0]
            else:
                both = self._dated & has_origin
                dates, origins = dates.take(both[self._dated]), origins.take(both[has_origin])
                self._dated = both
        clock = Clock.of([dates], [origins] if origins else [], timeline)
        self.where, self._moments = dates.where, clock.moments(dates)
        self.origins = clock.moments(origins) if origins else None
        given = Dates(self._moments, item[self._dated], self.origins)
        self.guess: Guess = guess_calendar(given, clock, timeline.named_frequency)

    def steps(self, calendar: Calendar) -> Ints:
        """From the origin or, without one, from 1 at the first date."""
        step = np.full(len(self._dated), NO_STEP)
        if self.origins is not None:
            step[self._dated] = calendar.steps(self.origins, self._moments)
            return step
        first = least_of(self._runs[self._dated], self._moments)
        step[self._dated] = calendar.steps(first, self._moments) + 1
        return step
