"""The picture of a result that holds one forecast, or one item's steps."""

import numpy as np

from poolcast.combining.disagreement import CONSENSUS, P50
from poolcast.combining.result import Combined
from poolcast.contract.errors import PoolcastError
from poolcast.data import status
from poolcast.io.json.answers import combinations
from poolcast.numerics.kernel import Ints
from poolcast.ordering.result import Ordered
from poolcast.reports.forecast import Fan, Ordering, Spread, draw
from poolcast.reports.labels import shown
from poolcast.reports.style import Format, number

_LONGEST_NAME = 36


def combined_picture(
    combined: Combined, name: object, form: Format, order: Ints | None = None
) -> bytes:
    """``order`` puts the forecasts in the order of their steps, if they are not."""
    steps = len(combined.report.failed)
    fan = _fan(combined, order) if steps > 1 else None
    whole = combined.total or (None if fan else combined)
    return draw(_title(name, combined), fan, _spread(whole, steps) if whole else None, form)


def order_picture(ordered: Ordered, name: object, form: Format) -> bytes:
    for error in ordered.refused.values():
        raise error
    (orders,) = ordered.lots
    assert orders.steps
    stock, words = orders.stock.item(), f"order {number(orders.working.order.quantity.item())}"
    if orders.terms.position.item():
        words += f", for a stock of {number(stock)}"
    target, level = orders.working.order.target.item(), orders.figures()["service_level"].item()
    order = Ordering(
        (f"target {number(target)}, for {100 * level:.4g}% service", target), (words, stock)
    )
    spread = _spread(orders.demand, orders.cover)._replace(order=order)
    title = _title(name, orders.demand)
    if orders.needs_review().any():
        title += " · needs review"
    return draw(title, _fan(orders.steps) if orders.cover > 1 else None, spread, form)


def _title(name: object, combined: Combined) -> str:
    method = combined.report.plan.method
    return method if name is None else f"{shown(name, _LONGEST_NAME)} · {method}"


def _spread(combined: Combined, steps: int) -> Spread:
    (answer,) = combinations(combined, [None])
    if isinstance(answer, PoolcastError):
        raise answer
    assert combined.bands
    own = dict(zip(combined.report.names, combined.bands.members[:, :, 0].tolist(), strict=True))
    return Spread(
        members={name: own[name] for name in answer.members.used},
        band=combined.bands.combined[:, 0].tolist(),
        quantiles=answer.quantiles,
        report=answer.members,
        disagreement=answer.disagreement,
        axis=f"total over {steps} steps" if steps > 1 else "value",
    )


def _fan(steps: Combined, order: Ints | None = None) -> Fan:
    report, plan, bands = steps.report, steps.report.plan, steps.bands
    assert bands
    if report.any_failed:
        raise report.error(int(report.failed.argmax()))
    order = np.arange(len(report.failed)) if order is None else order
    medians = np.where(report.used, bands.members[:, P50], np.nan)[:, order]
    median = bands.combined[P50, order].tolist()
    by_level = {0.5: ("p50", median)}
    for level, name, row in zip(plan.output_levels, plan.labels, steps.quantiles, strict=True):
        by_level[level] = (name, row[order].tolist())
    return Fan(
        medians={
            name: row.tolist()
            for name, row in zip(report.names, medians, strict=True)
            if not np.isnan(row).all()
        },
        quantiles=dict(by_level[level] for level in sorted(by_level)),
        median=median,
        flagged=(steps.verdict.kind[order] != CONSENSUS).tolist(),
        remarks=_remarks(steps),
    )


def _remarks(steps: Combined) -> dict[str, str]:
    report, remarks = steps.report, {}
    repaired, left_out = report.changed(status.REPAIRED), report.status >= status.DEGRADED
    for i, name in enumerate(report.names):
        if left_out[i].all():
            remarks[name] = f"left out: {status.CODES[report.status[i].max()]}"
        elif left_out[i].any():
            remarks[name] = f"left out at {left_out[i].sum()} of the steps"
        elif repaired[i].any():
            remarks[name] = "repaired"
    return remarks
