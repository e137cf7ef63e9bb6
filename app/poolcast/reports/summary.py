"""An evaluation as tables for people to read, in a terminal or on a page."""

from typing import NamedTuple

from poolcast.contract.evaluation import Evaluation, Forecaster

KINDS = {"member": "model", "method": "combination", "recipe": "recipe", "baseline": "rival"}
TERMS = {
    "model": "One of your own forecasters; a member.",
    "combination": "A method of pooling all the models.",
    "recipe": "A combination with weights and corrections that fit has learned.",
    "p90": "The value that demand should stay at or under 90% of the time. Orders rest on it.",
    "origin": "The date from which a forecast was made.",
    "mwql": "The error of all the quantiles together, as a share of demand. Lower is better.",
    "nmae": "The error of the median, as a share of demand.",
    "mase": "The error of the median, over that of repeating the last season.",
    "service": "The share of order cycles with no shortage.",
    "fill rate": "The share of demand that was met from stock.",
    "planner's formula": "Order up to mean + z·σ·√cover, with the best model and z in hindsight.",
}


class Row(NamedTuple):
    name: str
    kind: str
    cells: list[str]


class Section(NamedTuple):
    title: str
    about: str
    header: list[str]
    rows: list[Row]
    is_detail: bool = False


def _cell(value: float | None, form: str = "") -> str:
    if value is None:
        return "-"
    return format(value, form or (",.0f" if 100 <= abs(value) < 1e12 else "#.3g"))


def _row(forecaster: Forecaster, *cells: str) -> Row:
    return Row(forecaster.name, KINDS[forecaster.kind], list(cells))


def _p90_holds(forecaster: Forecaster) -> str:
    part = forecaster.calibration
    return _cell(1 - part.above / part.n if part else None, ".0%")


def sections(report: Evaluation) -> list[Section]:
    every = (_ranking, _savings, _members, _accuracy, _orders, _consumed)
    return [section for make in every if (section := make(report)).rows]


def _ranking(report: Evaluation) -> Section:
    advice, metric = report.advice, report.verdict.metric
    best = next(
        (each.score for each in report.forecasters if advice and each.name == advice.use), 0
    )

    def behind(each: Forecaster) -> str:
        if not advice or not each.from_best or each.name == advice.use:
            return "use" if advice and each.name == advice.use else "-"
        gap = each.from_best.difference
        amount = f"{gap / best:+.1%}" if best and metric != "log_score" else f"{gap:+.2g}"
        return f"{amount} ≈" if each.name in advice.as_good else amount

    rows = [
        _row(each, _cell(each.score), behind(each), _p90_holds(each)) for each in report.forecasters
    ]
    unit = ", for each order" if metric in ("cost", "units_short") else ""
    about = (
        f"Ranked by {metric}{unit}; lower is better. Any two are compared on the forecasts that "
        "both made, and ≈ marks a gap that may be chance. Those that made under half of the "
        "forecasts come last. p90 should hold 90% of the actuals."
    )
    return Section("How do they compare?", about, [metric, "behind", "p90 holds"], rows)


def _savings(report: Evaluation) -> Section:
    runs = [(each, each.orders) for each in report.forecasters if each.orders]
    rows = [
        _row(
            each,
            _cell(run.service, ".0%"),
            _cell(run.cost_over_formula, ".2f"),
            _cell(run.stock_over_formula, ".2f"),
        )
        for each, run in runs
    ]
    about = ""
    if formula := report.formula:
        about = (
            f"The same {formula.orders.cycles:,} order cycles were replayed. Cost and stock "
            f"are over those of the planner's formula on {formula.member} with z = {formula.z:g}, "
            "so under 1 is a saving. Stock is compared at equal service."
        )
    return Section("What would orders have cost?", about, ["service", "cost", "stock"], rows)


def _members(report: Evaluation) -> Section:
    rows, members = [], [each for each in report.forecasters if each.participation]
    has_costs = any(each.participation and each.participation.costs for each in members)
    for each in members:
        part = each.participation
        assert part
        with_it, without = part.pool_mwql, part.pool_mwql_without
        change = without / with_it - 1 if with_it and without is not None else None
        reasons = ", ".join(f"{count:,} {why}" for why, count in part.excluded.items())
        cells = [_cell(change, "+.1%"), f"{part.used:,}", reasons or "-"]
        if has_costs:
            costs = (f"{_cell(cost)} {unit}" for unit, cost in part.costs.items())
            cells.append(", ".join(costs) or "-")
        rows.append(_row(each, *cells))
    about = "If the pool's mwql does not rise without a model, that model adds nothing to it."
    header = ["pool without it", "used", "left out", *(["mean cost"] if has_costs else [])]
    return Section("Is every model needed?", about, header, rows)


def _accuracy(report: Evaluation) -> Section:
    def row(each: Forecaster) -> Row:
        gap = each.from_best
        return _row(
            each,
            f"{each.n:,}",
            _cell(each.mwql, ".4f"),
            _cell(each.relative.ratio["mwql"] if each.relative else None),
            _cell(each.nmae),
            _cell(each.mase),
            _cell(each.coverage_80, ".0%"),
            f"{gap.low:+.2g} to {gap.high:+.2g}" if gap and (gap.low or gap.high) else "-",
        )

    about = (
        f"Relative is mwql over the baseline's ({report.baseline.name}). Behind is a 95% interval "
        f"for {report.verdict.metric} less that of the one to use."
    )
    header = ["n", "mwql", "relative", "nmae", "mase", "p10-p90 holds", "behind"]
    return Section("All the scores", about, header, list(map(row, report.forecasters)), True)


def _orders(report: Evaluation) -> Section:
    runs = [(each.name, each.kind, each.orders) for each in report.forecasters if each.orders]
    if report.formula:
        runs.append(("planner's formula", "baseline", report.formula.orders))
    rows = [
        Row(
            name,
            KINDS[kind],
            [
                _cell(run.service, ".1%"),
                _cell(run.fill_rate, ".1%"),
                *map(_cell, (run.units_short, run.expected_short, run.units_left, run.cost)),
            ],
        )
        for name, kind, run in runs
    ]
    header = ["service", "fill rate", "short", "expected short", "left over", "cost"]
    return Section("The replay in full", "Units and costs over all the cycles.", header, rows, True)


def _consumed(report: Evaluation) -> Section:
    scored = [(each, each.consumed) for each in report.forecasters if each.consumed]
    header = ["n", "nmae", "bias", "noise"]
    rows = [
        _row(each, f"{part.n:,}", _cell(part.nmae), _cell(part.bias), _cell(part.noise))
        for each, part in scored
    ]
    if any(part.alarms is not None for _, part in scored):
        header += ["missed alarms", "false alarms", "err inward"]
        for row, (_, part) in zip(rows, scored, strict=True):
            missed = f"{part.missed_alarms} of {part.alarms}"
            row.cells.extend([missed, str(part.false_alarms), _cell(part.toward_inside, ".0%")])
    about = "The median, as your decision takes it. Bias is the error that averaging leaves."
    if unused := [int(step) for step, share in report.step_shares.items() if not share]:
        about += f" Steps {_ranges(unused)} are never used."
    return Section("As consumed", about, header, rows, True)


def _ranges(numbers: list[int]) -> str:
    starts = [each for each in numbers if each - 1 not in numbers]
    ends = [each for each in numbers if each + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
