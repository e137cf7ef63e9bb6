"""The operations on tables."""

from typing import Any

from poolcast.combining.tally import Tally
from poolcast.contract.resolving import COMBINE_TABLE, ORDER_TABLE, resolve
from poolcast.contract.runtime import Runtime
from poolcast.library import frames
from poolcast.pipelines.tables import TermTables, combine_tables, order_tables


def combine_table(forecasts: Any, **options: Any) -> Any:
    """Combine a Polars, pandas or Arrow table, and return the same kind with a row a forecast.

    ``forecasts`` may also be a path, a list of tables, or ``{member: table}``. The options are
    those of ``POST /v1/combine/table``. A forecast that fails has its reason in ``error``. Whatever
    was skipped or assumed is warned of as a ``PoolcastNote``.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.DataFrame({"sku": "007", "member": ["A", "B"], "p10": [1, 3], "p90": [5, 9]})
    >>> combine_table(table, method="quantile_mean").select("sku", "p10", "p90").rows()
    [('007', 2.0, 7.0)]
    """
    tally, parsed = Tally(), resolve(COMBINE_TABLE, options)
    result = combine_tables(frames.sources(forecasts, "forecasts", tally), parsed, Runtime(), tally)
    frames.warn_of_notes(tally)
    return frames.like(forecasts, result.table)


def order_table(
    forecasts: Any, items: Any = None, *, open_orders: Any = None, **options: Any
) -> Any:
    """Order for each series and origin in a table of forecasts, given as for ``combine_table``.

    ``items`` has a row for each series with its own stock and terms, and ``open_orders`` a row
    for each delivery that is on its way: the series, ``quantity``, and ``step`` or ``due``. The
    options are those of ``POST /v1/order/table``, and give the default terms.
    """
    tally, parsed = Tally(), resolve(ORDER_TABLE, options)
    terms = TermTables(frames.optional(items, "items"), frames.optional(open_orders, "open_orders"))
    result = order_tables(
        frames.sources(forecasts, "forecasts", tally), terms, parsed, Runtime(), tally
    )
    frames.warn_of_notes(tally)
    return frames.like(forecasts, result.table)
