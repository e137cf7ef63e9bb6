"""The report of an evaluation. Lower is better in every score."""

from typing import Annotated, Any, Literal

from msgspec import Struct

from poolcast.contract.messages import about

Score = float | None
Names = list[str]


class Coverage(Struct):
    """How often actuals were covered. An actual on a quantile is covered."""

    hits: Annotated[int, about("Actuals covered.")]
    n: Annotated[int, about("Actuals.")]
    rate: Annotated[float, about("hits / n.")]
    low: Annotated[float, about("The lower end of Wilson's 95% interval.")]
    high: Annotated[float, about("Its upper end.")]


class Slice(Struct):
    """Accuracy and calibration on some of the forecasts."""

    n: Annotated[int, about("Forecasts scored.")]
    mwql: Annotated[Score, about("2·Σ(mean pinball over levels) / Σ|actual|.")]
    coverage: Annotated[dict[str, Coverage], about("Actuals at or below each quantile.")]
    interval: Annotated[Coverage, about("Actuals from p10 to p90.")]
    mean_width: Annotated[float, about("Of p10 to p90.")]
    below: Annotated[int, about("Actuals under p10.")]
    above: Annotated[int, about("Actuals over p90.")]
    off: Annotated[Names, about("Those of p90 and p10-p90 whose coverage is clearly off.")]


class Relative(Struct):
    """Scores over the baseline's, on the forecasts that both made."""

    n: Annotated[int, about("Forecasts that both made.")]
    ratio: Annotated[dict[str, Score], about("By metric: the sum over the baseline's sum.")]
    geometric_mean: Annotated[dict[str, Score], about("By metric: of each series' ratio.")]
    log_score_difference: Annotated[Score, about("Its log score less the baseline's.")]


class Difference(Struct):
    """The deciding metric less the best forecaster's, on the forecasts that both made."""

    n: Annotated[int, about("Forecasts that both made.")]
    difference: Annotated[float, about("Positive is worse than the best.")]
    low: Annotated[Score, about("The lower end of a 95% bootstrap interval, if there is one.")]
    high: Annotated[Score, about("Its upper end.")]


class Participation(Struct):
    """How often a member took part, and what it adds."""

    used: Annotated[int, about("Forecasts in which it was usable.")]
    excluded: Annotated[dict[str, int], about("Those in which it was not, by reason.")]
    repaired: Annotated[int, about("Forecasts in which it was repaired.")]
    clipped: Annotated[int, about("Forecasts in which it was clipped to the bounds.")]
    costs: Annotated[dict[str, float], about("Its mean seconds and memory_mb, where given.")]
    pool_mwql: Annotated[Score, about("The pool's mwql where it has other members too.")]
    pool_mwql_without: Annotated[Score, about("The same without it. Not higher: it adds nothing.")]


class Replay(Struct):
    """Orders replayed over the origins, with stock carried forward."""

    cycles: Annotated[int, about("Orders whose outcome is known.")]
    service: Annotated[float, about("The share of them with no shortage.")]
    fill_rate: Annotated[Score, about("The share of demand that was met.")]
    units_short: Annotated[float, about("In all.")]
    units_left: Annotated[float, about("At the end of each cycle, in all.")]
    cost: Annotated[float, about("Of both. Without costs a unit left over costs 1.")]
    expected_short: Annotated[Score, about("The orders' own expected_shortage, in all.")] = None
    stood_in: Annotated[int, about("Orders that it could not make, and the pool made.")] = 0
    cost_over_formula: Annotated[Score, about("Its cost over the planner's formula's.")] = None
    stock_over_formula: Annotated[
        Score, about("Its units left over those that the formula leaves at the same service.")
    ] = None


class ReplayedOrder(Struct, gc=False):
    """One order of one series, and what came of it."""

    series: Annotated[str, about("Its keys, joined by ' / '.")]
    forecaster: Annotated[str, about("Whose order it is.")]
    arrives: Annotated[str, about("The date at which its cycle starts.")]
    position: Annotated[float, about("Before the order.")]
    order_quantity: Annotated[float, about("The units ordered.")]
    demand: Annotated[float, about("Over its cycle.")]
    short: Annotated[float, about("Units, in that cycle.")]
    left: Annotated[float, about("Units, at its end.")]
    cost: Annotated[float, about("Of both.")]
    judged: Annotated[bool, about("False if an actual is unknown; it is then in no total.")]


class PlannersFormula(Struct):
    """Orders up to mean + z·σ·√cover, with the member and z that cost least in hindsight."""

    member: Annotated[str, about("Whose mean, and whose past errors for σ.")]
    z: Annotated[float, about("The safety factor.")]
    orders: Annotated[Replay, about("On the same cycles as the forecasters'.")]


