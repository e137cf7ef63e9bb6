"""The finished table of orders: keys, ranks, due dates and the items' own columns."""

import numpy as np
import polars as pl

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.priority import priorities
from poolcast.contract.tables import Timeline
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.index import Items
from poolcast.io.tables.items import Matched
from poolcast.io.tables.results import Failed, beside_keys, error_cells
from poolcast.io.tables.times import time_columns
from poolcast.ordering.lots import Runs

_LEADING = ("order_quantity", "needs_review", "review_reasons", "priority", "at_stake")
_OF_THE_PURCHASE = ("order_value", "due")


def finished(
    answers: pl.DataFrame, items: Items, matched: Matched, keys: Table, timeline: Timeline
) -> pl.DataFrame:
    """A row for each item, and then one for each that has terms and no forecast."""
    tally = keys.reader.tally
    if date := time_columns(keys, timeline).date:
        answers = answers.with_columns(due=_due(answers["due_step"], items, keys.frame[date]))
    if answers["order_value"].is_null().all():
        answers = answers.drop("order_value")
    answers = _with_unforecast(answers, matched.unforecast.height, tally)
    failed = answers["error"].is_not_null()
    tally.reviews = (tally.reviews or 0) + int(failed.sum())
    answers = answers.with_columns(
        needs_review=pl.col("needs_review") | failed,
        review_reasons=pl.when(failed).then(pl.lit("failed")).otherwise("review_reasons"),
        priority=pl.Series(priorities(answers["at_stake"].to_list()), dtype=pl.Int64),
    )
    first = [name for name in (*_LEADING, *_OF_THE_PURCHASE) if name in answers.columns]
    carried = _carried(matched.others, {*answers.columns, *items.keys.columns}, tally)
    columns = [*answers[first], *carried, *answers.drop(first)]
    return beside_keys(_all_keys(items.keys, matched.unforecast), columns)


def _due(step: pl.Series, items: Items, dates: pl.Series) -> pl.Series:
    """The date of the step at which each order arrives, if it was forecast."""
    runs = Runs.of(items.index.take(items.ahead))
    places = runs.starts[:-1] + step.fill_null(0).to_numpy() - 1
    known = step.is_not_null().to_numpy() & (places < runs.starts[1:])
    found = dates.gather(items.ahead[runs.rows[places[known]]])
    place = pl.Series(known.cumsum() - 1).set(pl.Series(~known), None)
    return found.gather(place) if len(found) else dates.clear(len(step))


def _with_unforecast(answers: pl.DataFrame, count: int, tally: Tally) -> pl.DataFrame:
    if not count:
        return answers
    fix = "Add one, or check its id"
    error = PoolcastError.of(Code.NO_FORECAST, "forecasts", "none is for this item", fix)
    cells = error_cells([Failed(np.arange(count), error)], count, tally)
    return pl.concat([answers, cells.to_frame()], how="diagonal")


def _carried(others: pl.DataFrame, taken: set[str], tally: Tally) -> list[pl.Series]:
    columns, used = [], taken | set(others.columns)
    for column in others:
        name = column.name
        if name in taken:
            while name in used:
                name = f"item_{name}"
            used.add(name)
            tally.note(f"the items' column {quote(column.name)} is called {quote(name)} here")
        columns.append(column.alias(name))
    return columns


def _all_keys(keys: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    if more.is_empty():
        return keys
    unlike = [name for name in more.columns if more[name].dtype != keys[name].dtype]
    frames = [each.with_columns(as_text(each[name]) for name in unlike) for each in (keys, more)]
    return pl.concat(frames, how="diagonal")
