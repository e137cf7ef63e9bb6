"""An evaluation as tables for people to read, in a terminal or on a page."""

from typing import NamedTuple

from poolcast.contract.evaluation import Evaluation, Forecaster


class Section(NamedTuple):
    title: str
    about: str
    header: list[str]
    rows: list[list[str]]


def _cell(value: float | None, form: str = "") -> str:
    if value is None:
        return "-"
    return format(value, form or (",.0f" if 100 <= abs(value) < 1e12 else "#.3g"))


def sections(report: Evaluation) -> list[Section]:
    every = (_accuracy(report), _members(report), _orders(report), _consumed(report))
    return [section for section in every if section.rows]


def _accuracy(report: Evaluation) -> Section:
    def row(each: Forecaster) -> list[str]:
        gap, part = each.from_best, each.calibration
        interval = f"{gap.low:+.2g} to {gap.high:+.2g}" if gap and (gap.low or gap.high) else "-"
        return [
            each.name,
            f"{each.n:,}",
            _cell(each.mwql, ".4f"),
            _cell(each.relative.ratio["mwql"] if each.relative else None),
            _cell(each.nmae),
            _cell(each.mase),
            _cell(each.coverage_80, ".0%"),
            _cell(1 - part.above / part.n if part else None, ".0%"),
            interval,
        ]

    metric = report.verdict.metric
    about = (
        f"Ranked by {metric} against the baseline ({report.baseline.name}) on the "
        f"forecasts that both made. Behind: a 95% interval for {metric} less the best one's."
    )
    header = ["forecaster", "n", "mwql", "relative", "nMAE", "MASE", "p10-p90", "≤ p90", "behind"]
    return Section("Accuracy", about, header, list(map(row, report.forecasters)))


def _members(report: Evaluation) -> Section:
    rows = []
    for each in report.forecasters:
        if part := each.participation:
            with_it, without = part.pool_mwql, part.pool_mwql_without
            change = without / with_it - 1 if with_it and without is not None else None
            reasons = ", ".join(f"{count:,} {why}" for why, count in part.excluded.items())
            costs = ", ".join(f"{_cell(cost)} {unit}" for unit, cost in part.costs.items())
            rows.append(
                [each.name, f"{part.used:,}", reasons or "-", _cell(change, "+.1%"), costs or "-"]
            )
    about = "If the pool's mwql does not rise without a member, that member adds nothing to it."
    return Section(
        "Members", about, ["member", "used", "left out", "pool without it", "mean cost"], rows
    )


def _orders(report: Evaluation) -> Section:
    runs = [(each.name, each.orders) for each in report.forecasters if each.orders]
    about = ""
    if formula := report.formula:
        runs.append(("planner's formula", formula.orders))
        about = (
            f"The same {formula.orders.cycles:,} cycles for all, with stock carried forward. The "
            f"formula is mean + z·σ·√cover, on {formula.member} with z = {formula.z:g}, the best "
            "in hindsight. Stock is compared with it at equal service."
        )
    rows = [
        [
            name,
            _cell(run.service, ".1%"),
            _cell(run.fill_rate, ".1%"),
            *map(_cell, (run.units_short, run.units_left, run.cost)),
            _cell(run.cost_over_formula, ".2f"),
            _cell(run.stock_over_formula, ".2f"),
        ]
        for name, run in runs
    ]
    header = ["forecaster", "service", "fill rate", "short", "left over", "cost"]
    return Section("Orders", about, [*header, "cost ÷ formula", "stock ÷ formula"], rows)


def _consumed(report: Evaluation) -> Section:
    scored = [(each.name, each.consumed) for each in report.forecasters if each.consumed]
    header = ["forecaster", "n", "nMAE", "bias", "noise"]
    rows = [
        [name, f"{part.n:,}", _cell(part.nmae), _cell(part.bias), _cell(part.noise)]
        for name, part in scored
    ]
    if any(part.alarms is not None for _, part in scored):
        header += ["missed alarms", "false alarms", "err inward"]
        for row, (_, part) in zip(rows, scored, strict=True):
            missed = f"{part.missed_alarms} of {part.alarms}"
            row += [missed, str(part.false_alarms), _cell(part.toward_inside, ".0%")]
    about = "The median as it is consumed."
    if unused := [int(step) for step, share in report.step_shares.items() if not share]:
        about += f" Steps {_ranges(unused)} are never used."
    return Section("As consumed", about, header, rows)


def _ranges(numbers: list[int]) -> str:
    starts = [each for each in numbers if each - 1 not in numbers]
    ends = [each for each in numbers if each + 1 not in numbers]
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(starts, ends, strict=True))
