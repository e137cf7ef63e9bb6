"""Answers for members that have steps: one for each step, and one for their total."""

from collections.abc import Sequence

import numpy as np

from poolcast.combining.engine import Combined
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Combination, Step, StepCombination
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Words
from poolcast.io.json.answers import combinations
from poolcast.ordering.demand import over_steps
from poolcast.ordering.engine import total_forecasts


def step_combinations(
    combined: Combined, ids: Sequence[str | int | None], steps: int, runtime: Runtime, tally: Tally
) -> list[StepCombination | PoolcastError]:
    """``combined`` holds each forecast's steps in turn. If one step fails, the forecast does."""
    report, options = combined.report, combined.report.plan.options
    each = combinations(combined, [None] * len(report.failed))
    answers = [_by_step(id_, each[i * steps : (i + 1) * steps]) for i, id_ in enumerate(ids)]
    if not options.total.total:
        status = over_steps(report.status.reshape(-1, len(ids), steps).swapaxes(1, 2))
        worst_kind = combined.verdict.kind.reshape(-1, steps).max(axis=1)
        tally.add(
            status, worst_kind, np.array([isinstance(each, PoolcastError) for each in answers])
        )
        return answers
    totals = total_forecasts(
        report.forecasts, steps, report.plan, options.totalling.correlation, runtime
    )
    totals.count(tally)
    for i, (answer, total) in enumerate(zip(answers, combinations(totals, ids), strict=True)):
        if isinstance(answer, PoolcastError):
            continue
        if isinstance(total, PoolcastError):
            answers[i] = total
        else:
            answer.total, answer.correlation = _step(steps, total), options.totalling.correlation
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
