"""A table of orders as one HTML page that needs nothing else."""

import base64
import hashlib
from importlib.resources import files

import polars as pl

from poolcast.combining.tally import Tally
from poolcast.data.index import fold
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.headers import ORIGIN
from poolcast.io.tables.orders import PICTURE
from poolcast.reports.templates import filled

_SUPPLIER = ("supplier", "vendor", "supplier_name", "vendor_name", "supplier_id", "vendor_id")
_SHOWN = (
    "order_quantity",
    "review_reasons",
    "priority",
    "at_stake",
    "order_value",
    "due_step",
    "service_level",
    "unmet",
    "target",
    "position",
    "stock_at_arrival",
    "chance_out_before_arrival",
    "arriving_after_cover",
    "expected_shortage",
    "expected_leftover",
    "assumed",
    "excluded",
    "repaired",
    "error",
)
_FIRST_SUPPLIERS = 8


def order_page(orders: pl.DataFrame, tally: Tally) -> bytes:
    """The table is one that was made ``for_page``."""
    names = orders.columns
    keys = names[: names.index("order_quantity")]
    between = names[names.index("at_stake") + 1 : names.index("due_step")]
    carried = [name for name in between if name not in ("order_value", "due")]
    supplier = next((name for name in (*carried, *keys) if fold(name) in _SUPPLIER), None)
    named_by = [name for name in keys if fold(name) not in ORIGIN] or keys
    details = [name for name in (*carried, *keys) if name not in named_by]

    def texts(columns: list[str]) -> pl.Series:
        cells = [as_text(orders[name]).fill_null("") for name in columns]
        return pl.Series(list(zip(*cells, strict=True)) or [[]] * orders.height, dtype=pl.List(str))

    rows = orders.select(name for name in _SHOWN if name in names).with_columns(
        pl.selectors.float().exclude("order_quantity", "order_value").round_sig_figs(7),
        name=texts(named_by).list.join(" / "),
        details=texts(details),
        picture=orders[PICTURE],
        due=as_text(orders["due"]) if "due" in between else None,
    )
    script = files("poolcast.reports").joinpath("orders.js").read_text(encoding="utf-8")
    return filled(
        "orders.html",
        total=_totals(orders, None)[0],
        suppliers=_totals(orders, supplier) if supplier else [],
        first_suppliers=_FIRST_SUPPLIERS,
        notes=tally.notes(),
        details=details,
        described=len(carried),
        # Within a script element, only "<" can end the data early.
        rows=rows.sort("priority").write_json().replace("<", r"\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _totals(orders: pl.DataFrame, by: str | None) -> list[dict[str, object]]:
    bought = pl.col("order_quantity") > 0
    value = pl.col("order_value") if "order_value" in orders.columns else pl.lit(None, pl.Float64)
    owner = as_text(orders[by]).fill_null("") if by else pl.lit("")
    rows = orders.select(
        "order_quantity", "needs_review", "error", supplier=owner, value=value, bought=bought
    )
    totals = rows.group_by("supplier").agg(
        count=pl.len(),
        ordered=pl.sum("bought"),
        units=pl.sum("order_quantity"),
        value=pl.when(pl.col("value").count() > 0).then(pl.sum("value")),
        unpriced=(pl.col("bought") & pl.col("value").is_null()).sum(),
        to_review=pl.sum("needs_review"),
        failed=pl.col("error").count(),
    )
    return totals.sort("value", "units", "supplier", descending=True, nulls_last=True).to_dicts()
