"""The JSON that combining takes and returns. The server, the client and the schema share these."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from poolcast.contract.errors import FaultMessage
from poolcast.contract.options import Method

Kind = Literal["consensus", "spread", "outlier", "split", "single_member"]


def about(description: str, **constraints: Any) -> Meta:
    return Meta(description=description, **constraints)


Id = Annotated[str | int | None, about("Your name for the forecast, returned as given.")]
MemberName = Annotated[str, about("The member's name, unique within the forecast.", min_length=1)]
Quantiles = Annotated[dict[str, float], about("The combined quantiles by level: p10 is 0.1.")]
MethodUsed = Annotated[Method, about("The method that was used.")]
Extrapolated = Annotated[
    list[str], about("Levels beyond the members' own, read from the curve's tail.")
]


class Normal(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A normal distribution or, with lists, a mixture of them."""

    mean: Annotated[float | list[float | None] | None, about("The mean, or one a component.")]
    sd: Annotated[float | list[float | None] | None, about("The standard deviation, likewise.")]
    weights: Annotated[list[float] | None, about("The components' weights. Default: equal.")] = None


class Member(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One model's forecast, in one of the forms below, or the reason that it has none."""

    name: MemberName
    quantiles: Annotated[
        list[float | None] | None, about("One value for each of `levels`, in that order.")
    ] = None
    steps: Annotated[
        list[list[float | None] | None] | None, about("Quantiles for each period, nearest first.")
    ] = None
    samples: Annotated[
        list[float | None] | None, about("Two or more draws, whose quantiles are taken.")
    ] = None
    normal: Annotated[Normal | None, about("A distribution, whose quantiles are taken.")] = None
    error: Annotated[
        str | None, about("Why the model failed. The member is then excluded as `failed`.")
    ] = None


class Forecast(Struct, forbid_unknown_fields=True, gc=False):
    """All members for one thing at one time."""

    members: Annotated[list[Member], about("The models' forecasts.")]
    id: Id = None
    group: Annotated[
        str | int | float | None,
        about("Its group, for a recipe calibrated by group; or else its step, if it has no steps."),
    ] = None
    series: Annotated[
        str | int | None, about("Its series, for a recipe that has weights for each.")
    ] = None


class Exclusion(Struct, gc=False):
    """A member that took no part."""

    name: MemberName
    code: Annotated[
        str,
        about(
            "One of zero_weight, missing, failed, wrong_length, not_finite, crossing, unweighted."
        ),
    ]
    detail: Annotated[str, about("What was found.")]


class MemberReport(Struct, omit_defaults=True, gc=False):
    """Who took part, and what was done to them."""

    used: Annotated[list[str], about("The members that were combined.")]
    weights: Annotated[dict[str, float], about("Each used member's share. They sum to 1.")]
    excluded: Annotated[list[Exclusion], about("The members left out, and why.")]
    repaired: Annotated[list[str], about("Members whose falling quantiles were repaired.")]
    degraded: Annotated[bool, about("True if a member was excluded, other than by a zero weight.")]
    clipped: Annotated[list[str], about("Members clipped to the bounds. Absent if none.")] = []


class Camp(Struct, gc=False):
    """Members whose medians lie together."""

    members: Annotated[list[str], about("The members of this camp.")]
    weight: Annotated[float, about("Their share of the weight.")]
    p10: Annotated[float, about("The weighted mean of their p10.")]
    p50: Annotated[float, about("The weighted mean of their medians.")]
    p90: Annotated[float, about("The weighted mean of their p90.")]


class Disagreement(Struct, gc=False):
    """Whether the members agree. It does not depend on the method."""

    flag: Annotated[bool, about("False only for consensus.")]
    kind: Annotated[
        Kind,
        about(
            "One camp is consensus (score under 0.5) or spread. Several are outlier if one holds "
            "75% of the weight, else split."
        ),
    ]
    score: Annotated[
        float | None,
        about("Share of the uncertainty, 0 to 1, due to differing medians. Null for one member."),
    ]
    tail_score: Annotated[
        float | None, about("The same for the members' p90; in an order, at the service level.")
    ]
    median_in_gap: Annotated[
        bool, about("True if the combined p50 lies between camps, outside each one's p10 to p90.")
    ]
    camps: Annotated[list[Camp], about("The camps, lowest first.")]


Members = Annotated[MemberReport, about("Who took part.")]
Agreement = Annotated[Disagreement, about("Whether the members agree or split into camps.")]
RecipeUsed = Annotated[str | None, about("The recipe's name. Absent if none was used.")]
Calibrated = Annotated[
    Literal["overall", "group", "fallback"] | None,
    about("The corrections used. fallback: the overall ones, as the group or step has none."),
]


class Combination(Struct, omit_defaults=True, gc=False):
    """A combined forecast."""

    id: Id
    method: MethodUsed
    quantiles: Quantiles
    extrapolated: Extrapolated
    members: Members
    disagreement: Agreement
    recipe: RecipeUsed = None
    calibration: Calibrated = None


class Step(Struct, omit_defaults=True, gc=False):
    """The combined forecast for one period, or for the sum of several."""

    step: Annotated[int, about("The period, from 1. In a total, the last one.")]
    quantiles: Quantiles
    extrapolated: Extrapolated
    members: Members
    disagreement: Agreement
    calibration: Calibrated = None


class StepCombination(Struct, omit_defaults=True, gc=False):
    """The combined forecast of members that have steps."""

    id: Id
    method: MethodUsed
    steps: Annotated[list[Step], about("One for each period.")]
    total: Annotated[Step | None, about("The sum over the steps, if asked for.")] = None
    correlation: Annotated[float | None, about("Between steps, in the total.")] = None
    recipe: RecipeUsed = None


class Refusal(Struct):
    """Why input was refused."""

    code: Annotated[str, about("Stable name of the first fault.")]
    detail: Annotated[str, about("The first fault, in words.")]
    errors: Annotated[list[FaultMessage], about("The faults, at most 20.")]


class Failure(Struct):
    """A forecast of a batch that could not be answered."""

    id: Id
    error: Annotated[Refusal, about("Why.")]


class Problem(Refusal):
    """An error, as RFC 9457 defines it."""

    type: Annotated[str, about("Always about:blank; `code` tells errors apart.")]
    title: Annotated[str, about("The HTTP status in words.")]
    status: Annotated[int, about("The HTTP status.")]


class Summary(Struct, omit_defaults=True):
    """What happened to a batch or a table."""

    forecasts: Annotated[int, about("How many there were.")]
    combined: Annotated[int, about("How many got an answer.")]
    degraded: Annotated[int, about("Of those, how many lacked a member.")]
    repaired: Annotated[int, about("Of those, how many had a member repaired.")]
    clipped: Annotated[int, about("Of those, how many had a member clipped to the bounds.")]
    flagged: Annotated[int, about("Of those, how many were not a consensus.")]
    failed: Annotated[int, about("How many got an error in place of an answer.")]
    kinds: Annotated[dict[str, int], about("Answers by kind of disagreement.")]
    exclusions: Annotated[dict[str, int], about("Members left out of answers, by reason.")]
    errors: Annotated[dict[str, int], about("Failures by code.")]
    commonest_error: Annotated[str | None, about("An instance of the commonest, with its fix.")]
    notes: Annotated[list[str], about("What was skipped or assumed in reading the input.")]
    needs_review: Annotated[int | None, about("For orders, how many need review.")] = None


def merge_summaries(parts: Sequence[Summary]) -> Summary:
    merged: dict[str, Any] = {}
    for name in Summary.__struct_fields__:
        values = [getattr(part, name) for part in parts]
        if counts := [value for value in values if isinstance(value, int)]:
            merged[name] = sum(counts)
        elif isinstance(values[0], dict):
            merged[name] = dict(sum(map(Counter, values), Counter[str]()))
    commonest = max(merged["errors"], key=merged["errors"].get, default="")
    instance = max(parts, key=lambda part: part.errors.get(commonest, 0)).commonest_error
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    return Summary(**merged, commonest_error=instance, notes=notes)


class TableAnswer(Struct):
    """A result table as JSON."""

    results: Annotated[list[dict[str, Any]], about("The rows.")]
    summary: Annotated[Summary, about("Counts over the table.")]


class Status(Struct):
    """The state of the service."""

    status: Annotated[str, about("alive or ready.")]
    version: Annotated[str, about("The version of poolcast.")]
