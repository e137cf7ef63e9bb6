"""The table of open orders: what is on its way to each item, and at which step it arrives."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, quote_all
from poolcast.contract.options import LARGEST_VALUE
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.contract.tables import Timeline
from poolcast.contract.wording import Option, Words, as_plain
from poolcast.data.calendar import Calendar
from poolcast.data.clock import Clock
from poolcast.data.past import Policies
from poolcast.io.files.table import Source, Table
from poolcast.io.tables.cells import Faults, numbers
from poolcast.io.tables.headers import DUE, QUANTITY
from poolcast.io.tables.index import Items
from poolcast.io.tables.keyed import read_keyed
from poolcast.io.tables.keys import describe
from poolcast.io.tables.mix_ups import read_as
from poolcast.io.tables.times import read_all_times, read_times, time_columns
from poolcast.numerics.kernel import Floats

_STEP = ("step",)


def with_open_orders(
    policies: Policies,
    source: Source,
    items: Items,
    forecasts: Table,
    options: Resolved,
) -> list[Policy | PoolcastError]:
    """Each item's policy with its deliveries, or the reason that one of them cannot be used."""
    needs, timeline = "quantity, and step or due", options.timeline
    with read_as("open_orders", source, forecasts.reader):
        keyed = read_keyed(source, items.keys, needs, timeline, forecasts.reader, may_be_empty=True)
        if keyed is None:
            return list(policies)
        table = keyed.table
        amount, when = _only(table, QUANTITY, "quantity"), _only(table, _STEP + DUE, "step or due")
    if others := [
        name for name in table.frame.columns if name not in {*keyed.columns, amount, when}
    ]:
        table.note(f"columns {quote_all(others)} were not used")
    if len(strays := np.flatnonzero(~np.isin(keyed.of_row, keyed.of_item))):
        example = describe(keyed.keys, strays[0])
        table.note(f"{len(strays):,} rows have no forecast, such as {example}")

    rows = pl.DataFrame({"key": keyed.of_row}).with_row_index("row")
    pairs = rows.join(pl.DataFrame({"key": keyed.of_item}).with_row_index("item"), on="key")
    row, item = pairs.sort("row", "item").select("row", "item").to_numpy().astype(np.int64).T
    faults: Faults = {}
    quantity = _checked(table, amount, faults, whole=False)[row]
    if when == table.find(_STEP):
        step = _checked(table, when, faults, whole=True)[row]
    else:
        step = _steps_due(table, when, faults, row, item, items, forecasts, timeline)

    found, coming = list(policies), defaultdict[int, list[float]](list)
    for own, line, units, at in zip(
        *(each.tolist() for each in (item, row, quantity, step)), strict=True
    ):
        policy = found[own]
        if isinstance(policy, Policy) and line in faults:
            found[own] = faults[line]
        elif isinstance(policy, Policy):
            # What is overdue comes at step 1, and all that comes after the cover at the next.
            place = int(min(max(at, 1), min(policy.cover, items.most_steps) + 1)) - 1
            coming[own] += [0.0] * (place + 1 - len(coming[own]))
            coming[own][place] += units
    for own, arrivals in coming.items():
        if isinstance(policy := found[own], Policy):
            found[own] = _with_arrivals(policy, arrivals, table, options.policy)
    return found


def _with_arrivals(
    policy: Policy, arrivals: list[float], table: Table, defaults: Policy
) -> Policy | PoolcastError:
    terms = policy.given() | {"arrivals": arrivals}
    if terms.get("on_order") == defaults.given().get("on_order"):  # it only fills blanks
        terms.pop("on_order", None)
    try:
        return Policy.parse(terms)
    except PoolcastError as error:
        fault = error.faults[0].spelled(as_plain)
        return table.refuse(Code.INVALID_ITEM, fault.found, fault.fix)


def _only(table: Table, names: Sequence[str], meaning: str) -> str:
    found = [column for name in names if (column := table.find([name]))]
    if not found:
        lacking = f"it has no {meaning}, only {quote_all(table.frame.columns)}"
        raise table.refuse(Code.MISSING_COLUMN, lacking, f"Name a column {meaning}")
    if len(found) > 1:
        both = f"{quote_all(found)} could each be the {meaning}"
        raise table.refuse(Code.UNKNOWN_LAYOUT, both, "Keep one of them")
    return found[0]


def _checked(table: Table, column: str, faults: Faults, *, whole: bool) -> Floats:
    values = numbers(table, [column], faults).to_series().fill_null(np.nan).to_numpy()
    with np.errstate(invalid="ignore"):
        sound = values % 1 == 0 if whole else (values >= 0) & (values <= LARGEST_VALUE)
    fix = "Give a whole number of steps" if whole else "Give the units still to come, 0 or more"
    for row in np.flatnonzero(~sound).tolist():
        blank = np.isnan(values[row])
        code, found = (
            (Code.BLANK_TERM, "it is blank")
            if blank
            else (Code.INVALID_ITEM, f"it is {values[row]:g}")
        )
        faults.setdefault(row, table.refuse(code, found, fix, row, column))
    return np.asarray(values)


def _steps_due(
    table: Table,
    column: str,
    faults: Faults,
    row: np.ndarray,
    item: np.ndarray,
    items: Items,
    forecasts: Table,
    timeline: Timeline,
) -> Floats:
    """For each pair of a row and an item, the item's first step that is dated no earlier."""
    due, dated = read_times(table, column)
    for blank in np.flatnonzero(~dated).tolist():
        refuse = partial(table.refuse, Code.BLANK_TERM, "it is blank", "Date the delivery")
        faults.setdefault(blank, refuse(blank, column))
    if not dated.any():
        return np.ones(len(row))
    place, columns = (dated.cumsum() - 1)[row], time_columns(forecasts, timeline)
    if columns.date:
        dates = read_all_times(forecasts, columns.date)
        clock = Clock.of([dates], [due], timeline)
        assert items.index.item is not None
        owner, moments = items.index.item[items.ahead], clock.moments(dates)[items.ahead]
        distinct = np.unique(moments)
        span = len(distinct) + 1
        known = np.sort(owner * span + distinct.searchsorted(moments))
        wanted = item * span + distinct.searchsorted(clock.moments(due)[place])
        return np.asarray(known.searchsorted(wanted) - known.searchsorted(item * span) + 1.0)
    if columns.origin and timeline.named_frequency:
        origins = read_all_times(Table(forecasts.name, items.keys, table.reader), columns.origin)
        clock = Clock.of([due], [origins], timeline)
        calendar = Calendar(timeline.named_frequency, clock)
        return calendar.steps(clock.moments(origins)[item], clock.moments(due)[place]).astype(float)
    found = f"{quote(column)} gives dates, and the forecasts' steps have none"
    fix = Words("Give a step column instead or, if they have an origin, {}", Option("frequency"))
    raise table.refuse(Code.MISSING_COLUMN, found, fix)
