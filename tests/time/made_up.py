"""Histories whose errors differ by step and by shop, so that a wrong correction shows."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from tests.support import normal, plain_table

SERIES = ["a", "b", "c", "d"]
SHOPS = ["city", "city", "town", "town"]


def backtest(steps=(1, 2, 3), days=1, origins=16, seed=0):
    """Forecasts with a series, shop, origin, step and date, and their actuals."""
    rng, start = np.random.default_rng(seed), date(2026, 1, 3)
    series, origin, step = np.indices((len(SERIES), origins, len(steps))).reshape(3, -1)
    origin, step = origin * 2, np.array(steps)[step]
    sold = rng.normal(100, 10, (len(SERIES), 2 * origins + max(steps) + 6)).round(1)
    centre = 100 - 15 * step + 20 * (series // 2) + rng.normal(0, 3, (2, len(step)))

    def dated(periods):
        return [start + timedelta(days * int(each)) for each in periods]

    forecasts = plain_table(
        normal(centre.T, [8, 12]).round(2),
        series=np.array(SERIES)[series],
        shop=np.array(SHOPS)[series],
        origin=dated(origin),
        step=step,
        date=dated(origin + step),
    )
    series, period = np.indices(sold.shape).reshape(2, -1)
    actuals = {
        "series": np.array(SERIES)[series],
        "date": dated(period - 5),
        "actual": sold.ravel(),
    }
    return forecasts, pl.DataFrame(actuals)


def latest(forecasts):
    return forecasts.filter(pl.col("origin") == pl.col("origin").max())


def steps_of(forecasts):
    """One item's ``{member: steps}``."""
    return {
        name: rows.select(r"^p\d0$").to_numpy().tolist()
        for (name,), rows in forecasts.sort("date").group_by("member", maintain_order=True)
    }
