"""Orders as a table."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl

from poolcast.combining.disagreement import WEIGHT
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import Assumed
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.results import (
    Failed,
    beside_keys,
    error_cells,
    failures,
    joined,
    report_columns,
)
from poolcast.ordering.result import LARGEST_EXACT, REVIEW_REASONS, Ordered, Orders


def orders_table(keys: pl.DataFrame, ordered: Ordered, tally: Tally) -> pl.DataFrame:
    """A row for each item, without its keys. Failures are counted in the tally."""
    failed = [Failed(np.array([item]), error) for item, error in ordered.refused.items()]
    parts = [pl.DataFrame({"item": list(ordered.refused)}, {"item": pl.Int64})]
    for orders in ordered.lots:
        report, own = orders.demand.report, keys[orders.items] if keys.width else keys
        failed += [Failed(orders.items[rows], error) for rows, error in failures(report, own)]
        columns = [*_order_columns(orders), *report_columns(orders.demand)]
        parts.append(beside_keys(pl.DataFrame({"item": orders.items}), columns, report.failed))
    answers = pl.concat(parts, how="diagonal_relaxed").sort("item").drop("item")
    return answers.with_columns(error_cells(failed, answers.height, tally))


def with_unforecast(answers: pl.DataFrame, count: int, tally: Tally) -> pl.DataFrame:
    """With a row for each of so many items that have terms and no forecast."""
    if not count:
        return answers
    fix = "Add one, or check its id"
    error = PoolcastError.of(Code.NO_FORECAST, "forecasts", "none is for this item", fix)
    cells = error_cells([Failed(np.arange(count), error)], count, tally)
    return pl.concat([answers, cells.to_frame()], how="diagonal")


def with_keys(keys: pl.DataFrame, more: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """``more`` are the keys of the last rows, which an items table has and the forecasts lack."""
    if not more.is_empty():
        unlike = [name for name in more.columns if more[name].dtype != keys[name].dtype]
        frames = [
            each.with_columns(as_text(each[name]) for name in unlike) for each in (keys, more)
        ]
        keys = pl.concat(frames, how="diagonal")
    return beside_keys(keys, answers.get_columns())


@cache
def _listed(terms: Assumed) -> str | None:
    return ";".join(f"{name}={value}" for name, value in terms) or None


def _order_columns(orders: Orders) -> list[pl.Series]:
    terms, working, plan = orders.terms, orders.working, orders.demand.report.plan
    size, review, quantity = len(orders.items), orders.review(), working.order.quantity
    are_whole = (terms.pack_size % 1 == 0).all() and not (quantity >= LARGEST_EXACT).any()
    camp_exists = orders.demand.verdict.camps[:, WEIGHT] > 0
    camp_orders = [
        as_text(pl.Series(own)).set(pl.Series(~exists), None)
        for own, exists in zip(working.by_camp.quantity, camp_exists, strict=True)
    ]
    reasons = [
        pl.Series([None, reason]).gather(holds.astype(int))
        for reason, holds in zip(REVIEW_REASONS, review, strict=True)
    ]
    beyond = [pl.Series(orders.extrapolated(), dtype=pl.String)]
    beyond += [pl.repeat(name, size, eager=True) for name in plan.extrapolated]
    columns: dict[str, Any] = {
        "order_quantity": pl.Series(quantity).cast(
            pl.Int64 if are_whole else pl.Float64, strict=False
        ),
        "needs_review": review.any(axis=0),
        "review_reasons": joined(reasons),
        "service_level": terms.service_level,
        "target": working.order.target,
        "position": terms.position,
        "need": orders.need,
        "expected_shortage": working.expected.short,
        "expected_leftover": working.expected.left,
        "correlation": np.full(size, orders.correlation, np.float64),
        "steps_used": np.full(size, orders.cover),
        "extrapolated": joined(beyond),
        "camp_orders": joined(camp_orders),
        "assumed": pl.Series(list(map(_listed, orders.assumed)), dtype=pl.String),
        "unmet": pl.Series(["backordered", "lost"]).gather(terms.lost.astype(int)),
        "demand_units": pl.Series(["continuous", "whole"]).gather(working.whole.astype(int)),
        "stock_at_arrival": working.arrival.stock,
        "chance_out_before_arrival": working.arrival.chance_out,
        "arriving_after_cover": terms.after_cover,
    }
    if orders.is_tuned:
        columns |= {"tuning_applied": terms.tuning_applied, "tuned_level": terms.level}
    if plan.options.output.output_levels is not None:
        columns |= zip(plan.labels, orders.demand.quantiles, strict=True)
    for name, (_, outcome) in orders.scenarios().items():
        columns |= {f"leftover_if_{name}": outcome.left, f"shortage_if_{name}": outcome.short}
    return [pl.Series(name, column) for name, column in columns.items()]
