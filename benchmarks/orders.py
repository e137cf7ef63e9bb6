"""Totals over a cover, against a NumPy simulation that is just accurate enough. One thread."""

import numpy as np
from scipy.special import ndtr
from tests.reference import curve_quantile
from tests.support import DECILES

from benchmarks.common import best_of, demand, duration, heading, row
from poolcast.combining.plan import Plan
from poolcast.contract.resolving import ORDER, resolve
from poolcast.contract.runtime import Runtime
from poolcast.data.forecasts import Forecasts
from poolcast.ordering.engine import Cover
from poolcast.ordering.rule import Terms

ITEMS, MEMBERS, LEVEL, CORRELATION = 10_000, 6, 0.95, 0.2
SAMPLE = 12


def ours(values, **terms):
    given = {"service_level": LEVEL, "correlation": CORRELATION, "method": "mixture"} | terms
    rows, cover, options = values.reshape(-1, MEMBERS, 9), values.shape[1], resolve(ORDER, given)
    steps = Forecasts(tuple("ABCDEF"), rows, np.zeros(rows.shape[:2], np.uint8))
    terms = Terms.of([options.policy] * len(values), cover)
    return Cover(steps, cover, Plan(options), Runtime(threads=1)).orders(terms)[1]


def simulation(draws, steps, seed=0, *, lead_time=0, on_hand=None, **_):
    """A curve is linear in its quantiles, so all items can share the draws and their weights."""
    common, *own = np.random.default_rng(seed).standard_normal((steps + 1, draws))
    levels = ndtr(CORRELATION**0.5 * common + (1 - CORRELATION) ** 0.5 * np.array(own))
    weights = np.stack([curve_quantile(unit, DECILES, levels) for unit in np.eye(9)], axis=1)
    weights = weights.astype(np.float32)

    def targets(item):
        by_step = np.matmul(item.astype(np.float32), weights).clip(0)
        totals = by_step[lead_time:].sum(axis=0)
        if lead_time:  # sales are lost, so no more than the stock is sold before the order comes
            totals += np.minimum(by_step[:lead_time].sum(axis=0), on_hand)
        return [*np.quantile(totals, LEVEL, axis=1), np.quantile(totals, LEVEL)]

    return lambda items: np.array(list(map(targets, items)))


def lost_sales(lead_time, review_period, on_hand):
    return {
        "unmet": "lost",
        "lead_time": lead_time,
        "review_period": review_period,
        "on_hand": on_hand,
    }


def cases():
    smooth = demand(ITEMS, 14, MEMBERS, 9)
    yield "14 steps", smooth, {}
    yield "14 steps, lost sales", smooth, lost_sales(7, 7, 600)
    yield "56 steps, lost sales", demand(ITEMS, 56, MEMBERS, 9), lost_sales(28, 28, 2500)
    yield "3 steps", smooth[:, :3].copy(), {}
    sparse = (smooth - smooth[..., 4:5]).clip(0)
    yield "14 steps, 0 half the time", sparse, {}
    yield "14 steps, 0 half the time, lost sales", sparse, lost_sales(7, 7, 80)


def main():
    columns = ("Demand", "poolcast", "Its error", "Simulation", "Its error", "Speed-up")
    heading("Orders for 10,000 items × 6 members, against 10,000 draws", *columns)
    for name, values, terms in cases():
        sample, steps = values[:SAMPLE], values.shape[1]
        large = (simulation(500_000, steps, seed, **terms) for seed in range(100, 108))
        exact = np.mean([run(sample) for run in large], axis=0)
        orders = ours(sample, **terms)
        error = np.abs(np.c_[orders.by_member.target.T, orders.order.target] / exact - 1).max()
        runs = [simulation(10_000, steps, seed, **terms) for seed in range(3)]
        their_error = np.median([np.abs(run(sample) / exact - 1).max() for run in runs])
        mine = best_of(ours, values, repeats=2, **terms)
        other = best_of(runs[0], values[:200]) * ITEMS / 200
        times = duration(mine), f"{error:.2%}", duration(other), f"{their_error:.2%}"
        row(name, *times, f"{other / mine:.1f}×")
