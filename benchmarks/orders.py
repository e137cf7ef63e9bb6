"""Totals over a cover, against a NumPy simulation that is just accurate enough. One thread."""

import tracemalloc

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

ITEMS, STEPS, MEMBERS, LEVEL, CORRELATION = 10_000, 14, 6, 0.95, 0.2
SAMPLE = 12


def ours(values, **terms):
    rows, options = (
        values.reshape(-1, MEMBERS, 9),
        resolve(
            ORDER, {"service_level": LEVEL, "correlation": CORRELATION, "method": "mixture"} | terms
        ),
    )
    steps = Forecasts(tuple("ABCDEF"), rows, np.zeros(rows.shape[:2], np.uint8))
    terms = Terms.of([options.policy] * len(values), STEPS)
    return Cover(steps, STEPS, Plan(options), Runtime(threads=1)).orders(terms)[1]


def simulation(draws, seed=0):
    """A curve is linear in its quantiles, so all items can share the draws and their weights."""
    common, *own = np.random.default_rng(seed).standard_normal((STEPS + 1, draws))
    levels = ndtr(CORRELATION**0.5 * common + (1 - CORRELATION) ** 0.5 * np.array(own))
    weights = np.stack([curve_quantile(unit, DECILES, levels) for unit in np.eye(9)], axis=1)
    weights = weights.astype(np.float32)

    def targets(item):
        totals = np.matmul(item.astype(np.float32), weights).clip(0).sum(axis=0)
        return [*np.quantile(totals, LEVEL, axis=1), np.quantile(totals, LEVEL)]

    return lambda items: np.array(list(map(targets, items)))


def main():
    values = demand(ITEMS, STEPS, MEMBERS, 9)
    sample = values[:SAMPLE]
    exact = np.mean([simulation(1_000_000, seed)(sample) for seed in range(100, 104)], axis=0)
    orders = ours(sample)
    error = np.abs(np.c_[orders.by_member.target.T, orders.order.target] / exact - 1).max()
    mine = best_of(ours, values, repeats=1)
    tracemalloc.start()
    ours(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    heading(
        "Orders for 10,000 items × 6 members × 14 steps", "Way", "Worst error", "Time", "Speed-up"
    )
    row(f"poolcast, in {peak / 2**20:.0f} MB", f"{error:.3%}", duration(mine), "")
    lost = {"unmet": "lost", "lead_time": 7, "review_period": 7, "on_hand": 600}
    row("poolcast, with lost sales", "", duration(best_of(ours, values, repeats=1, **lost)), "")
    for draws in (10_000, 100_000, 1_000_000):
        runs = [simulation(draws, seed) for seed in range(3)]
        error = np.median([np.abs(run(sample) / exact - 1).max() for run in runs])
        other = best_of(runs[0], sample) * ITEMS / SAMPLE
        row(f"NumPy, {draws:,} draws", f"{error:.3%}", duration(other), f"{other / mine:.1f}×")
