"""The engine's arrays as the messages that callers get."""

from collections.abc import Sequence

from poolcast.combining.disagreement import CONSENSUS, KINDS, SINGLE_MEMBER, Verdict
from poolcast.combining.report import Report
from poolcast.combining.result import CALIBRATIONS, Combined
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import (
    Camp,
    Combination,
    Disagreement,
    MemberReport,
    Step,
    StepCombination,
)
from poolcast.contract.wording import Words
from poolcast.data import status
from poolcast.io.json.members import in_request

# Statuses whose wording differs from forecast to forecast.
_WORDED = frozenset({status.FAILED, status.WRONG_LENGTH, status.NOT_FINITE, status.CROSSING})


def combinations(
    combined: Combined, ids: Sequence[str | int | None]
) -> list[Combination | PoolcastError]:
    report = combined.report
    method, labels, extrapolated = report.plan.method, report.plan.labels, report.plan.extrapolated
    members = member_reports(report)
    verdicts = disagreements(combined.verdict, report.names, members)
    rows = zip(ids, combined.quantiles.T.tolist(), members, verdicts, strict=True)
    answers: list[Combination | PoolcastError] = [
        Combination(id_, method, dict(zip(labels, values)), extrapolated, used, verdict)  # noqa: B905
        if used and verdict
        else report.error(forecast, in_request)
        for forecast, (id_, values, used, verdict) in enumerate(rows)
    ]
    if report.plan.recipe_name:
        for answer, how in zip(answers, combined.calibrations().tolist(), strict=True):
            if isinstance(answer, Combination):
                answer.recipe, answer.calibration = report.plan.recipe_name, CALIBRATIONS[how]
    return answers


def step_combinations(
    combined: Combined, ids: Sequence[str | int | None], steps: int
) -> list[StepCombination | PoolcastError]:
    """``combined`` holds each forecast's steps in turn. If one step fails, the forecast does."""
    each = combinations(combined, [None] * len(combined.report.failed))
    answers = [_by_step(id_, each[i * steps : (i + 1) * steps]) for i, id_ in enumerate(ids)]
    correlation = combined.report.plan.options.totalling.correlation
    for i, total in enumerate(combinations(combined.total, ids) if combined.total else ()):
        if isinstance(answer := answers[i], PoolcastError):
            continue
        if isinstance(total, PoolcastError):
            answers[i] = total
        else:
            answer.total, answer.correlation = _step(steps, total), correlation
    return answers


def _step(step: int, answer: Combination) -> Step:
    return Step(
        step,
        answer.quantiles,
        answer.extrapolated,
        answer.members,
        answer.disagreement,
        answer.calibration,
    )


def _by_step(
    id_: str | int | None, answers: Sequence[Combination | PoolcastError]
) -> StepCombination | PoolcastError:
    steps = []
    for step, answer in enumerate(answers, start=1):
        if isinstance(answer, PoolcastError):
            return PoolcastError(
                fault._replace(where=Words("{}, step {}", fault.where, step))
                for fault in answer.faults
            )
        steps.append(_step(step, answer))
        method, recipe = answer.method, answer.recipe
    return StepCombination(id_, method, steps, recipe=recipe)


def member_reports(report: Report) -> list[MemberReport | None]:
    """One for each forecast, None where it failed. Forecasts that fared alike share one."""
    size = len(report.names)
    statuses = report.status.T.tobytes()
    shared: dict[bytes, MemberReport] = {}
    reports: list[MemberReport | None] = []
    for forecast, failed in enumerate(report.failed.tolist()):
        fared = statuses[forecast * size : (forecast + 1) * size]
        members = None if failed else shared.get(fared)
        if members is None and not failed:
            members = report.members(forecast)
            if report.own_weights is None and _WORDED.isdisjoint(fared):
                shared[fared] = members
        reports.append(members)
    return reports


def disagreements(
    verdict: Verdict, names: Sequence[str], reports: Sequence[MemberReport | None]
) -> list[Disagreement | None]:
    answers: list[Disagreement | None] = []
    rows = zip(
        reports,
        verdict.kind.tolist(),
        verdict.score.tolist(),
        verdict.tail_score.tolist(),
        verdict.median_in_gap.tolist(),
        *verdict.camps[0].tolist(),
        strict=True,
    )
    for forecast, (members, kind, score, tail, in_gap, p10, p50, p90, _) in enumerate(rows):
        if members is None:
            answers.append(None)
            continue
        if kind == SINGLE_MEMBER:
            score = tail = None
        if KINDS[kind] in ("outlier", "split"):
            camps = _camps(verdict, names, forecast)
        else:
            camps = [Camp(members.used, 1.0, p10, p50, p90)]
        answers.append(Disagreement(kind != CONSENSUS, KINDS[kind], score, tail, in_gap, camps))
    return answers


def _camps(verdict: Verdict, names: Sequence[str], forecast: int) -> list[Camp]:
    camp_of = verdict.camp_of[:, forecast].tolist()
    described = verdict.camps[: max(camp_of) + 1, :, forecast].tolist()
    camps = [Camp([], weight, p10, p50, p90) for p10, p50, p90, weight in described]
    for name, camp in zip(names, camp_of, strict=True):
        if camp >= 0:
            camps[camp].members.append(name)
    return camps
