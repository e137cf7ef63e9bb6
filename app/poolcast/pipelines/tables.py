"""From tables of forecasts to tables of results."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import polars as pl

from poolcast import operations
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option
from poolcast.data.forecasts import Forecasts
from poolcast.data.past import Policies
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables import sizes
from poolcast.io.tables.index import Items, read_index, read_items
from poolcast.io.tables.items import Matched, read_policies
from poolcast.io.tables.open_orders import with_open_orders
from poolcast.io.tables.orders import orders_table, with_keys, with_unforecast
from poolcast.io.tables.panel import read_planned
from poolcast.io.tables.results import combined_table
from poolcast.ordering.lots import Runs

Form = Literal["svg", "png"]


class TermTables(NamedTuple):
    """The tables that go with forecasts to make orders."""

    items: Source | None = None
    open_orders: Source | None = None


class Written(NamedTuple):
    table: pl.DataFrame
    picture: bytes | None = None


class _Drawing:
    """A picture that is asked for, of a table's one item."""

    def __init__(self, items: Items, form: Form) -> None:
        if items.keys.height > 1:
            found = f"it draws one item, and the table has {items.keys.height:,}"
            fix = "Keep one series and origin"
            raise PoolcastError.of(Code.INVALID_OPTION, Option("plot"), found, fix)
        self.form, self.index = form, items.index
        self.title = " ".join(str(column[0]) for column in items.keys) or None


def combine_tables(
    sources: Sequence[Source],
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
    draw: Form | None = None,
) -> Written:
    """A row for each forecast."""
    panel, plan = read_planned(sources, options, Reader(runtime, tally, options.reading))
    sizes.check_combined(panel, plan, runtime)
    forecasts = replace(panel.forecasts, index=read_index(panel.keys, options))
    drawing = _Drawing(read_items(panel.keys, options), draw) if draw else None
    return combine_keyed(panel.keys.frame, forecasts, plan, runtime, tally, drawing)


def combine_keyed(
    keys: pl.DataFrame,
    forecasts: Forecasts,
    plan: Plan,
    runtime: Runtime,
    tally: Tally,
    drawing: _Drawing | None = None,
) -> Written:
    """Each forecast has a row of ``keys``."""
    combined = operations.combine(
        forecasts, plan, runtime, camps=bool(drawing), bands=bool(drawing)
    )
    combined.count(tally)
    table = combined_table(keys, combined, tally)
    if not drawing:
        return Written(table)
    from poolcast.reports.picture import combined_picture  # Matplotlib is slow to load

    by_step = Runs.of(drawing.index).rows
    return Written(table, combined_picture(combined, drawing.title, drawing.form, by_step))


def order_tables(
    sources: Sequence[Source],
    terms: TermTables,
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
    draw: Form | None = None,
) -> Written:
    """A row for each item and origin, and then one for each item that has no forecast."""
    panel, plan = read_planned(sources, options, Reader(runtime, tally, options.reading))

    def order_all(items: Items, policies: Policies) -> Written:
        sizes.check_ordered(panel, len(policies), plan, runtime)
        forecasts = replace(panel.forecasts, index=items.index).take(items.ahead)
        drawing = _Drawing(items, draw) if draw else None
        return order_keyed(items.keys, policies, forecasts, plan, runtime, tally, drawing)

    return order_listed(panel.keys, terms, options, order_all)


def order_listed(
    keys: Table,
    terms: TermTables,
    options: Resolved,
    order_all: Callable[[Items, Policies], Written],
) -> Written:
    """Read the items and their terms, have them ordered for, and give each row its keys."""
    tally, items = keys.reader.tally, read_items(keys, options)
    matched = Matched([options.policy] * items.keys.height, pl.DataFrame())
    if terms.items:
        matched = read_policies(terms.items, items.keys, options, keys.reader)
    policies = matched.policies
    if terms.open_orders:
        policies = with_open_orders(policies, terms.open_orders, items, keys, options.timeline)
    answers, picture = order_all(items, policies)
    if tally.errors[Code.COVER_REQUIRED] == items.keys.height:  # an option is wanting, not an item
        raise tally.commonest_error()
    answers = with_unforecast(answers, matched.unforecast.height, tally)
    return Written(with_keys(items.keys, matched.unforecast, answers), picture)


def order_keyed(
    keys: pl.DataFrame,
    policies: Policies,
    forecasts: Forecasts,
    plan: Plan,
    runtime: Runtime,
    tally: Tally,
    drawing: _Drawing | None = None,
) -> Written:
    """Each item has a row of ``keys``. The table is left without them."""
    ordered = operations.order(forecasts, policies, plan, runtime, bands=bool(drawing))
    ordered.count(tally)
    table = orders_table(keys, ordered, tally)
    if not drawing:
        return Written(table)
    from poolcast.reports.picture import order_picture  # Matplotlib is slow to load

    return Written(table, order_picture(ordered, drawing.title, drawing.form))