class Consumed(Struct):
    """The median, as the decision consumes it: chosen steps, stitched, averaged in blocks."""

    n: Annotated[int, about("Values consumed.")]
    mae: Annotated[float, about("Mean absolute error.")]
    nmae: Annotated[Score, about("Σ|error| / Σ|actual|.")]
    mean_error: Annotated[float, about("Positive is too high.")]
    bias: Annotated[float, about("Root mean square of each series' mean error.")]
    noise: Annotated[float, about("Of the rest. Mean squared error is bias² + noise².")]
    alarms: Annotated[int | None, about("Actuals outside the normal range.")] = None
    missed_alarms: Annotated[int | None, about("Of those, forecast on another side.")] = None
    false_alarms: Annotated[int | None, about("Forecast outside, but in fact inside.")] = None
    toward_inside: Annotated[Score, about("The share of alarms whose error points inward.")] = None
    concentration: Annotated[
        Score, about("MAE on series that leave the range, over MAE on all series.")
    ] = None


class Forecaster(Struct):
    """A member, a method or a recipe, scored on the forecasts that it made."""

    name: Annotated[str, about("The member's, the method's or the recipe's.")]
    kind: Annotated[Literal["member", "method", "recipe", "baseline"], about("What it is.")]
    n: Annotated[int, about("Forecasts scored.")]
    rank: Annotated[int | None, about("By the deciding metric, against each rival.")] = None
    score: Annotated[Score, about("The deciding metric; for a replay's, the mean by order.")] = None
    mwql: Annotated[Score, about("2·Σ(mean pinball over levels) / Σ|actual|.")] = None
    wis: Annotated[Score, about("Twice the mean pinball loss: the quantile form of CRPS.")] = None
    mae: Annotated[Score, about("Mean absolute error of the median.")] = None
    nmae: Annotated[Score, about("Σ|error| / Σ|actual|.")] = None
    mase: Annotated[Score, about("Mean |error| over the seasonal change up to the origin.")] = None
    log_score: Annotated[Score, about("Mean negative log density of the actual.")] = None
    coverage_80: Annotated[Score, about("The share of actuals from p10 to p90.")] = None
    pinball: Annotated[dict[str, float], about("Mean pinball loss by level.")] = {}
    why_null: Annotated[dict[str, str], about("The reason for each score that is null.")] = {}
    relative: Annotated[Relative | None, about("Against the baseline.")] = None
    from_best: Annotated[Difference | None, about("Against the one to use.")] = None
    calibration: Annotated[Slice | None, about("Over all its forecasts.")] = None
    by: Annotated[
        dict[str, dict[str, Slice]], about("By step, key column, fifth of size and disagreement.")
    ] = {}
    participation: Annotated[Participation | None, about("For a member.")] = None
    orders: Annotated[Replay | None, about("Null if orders were not replayed.")] = None
    consumed: Annotated[Consumed | None, about("Null if nothing was consumed.")] = None


class Verdict(Struct):
    """Who wins by the deciding metric."""

    metric: Annotated[str, about("The deciding metric.")]
    winner: Annotated[str | None, about("The chosen forecaster, if later origins confirm it.")]
    chosen: Annotated[str | None, about("The best on the earlier half of the origins.")]
    clear: Annotated[bool, about("Whether the winner leads every rival by more than noise.")]
    at_odds: Annotated[dict[str, str], about("Metrics by which another forecaster is best.")]
    text: Annotated[str, about("The advice and the verdict, in words.")]
    gate_passed: Annotated[bool | None, about("Whether the gate, if one is named, won.")]


class Advice(Struct):
    """What to do. Unlike the verdict's winner, there is one even in a tie."""

    use: Annotated[str, about("The winner, or else the best over all the origins.")]
    as_good: Annotated[Names, about("Those whose gap to it may be chance, best first.")]
    avoid: Annotated[Names, about("Those that are clearly and over 5% worse, worst first.")]
    headline: Annotated[str, about("All that in words.")]
    p90_trusted: Annotated[bool | None, about("Null if there are too few actuals to tell.")]
    p90: Annotated[str, about("The judgement of its p90, with the count.")]
    sureness: Annotated[str, about("How sure the choice is.")]
    saving: Annotated[str, about("Its orders against the planner's formula's.")]
    options: Annotated[dict[str, Any], about("Those that make combine or order use it.")]
    command: Annotated[str, about("The same on the command line.")]


class Evaluation(Struct):
    """Every member, method and recipe, compared on past forecasts."""

    verdict: Annotated[Verdict, about("Who wins.")]
    forecasters: Annotated[list[Forecaster], about("Best first.")]
    baseline: Annotated[Forecaster, about("What relative scores refer to.")]
    counts: Annotated[
        dict[str, int], about("forecasts, scored, no_actual, stockout, series and origins.")
    ]
    step_shares: Annotated[dict[str, float], about("The share of each step that is consumed.")]
    warnings: Annotated[Names, about("Groups whose coverage is clearly off, the worst first.")]
    notes: Annotated[Names, about("What was skipped or assumed.")]
    formula: Annotated[PlannersFormula | None, about("Null if orders were not replayed.")] = None
    advice: Annotated[Advice | None, about("Null if nobody has the deciding metric.")] = None
    replay: Annotated[list[ReplayedOrder], about("Empty without replay_rows.")] = []
