"""Ordering from tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from poolcast.combining.disagreement import WEIGHT
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.groups import group_rows
from poolcast.io.tables.items import Matched, read_items
from poolcast.io.tables.panel import Panel, read_planned
from poolcast.io.tables.results import (
    as_cell,
    beside_keys,
    error_column,
    joined,
    report_columns,
    size_of_report,
)
from poolcast.io.tables.steps import Items, find_items, time_columns
from poolcast.numerics.kernel import Flags, Ints
from poolcast.ordering.effort import check_totalling, totalling
from poolcast.ordering.engine import REVIEW_REASONS, Orders, cover_of, order_items
from poolcast.ordering.rule import Terms

_BYTES_PER_CAMP = 72
_GAP_FIX = "Forecast every step; if periods are skipped on purpose, number them in a step column"


class Lot(NamedTuple):
    """Items that share a cover."""

    chosen: Ints
    keys: pl.DataFrame
    terms: Terms
    steps: Ints
    """``(item, step)``: the forecasts over each item's cover."""

    def part(self, items: slice) -> Self:
        keys = self.keys[items] if self.keys.width else self.keys
        return type(self)(self.chosen[items], keys, self.terms.part(items), self.steps[items])


def order_tables(
    sources: Sequence[Source],
    terms: Source | None,
    options: Resolved,
    runtime: Runtime,
    tally: Tally,
) -> pl.DataFrame:
    """One row for each item and origin, and then one for each item that has no forecast."""
    reader = Reader(runtime, tally, options.reading.decimal)
    panel, plan = read_planned(sources, options, reader)

    def work(lots: list[Lot]) -> Iterable[pl.DataFrame]:
        _check_load(lots, panel, plan, options, runtime)
        for lot in lots:
            yield order_lot(lot, options, panel.forecasts.take(lot.steps.ravel()), plan, reader)

    return order_keyed(panel.keys, terms, options, work)


def _check_load(
    lots: list[Lot], panel: Panel, plan: Plan, options: Resolved, runtime: Runtime
) -> None:
    names, items, work = panel.forecasts.names, 0, 0.0
    for lot in lots:
        count, cover = lot.steps.shape
        items += count
        work += count * totalling(len(names), cover, plan, options.totalling.correlation).work
    check_totalling(work, runtime)
    figures = 12 + len(options.output.output_levels or ()) + 2 * len(options.scenarios.named())
    camps = _BYTES_PER_CAMP * len(plan.roster(names).names)  # there is room for one a member
    row = 12 * figures + size_of_report(plan, names) + camps
    runtime.check_growth(items * row, panel.size, "the answer and its working")


def order_keyed(
    forecast_keys: Table,
    terms: Source | None,
    options: Resolved,
    work: Callable[[list[Lot]], Iterable[pl.DataFrame]],
) -> pl.DataFrame:
    """Find the items and their terms, and have ``work`` order for those that are sound."""
    reader = forecast_keys.reader
    items = find_items(forecast_keys, time_columns(forecast_keys, options.timeline))
    count = items.keys.height
    matched = (
        read_items(terms, items.keys, options.policy, reader)
        if terms
        else Matched([options.policy] * count, pl.DataFrame())
    )
    by_cover, errors = _sort_out(items, matched.policies)
    if count == len(errors) and all(error.code == Code.COVER_REQUIRED for error in errors.values()):
        raise errors[0]
    unforecast = PoolcastError.of(
        Code.NO_FORECAST, "forecasts", "none is for this item", "Add one, or check its id"
    )
    errors |= dict.fromkeys(range(count, count + matched.unforecast.height), unforecast)

    lots = [_lot(items, *each) for each in (by_cover or {1: {}}).items()]
    parts = list(work(lots))
    for error in errors.values():
        reader.tally.refuse(error)
    refused = pl.DataFrame(
        {"at": list(errors), "error": map(as_cell, errors.values())},
        {"at": pl.Int64, "error": pl.String},
    )
    answers = pl.concat([*parts, refused], how="diagonal_relaxed").sort("at").drop("at")
    keys = _with_rows(items.keys, matched.unforecast)
    return beside_keys(
        keys, answers.drop("error").get_columns(), np.zeros(1, bool), answers["error"]
    )


