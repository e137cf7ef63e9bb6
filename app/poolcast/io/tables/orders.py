"""Orders as a table."""

from functools import cache
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from poolcast.combining.disagreement import WEIGHT
from poolcast.combining.tally import Tally
from poolcast.contract.orders import Assumed
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.keys import group
from poolcast.io.tables.results import (
    Failed,
    beside_keys,
    error_cells,
    failures,
    joined,
    report_columns,
)
from poolcast.numerics.kernel import Flags, Floats
from poolcast.ordering.result import LARGEST_EXACT, Ordered, Orders

PICTURE = "picture of the order"
_DRAWN_DIGITS = 4


def orders_table(
    keys: pl.DataFrame, ordered: Ordered, tally: Tally, *, for_page: bool
) -> pl.DataFrame:
    """A row for each item, without its keys. Failures are counted in the tally."""
    failed = [Failed(np.array([item]), error) for item, error in ordered.refused.items()]
    parts = [pl.DataFrame({"item": list(ordered.refused)}, {"item": pl.Int64})]
    for orders in ordered.lots:
        report, own = orders.demand.report, keys[orders.items] if keys.width else keys
        failed += [Failed(orders.items[rows], error) for rows, error in failures(report, own)]
        columns = [*_order_columns(orders), *report_columns(orders.demand), *_by_member(orders)]
        if for_page:
            columns.append(_picture(orders))
        parts.append(beside_keys(pl.DataFrame({"item": orders.items}), columns, report.failed))
    answers = pl.concat(parts, how="diagonal_relaxed").sort("item").drop("item")
    return answers.with_columns(error_cells(failed, answers.height, tally))


@cache
def _listed(terms: Assumed) -> str | None:
    return ";".join(f"{name}={value}" for name, value in terms) or None


def _quantities(units: Floats, orders: Orders) -> pl.Series:
    are_whole = (orders.terms.pack_size % 1 == 0).all() and not (units >= LARGEST_EXACT).any()
    return pl.Series(units).cast(pl.Int64 if are_whole else pl.Float64, strict=False)


def _where(holds: Flags, text: str) -> pl.Series:
    return pl.Series([None, text]).gather(holds.astype(int))


def _by_camp(orders: Orders) -> dict[str, pl.Series]:
    verdict, names = orders.demand.verdict, orders.demand.report.names
    camps = range(int(verdict.camp_of.max(initial=0)) + 1)
    quantities = [
        as_text(pl.Series(orders.working.by_camp.quantity[camp])).set(
            pl.Series(~(verdict.camps[camp, WEIGHT] > 0)), None
        )
        for camp in camps
    ]
    way_of, firsts = group(pl.DataFrame(list(verdict.camp_of)))
    members = [
        ";".join("+".join(compress(names, way == camp)) for camp in range(way.max() + 1))
        for way in verdict.camp_of[:, firsts].T
    ]
    return {
        "camp_orders": joined(quantities),
        "camp_members": pl.Series(members, dtype=pl.String).gather(way_of),
    }


def _by_member(orders: Orders) -> list[pl.Series]:
    report, own = orders.demand.report, orders.working.by_member.quantity
    columns = {
        name: _quantities(np.where(used, units, np.nan), orders).fill_nan(None)
        for name, units, used in zip(report.names, own, report.used, strict=True)
    }
    return [column.alias(f"order_by_{name}") for name, column in columns.items()]


def _picture(orders: Orders) -> pl.Series:
    """What the order page draws."""
    report, bands = orders.demand.report, orders.demand.bands
    assert bands

    def lists(rows: Floats) -> pl.Series:
        flat = pl.Series(rows.ravel()).round_sig_figs(_DRAWN_DIGITS)
        return flat.reshape(rows.shape).arr.to_list() if len(rows) else flat.implode().clear()

    members = [
        pl.when(pl.Series(used)).then(
            pl.struct(name=pl.lit(name), band=lists(band.T), order=pl.Series(units))
        )
        for name, band, units, used in zip(
            report.names, bands.members, orders.working.by_member.quantity, report.used, strict=True
        )
    ]
    quiet, usual, busy = map(lists, orders.projections())
    picture = pl.struct(
        stock=pl.Series(orders.terms.stock),
        arrivals=pl.Series(orders.terms.arrivals.tolist(), dtype=pl.List(pl.Float64)),
        demand=lists(bands.combined.T),
        members=pl.concat_list(members).list.drop_nulls(),
        quiet=quiet,
        usual=usual,
        busy=busy,
    )
    return pl.select(picture).to_series().alias(PICTURE)


def _order_columns(orders: Orders) -> list[pl.Series]:
    plan, size, reasons = orders.demand.report.plan, len(orders.items), orders.reasons()
    beyond = [pl.Series(orders.extrapolated(), dtype=pl.String)]
    beyond += [pl.repeat(name, size, eager=True) for name in plan.extrapolated]
    columns: dict[str, Any] = {
        "order_quantity": _quantities(orders.working.order.quantity, orders),
        "needs_review": np.any(list(reasons.values()), axis=0),
        "review_reasons": joined([_where(holds, reason) for reason, holds in reasons.items()]),
        "order_value": pl.Series(orders.values(), nan_to_null=True),
        **orders.figures(),
        "correlation": np.full(size, orders.correlation, np.float64),
        "steps_used": np.full(size, orders.cover),
        "extrapolated": joined(beyond),
        **_by_camp(orders),
        "assumed": pl.Series(list(map(_listed, orders.assumed)), dtype=pl.String),
    }
    if plan.options.output.output_levels is not None:
        columns |= zip(plan.labels, orders.demand.quantiles, strict=True)
    for name, (_, outcome) in orders.scenarios().items():
        columns |= {f"leftover_if_{name}": outcome.left, f"shortage_if_{name}": outcome.short}
    return [pl.Series(name, column) for name, column in columns.items()]
