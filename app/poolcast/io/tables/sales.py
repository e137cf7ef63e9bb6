"""What recent actuals say of each item: whether it still sells, and how often it sold out."""

import numpy as np
import polars as pl

from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.data.clock import Clock
from poolcast.data.index import Groups, Index
from poolcast.data.past import Policies
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables.actuals import distinct_actuals, read_actuals
from poolcast.io.tables.keyed import match_rows
from poolcast.io.tables.keys import describe
from poolcast.io.tables.origins import Origins
from poolcast.io.tables.times import read_all_times
from poolcast.numerics.kernel import Floats
from poolcast.ordering.review import Record

_RECENT_COVERS, _FEWEST_RECENT_PERIODS = 4, 8
_SELLOUT_DISCOUNT = 0.9  # for each cycle since
_AGO = pl.col("now") - pl.col("period")


def with_sales(
    record: Record,
    source: Source,
    origins: Origins,
    policies: Policies,
    options: Resolved,
    reader: Reader,
) -> Record:
    """The table's dates are taken for its periods, and none after an item's origin is looked at."""
    table, date, value = read_actuals(source, options.timeline.date_column, options, reader)
    if origins.series.width:
        keyed = match_rows(table, origins.series, "the actuals", options.timeline)
        of_row, of_item, keys = keyed.of_row, keyed.of_item, sorted(keyed.columns)
    else:
        of_row, of_item, keys = np.zeros(table.frame.height, int), np.zeros(len(policies), int), []
    if len(unseen := np.flatnonzero(~np.isin(of_item, of_row))):
        table.note(
            f"{len(unseen):,} items have no row, such as {describe(origins.series, unseen[0])}"
        )

    times, made = read_all_times(table, date), origins.times
    clock = Clock.of([times], [made] if made else [], options.timeline)
    dates, period = np.unique(clock.moments(times), return_inverse=True)
    now = np.full(len(policies), len(dates) - 1)
    if made:
        now = (
            dates.searchsorted(clock.moments(made), "left" if origins.is_first_date else "right")
            - 1
        )
    index = Index(series=Groups(of_row, []), period=period)
    actuals = distinct_actuals(table, index, value, [*keys, date])
    assert actuals.index.series
    rows = pl.DataFrame({"key": actuals.index.series.of_row, "period": actuals.index.period})
    terms = [each if isinstance(each, Policy) else options.policy for each in policies]
    reviews = [max(each.review_period, 1) for each in terms]
    items = pl.DataFrame({"key": of_item, "now": now, "review": reviews}).with_row_index("item")
    recent = np.maximum([_RECENT_COVERS * each.cover for each in terms], _FEWEST_RECENT_PERIODS)
    since = _since_last(items, rows.filter(actuals.value > 0))
    return record._replace(
        no_recent_sale=(since >= recent) & (now >= 0),
        sellouts=_discounted(items, rows.filter(actuals.stockout)),
    )


def _since_last(items: pl.DataFrame, sold: pl.DataFrame) -> Floats:
    """Periods, or infinity if it never sold."""
    last = items.sort("now").join_asof(
        sold.sort("period"), left_on="now", right_on="period", by="key", check_sortedness=False
    )
    return last.sort("item").select(_AGO.cast(float).fill_null(np.inf)).to_series().to_numpy()


def _discounted(items: pl.DataFrame, sold_out: pl.DataFrame) -> Floats:
    past = items.join(sold_out, on="key").filter(_AGO >= 0)
    item, cycles_ago = past.select("item", _AGO // pl.col("review")).unique().to_numpy().T
    return np.bincount(item, _SELLOUT_DISCOUNT**cycles_ago, items.height).astype(float).round(9)
