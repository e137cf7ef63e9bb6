"""The operations on tables."""

from pathlib import Path
from typing import Any

import polars as pl

from poolcast.combining.tally import Tally
from poolcast.contract.resolving import COMBINE_TABLE, ORDER_TABLE, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.saving import check_destination, saving, unwritable
from poolcast.io.files.writing import write_table
from poolcast.library import frames
from poolcast.pipelines.orders import TermTables, order_page, order_tables
from poolcast.pipelines.tables import combine_tables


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
    forecasts: Any,
    items: Any = None,
    *,
    open_orders: Any = None,
    actuals: Any = None,
    **options: Any,
) -> Any:
    """Order for each item in a table of forecasts, given as for ``combine_table``.

    ``items`` has a row for each series with its own stock and terms, and ``open_orders`` one for
    each delivery on its way: the series, ``quantity``, and ``step`` or ``due``. Recent ``actuals``
    guide the review. The options are those of ``POST /v1/order/table``, and give the default terms.
    """
    tally = Tally()
    table = _ordered(forecasts, (items, open_orders, actuals), options, tally, for_page=False)
    frames.warn_of_notes(tally)
    return frames.like(forecasts, table)


def write_orders(
    path: str | Path,
    forecasts: Any,
    items: Any = None,
    *,
    open_orders: Any = None,
    actuals: Any = None,
    **options: Any,
) -> None:
    """Write what ``order_table`` gives as a workbook (.xlsx) or as a page to review (.html)."""
    tally, suffix = Tally(), Path(path).suffix.lower()
    if suffix not in (".xlsx", ".html"):
        found, fix = f"cannot write {suffix}", "Use .xlsx or .html, or save order_table's result"
        raise unwritable(path, found, fix)
    terms = items, open_orders, actuals
    check_destination(Path(path), frames.paths([forecasts, *terms, options.get("recipe")]))
    table = _ordered(forecasts, terms, options, tally, for_page=suffix == ".html")
    frames.warn_of_notes(tally)
    with saving(path) as sink:
        if suffix == ".html":
            sink.write(order_page(table, tally))
        else:
            write_table(table, "xlsx", sink, tally)


def _ordered(
    forecasts: Any, terms: tuple[Any, ...], options: dict[str, Any], tally: Tally, *, for_page: bool
) -> pl.DataFrame:
    parsed, tables = resolve(ORDER_TABLE, options), map(frames.optional, terms, TermTables._fields)
    sources = frames.sources(forecasts, "forecasts", tally)
    return order_tables(
        sources, TermTables(*tables), parsed, Runtime(), tally, for_page=for_page
    ).table
