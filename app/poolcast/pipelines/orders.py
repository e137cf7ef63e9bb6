"""From tables of forecasts, items, open orders and actuals to a table of orders."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast import operations
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.options import at_odds
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option, Words
from poolcast.data.forecasts import Forecasts
from poolcast.data.past import Policies
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables import sizes
from poolcast.io.tables.index import Items, read_items
from poolcast.io.tables.items import Matched, read_policies
from poolcast.io.tables.open_orders import with_open_orders
from poolcast.io.tables.orders import orders_table
from poolcast.io.tables.origins import Origins
from poolcast.io.tables.panel import read_planned
from poolcast.io.tables.purchasing import finished
from poolcast.io.tables.sales import with_sales
from poolcast.numerics.kernel import Flags
from poolcast.ordering.review import Record
from poolcast.pipelines.tables import Drawing, Form, Written


class TermTables(NamedTuple):
    """The tables that go with forecasts to make orders."""

    items: Source | None = None
    open_orders: Source | None = None
    actuals: Source | None = None


class Listing(NamedTuple):
    """Some items, and all that is known of each but its forecasts."""

    keys: pl.DataFrame
    policies: Policies
    record: Record

    def part(self, items: slice) -> "Listing":
        keys = self.keys[items] if self.keys.width else self.keys
        return Listing(keys, self.policies[items], self.record.part(items))


def order_tables(
    sources: Sequence[Source],
    terms: TermTables,
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
    draw: Form | None = None,
    *,
    for_page: bool = False,
) -> Written:
    """A row for each item. ``for_page`` adds a column with what the order page draws."""
    panel, plan = read_planned(sources, options, Reader(runtime, tally, options.reading))

    def order_all(items: Items, listing: Listing) -> Written:
        sizes.check_ordered(panel, len(listing.policies), plan, runtime)
        forecasts = replace(panel.forecasts, index=items.index).take(items.ahead)
        drawing = Drawing(items, draw) if draw else None
        return order_keyed(listing, forecasts, plan, runtime, tally, drawing, for_page=for_page)

    return order_listed(panel.keys, terms, options, order_all)


def order_listed(
    keys: Table,
    terms: TermTables,
    options: Resolved,
    order_all: Callable[[Items, Listing], Written],
) -> Written:
    """Read the items and their terms, have them ordered for, and finish the table."""
    reader, items = keys.reader, read_items(keys, options)
    origins = Origins(items, keys, options)
    matched, kept = _chosen(items, origins, terms.items, options, reader)
    policies, record = matched.policies, Record.blank(len(kept))
    if terms.open_orders:
        policies = with_open_orders(policies, terms.open_orders, items, keys, options)
    given = options.catalogue
    if (terms.items and not matched.by_origin) or given.as_of or given.max_age is not None:
        policies, stale = origins.judge(policies, kept)
        record = record._replace(stale=stale)
    if terms.actuals:
        record = with_sales(record, terms.actuals, origins, policies, options, reader)

    items, matched = items.only(kept), matched._replace(policies=policies).only(kept)
    listing = Listing(items.keys, matched.policies, record.part(np.flatnonzero(kept)))
    answers, picture = order_all(items, listing)
    if 0 < reader.tally.errors[Code.COVER_REQUIRED] == kept.sum():  # an option is wanting
        raise reader.tally.commonest_error()
    return Written(finished(answers, items, matched, keys, options.timeline), picture)


def _chosen(
    items: Items, origins: Origins, source: Source | None, options: Resolved, reader: Reader
) -> tuple[Matched, Flags]:
    """Every item's terms, and which items to order for. One stock gets one order."""
    count, only_listed = items.keys.height, options.catalogue.only_items
    if not source:
        if only_listed:
            found = Words("{} is given without {}", Option("only_items"), Option("items"))
            raise at_odds(found, "Give the table of the items to order")
        return Matched.alike(options.policy, count), np.ones(count, bool)
    matched = read_policies(source, items.keys, options, reader)
    kept = np.ones(count, bool) if matched.by_origin else origins.latest()
    if earlier := int((~kept).sum()):
        reader.tally.note(f"each series' latest origin was used, and {earlier:,} earlier left out")
    if only_listed and (unlisted := int((kept & ~matched.listed).sum())):
        reader.tally.note(f"{unlisted:,} series that are not among the items were left out")
        kept &= matched.listed
    return matched, kept


def order_keyed(
    listing: Listing,
    forecasts: Forecasts,
    plan: Plan,
    runtime: Runtime,
    tally: Tally,
    drawing: Drawing | None = None,
    *,
    for_page: bool = False,
) -> Written:
    """The table is left without its keys."""
    keys, policies, record = listing
    bands = for_page or bool(drawing)
    ordered = operations.order(forecasts, policies, plan, runtime, record=record, bands=bands)
    ordered.count(tally)
    table = orders_table(keys, ordered, tally, for_page=for_page)
    if not drawing:
        return Written(table)
    from poolcast.reports.picture import order_picture  # Matplotlib is slow to load

    return Written(table, order_picture(ordered, drawing.title, drawing.form))


def order_page(orders: pl.DataFrame, tally: Tally) -> bytes:
    from poolcast.reports import order_page  # Jinja is slow to load

    return order_page.order_page(orders, tally)
