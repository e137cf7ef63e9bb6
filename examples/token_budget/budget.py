"""How many tokens to allow for an answer. All the data here are synthetic and seeded."""

import numpy as np
import polars as pl
from sklearn.ensemble import GradientBoostingRegressor

import poolcast

LEVELS = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
FEATURES = ["thinking", "depth"]
rng = np.random.default_rng(0)


def answers(count: int, habit: float = 0) -> pl.DataFrame:
    """Log-normal lengths: longer and more variable with thinking on, and longer in deeper loops."""
    thinking, depth = rng.random(count) < 0.25, rng.integers(0, 6, count)
    tokens = rng.lognormal(5.5 + habit + thinking + 0.08 * depth, np.where(thinking, 0.9, 0.5))
    columns = {"date": np.arange(count), "thinking": thinking, "depth": depth, "actual": tokens}
    return pl.DataFrame(columns)


def held(rows: pl.DataFrame, budget: pl.Series | float) -> str:
    within = rows["actual"] <= budget
    return (
        f"{within.mean():.0%} in all, {within.filter(rows['thinking']).mean():.0%} with thinking on"
    )


past = answers(8_000)
table = past.group_by(FEATURES).agg(
    pl.col("actual").quantile(level).alias(name) for name, level in LEVELS.items()
)
boosters = {
    name: GradientBoostingRegressor(loss="quantile", alpha=level, max_depth=3, random_state=0).fit(
        past[FEATURES].to_numpy(), past["actual"].to_numpy()
    )
    for name, level in LEVELS.items()
}


def members(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each member's p50, p90 and p99 for each request."""
    requests = rows.drop("actual")
    features = requests[FEATURES].to_numpy()
    boosted = {name: model.predict(features) for name, model in boosters.items()}
    return {
        "table": requests.join(table, on=FEATURES, maintain_order="left"),
        "boosting": requests.with_columns(**boosted),
    }


# Cutting an answer short costs nine times as much as reserving a token that is not used.
COSTS = {"shortage_cost": 9, "leftover_cost": 1, "crossing": "sort"}
# Each budget is for one answer, and nothing carries over to the next.
ONE_ANSWER = {"on_hand": 0, "lead_time": 0, "review_period": 1}


def budgets(rows: pl.DataFrame, **options: object) -> pl.Series:
    requests = {name: each.rename({"date": "request"}) for name, each in members(rows).items()}
    return poolcast.order_table(requests, **COSTS, **ONE_ANSWER, **options)["order_quantity"]


later = answers(10_000)
overall = past["actual"].quantile(0.9)
print(f"One p90 for all, {overall:.0f} tokens, holds {held(later, overall)}.")
print(f"The combined budgets hold {held(later, budgets(later))}.")

first, rest = answers(300, habit=0.4), answers(10_000, habit=0.4)
actuals = first.select("date", "actual")
recipe = poolcast.fit(
    members(first),
    actuals,
    calibration="multiplicative",
    weighting="equal",
    method="mixture",
    crossing="sort",
)
print(f"For a wordier user they hold {held(rest, budgets(rest))}.")
print(f"Calibrated on 300 of that user's answers, {held(rest, budgets(rest, recipe=recipe))}.")