def _sort_out(
    items: Items, policies: Sequence[Policy | PoolcastError]
) -> tuple[dict[int, dict[int, Policy]], dict[int, PoolcastError]]:
    by_cover: dict[int, dict[int, Policy]] = defaultdict(dict)
    errors: dict[int, PoolcastError] = {}
    for item, (policy, steps) in enumerate(
        zip(policies, np.diff(items.starts).tolist(), strict=True)
    ):
        if isinstance(policy, PoolcastError):
            errors[item] = policy
        elif item in items.faults:
            errors[item] = PoolcastError.of(Code.STEP_GAP, "steps", items.faults[item], _GAP_FIX)
        else:
            try:
                cover = cover_of(policy, steps)
                by_cover[cover][item] = policy
            except PoolcastError as error:
                errors[item] = error
    return by_cover, errors


def _lot(items: Items, cover: int, policies: dict[int, Policy]) -> Lot:
    chosen = np.array(list(policies), np.int64)
    keys = items.keys[chosen] if items.keys.width else items.keys
    steps = items.rows[items.starts[chosen, None] + np.arange(cover)]
    return Lot(chosen, keys, Terms.of(list(policies.values())), steps)


def order_lot(
    lot: Lot, options: Resolved, steps: Forecasts, plan: Plan, reader: Reader
) -> pl.DataFrame:
    cover = lot.steps.shape[1]
    if plan.calibrator:
        item, step = np.indices(lot.steps.shape).reshape(2, -1)
        keys = Table("forecasts", lot.keys[item] if lot.keys.width else lot.keys, reader)
        steps.groups = group_rows(keys, plan, step + 1)
    orders = order_items(
        steps, cover, lot.terms, plan, options.totalling.correlation, reader.runtime
    )
    orders.count(reader.tally)
    report = orders.demand.report
    errors = error_column(report, lot.keys, reader.tally)
    columns = [*_order_columns(orders, options), *report_columns(orders.demand)]
    return beside_keys(pl.DataFrame({"at": lot.chosen}), columns, report.failed, errors)


def _order_columns(orders: Orders, options: Resolved) -> list[pl.Series]:
    terms, size, review = orders.terms, len(orders.target), orders.review()
    whole = bool((terms.pack_size % 1 == 0).all() and not (orders.quantity >= 2**53).any())
    camps: Flags = orders.demand.verdict.camps[:, WEIGHT] > 0
    camp_orders = [
        as_text(pl.Series(quantity)).set(pl.Series(~exists), None)
        for quantity, exists in zip(terms.quantity(orders.by_camp[:, 0]), camps, strict=True)
    ]
    reasons = [
        pl.Series([None, reason]).gather(holds.astype(int))
        for reason, holds in zip(REVIEW_REASONS, review, strict=True)
    ]
    plan = orders.demand.report.plan
    asked = plan.options.output.output_levels is not None
    own = [None if name in plan.extrapolated else name for name in orders.extrapolated()]
    beyond = [pl.Series(own, dtype=pl.String)]
    beyond += [pl.repeat(name, size, eager=True) for name in plan.extrapolated]
    columns = {
        "order_quantity": pl.Series(orders.quantity).cast(
            pl.Int64 if whole else pl.Float64, strict=False
        ),
        "needs_review": review.any(axis=0),
        "review_reasons": joined(reasons),
        "service_level": terms.service_level,
        "target": orders.target,
        "position": terms.position,
        "need": terms.need(orders.target),
        "expected_shortage": orders.short_and_left[0],
        "expected_leftover": orders.short_and_left[1],
        "correlation": np.full(size, orders.correlation, np.float64),
        "steps_used": np.full(size, orders.cover),
        "extrapolated": joined(beyond),
        "camp_orders": joined(camp_orders),
        **(dict(zip(plan.labels, orders.demand.quantiles, strict=True)) if asked else {}),
    }
    for name, demand in options.scenarios.named().items():
        spare = terms.position + orders.quantity - demand
        columns |= {f"leftover_if_{name}": spare.clip(0), f"shortage_if_{name}": (-spare).clip(0)}
    return [pl.Series(name, column) for name, column in columns.items()]


def _with_rows(keys: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    if more.is_empty():
        return keys
    unlike = [name for name in more.columns if more[name].dtype != keys[name].dtype]
    frames = [frame.with_columns(as_text(frame[name]) for name in unlike) for frame in (keys, more)]
    return pl.concat(frames, how="diagonal")
