"""How much of the later cost the first 5% of orders hold, by each way of ranking them.

Each demand set is replayed over its later half with lost sales, at costs of 9 to 1, on a recipe
from the earlier half. Orders see the sales and sell-outs of the replay itself.
"""

import warnings

import numpy as np
import polars as pl

import poolcast
from benchmarks.common import ROOT, heading, row

SUITE = ROOT.parent / "shared" / "data" / "suite"
REVIEWS = {"bakery": 7, "carparts": 1, "retail": 1, "vn2": 1, "hospital": 1, "jewelry": 1}
RANKINGS = ("at_stake", "disagreement_score", "order_quantity")
SHORTAGE_COST = 9


def replayed(name, review):
    """A row for each order, with what its cycle then lost and cost."""
    forecasts, actuals = (
        pl.read_parquet(SUITE / name / f"{part}.parquet") for part in ("forecasts", "actuals")
    )
    forecasts, actuals = (each.cast({"series": pl.String}) for each in (forecasts, actuals))
    lead = 7 if review == 7 else 2
    terms = {
        "lead_time": lead,
        "review_period": review,
        "unmet": "lost",
        "shortage_cost": SHORTAGE_COST,
        "leftover_cost": 1,
    }
    origins = forecasts["origin"].unique().sort()
    later = origins[len(origins) // 2 :]
    recipe = poolcast.fit(
        forecasts, actuals, until=later[0], crossing="sort", lower_bound=0, **terms
    )
    series = forecasts["series"].unique().sort()
    stock, due, seen = np.zeros(len(series)), [np.zeros(len(series))] * (lead // review), []
    orders, outcomes = [], []
    for origin in later:
        now = forecasts.filter(origin=origin)
        coming = [
            pl.DataFrame({"series": series, "step": 1 + i * review, "quantity": units})
            for i, units in enumerate(due)
        ]
        table = poolcast.order_table(
            now,
            pl.DataFrame({"series": series, "on_hand": stock}),
            open_orders=pl.concat(coming),
            actuals=pl.concat(seen) if seen else None,
            recipe=recipe,
        ).sort("series")
        orders.append(table)
        dates = now.filter(pl.col("step") <= review).select("series", "date").unique()
        cycle = (
            dates.join(actuals, on=["series", "date"], how="left")
            .group_by("series")
            .agg(pl.max("date"), pl.sum("actual"))
            .sort("series")
        )
        due.append(table["order_quantity"].to_numpy().astype(float))
        available, demand = stock + due.pop(0), cycle["actual"].to_numpy()
        lost, stock = (demand - available).clip(0), (available - demand).clip(0)
        outcomes.append({"lost": lost, "cost": SHORTAGE_COST * lost + stock})
        sold = cycle.with_columns(
            actual=demand - lost, stockout=(lost > 0) & (len(orders) > len(due))
        )
        seen.append(dates.join(sold.drop("date"), on="series"))
    pairs = zip(orders, outcomes[len(due) :], strict=False)
    return pl.concat(
        table.select("origin", *RANKINGS).with_columns(**outcome) for table, outcome in pairs
    )


def held(orders, ranking):
    """The shares of cost and of lost units in each origin's first 5%."""
    place = pl.col(ranking).rank("ordinal", descending=True).over("origin")
    first = orders.filter(place <= 0.05 * pl.len().over("origin"))
    return [first[each].sum() / orders[each].sum() for each in ("cost", "lost")]


def main():
    if not SUITE.exists():
        return print("\nThe real data sets are not here, so the review is not measured.")
    heading(
        "Later cost (and lost units) in the first 5%",
        "Data",
        "By priority",
        "By disagreement",
        "By size",
    )
    found = {}
    for name, review in REVIEWS.items():
        with warnings.catch_warnings(action="ignore"):
            orders = replayed(name, review)
        found[name] = [held(orders, ranking) for ranking in RANKINGS]
    found["Mean"] = np.mean(list(found.values()), axis=0)
    for name, shares in found.items():
        row(name, *(f"{cost:.1%} ({lost:.1%})" for cost, lost in shares))
