"""Who took part in each forecast, and in words why a member or a forecast did not."""

from collections.abc import Callable, Iterator
from copy import copy

import numpy as np

from poolcast.combining.plan import Plan
from poolcast.combining.roster import Roster
from poolcast.combining.screening import rejected_from
from poolcast.contract.codes import Code
from poolcast.contract.errors import Fault, PoolcastError, quote, quote_all
from poolcast.contract.levels import label
from poolcast.contract.messages import Exclusion, MemberReport
from poolcast.contract.options import LARGEST_VALUE
from poolcast.contract.wording import Option, Text, Words
from poolcast.data import status as codes
from poolcast.data.forecasts import Forecasts
from poolcast.numerics.kernel import Codes, Flags, Floats
from poolcast.numerics.weights import shares_of


def _or_exclude(fix: Text) -> Words:
    return Words("{}, or go on without the member by {}", fix, Option("on_invalid", "exclude"))


FIXES: dict[int, Text] = {
    codes.WRONG_LENGTH: _or_exclude(Words("Give one value for each of the {}", Option("levels"))),
    codes.TOO_FEW_STEPS: _or_exclude("Give it as many steps as the other members have"),
    codes.NOT_FINITE: _or_exclude("Give finite numbers"),
    codes.CROSSING: _or_exclude(
        Words("Repair it with {} or {}", Option("crossing", "sort"), Option("crossing", "isotonic"))
    ),
    codes.UNWEIGHTED: _or_exclude(
        Words("Name it in {}, with 0 to leave it out", Option("weights"))
    ),
    codes.MISSPELLED: Words("Spell the name in {} as the member does", Option("weights")),
    codes.UNEXPECTED: Words("Correct the name, or add it to {}", Option("expected_members")),
    codes.DUPLICATE: "Give each member once, under a name of its own",
}
_FOUND = {
    codes.ZERO_WEIGHT: "its weight is 0",
    codes.MISSING: "it was expected but not sent",
    codes.FAILED: "it reported a failure",
    codes.WRONG_LENGTH: "it lacks some of the levels",
    codes.TOO_FEW_STEPS: "it lacks some of the steps",
    codes.NOT_FINITE: "a value is null, NaN, infinite or beyond ±1e100",
    codes.CROSSING: "its quantiles fall",
    codes.UNWEIGHTED: "the weights do not name it",
    codes.MISSPELLED: "the weights name it only in another case or spacing",
    codes.UNEXPECTED: "it is not among the expected members",
    codes.DUPLICATE: "it is given more than once",
}

Locate = Callable[[int, str], str]
"""Words for where a member is in the caller's input, from its index and name."""


def by_name(member: int, name: str) -> str:
    return f"member {quote(name)}"


class Report:
    def __init__(
        self,
        forecasts: Forecasts,
        plan: Plan,
        roster: Roster,
        status: Codes,
        failed: Flags,
        own_weights: Floats | None = None,
    ) -> None:
        self.forecasts, self.plan, self.roster = forecasts, plan, roster
        self.names = roster.names
        self.status = status
        """``(member, forecast)``"""
        self.failed = failed
        self.any_failed = bool(np.count_nonzero(failed))
        self._with_values = True
        self.own_weights = own_weights
        """``(member, forecast)``, where the method set weights of its own."""

    @property
    def used(self) -> Flags:
        return self.status < codes.EXCLUDED

    @property
    def degraded(self) -> Flags:
        return np.asarray(self.status.max(axis=0) >= codes.DEGRADED)

    def changed(self, how: int) -> Flags:
        """Which members were REPAIRED, or CLIPPED."""
        return np.asarray(self.used & (self.status & how > 0))

    @property
    def weights(self) -> Floats:
        own = self.own_weights
        return shares_of(self.roster.weights[:, None] * self.used if own is None else own)

    def members(self, forecast: int) -> MemberReport:
        own = self.own_weights
        given = (self.roster.weights if own is None else own[:, forecast]).tolist()
        report = MemberReport([], {}, [], [], False)
        for member, status in enumerate(self.status[:, forecast].tolist()):
            name = self.names[member]
            if status < codes.EXCLUDED:
                report.weights[name] = given[member]
                if status & codes.REPAIRED:
                    report.repaired.append(name)
                if status & codes.CLIPPED:
                    report.clipped.append(name)
            elif status != codes.NOT_EXPECTED:
                found = self._found(forecast, member, status)
                report.excluded.append(Exclusion(name, codes.CODES[status], found))
                report.degraded |= status >= codes.DEGRADED
        total = sum(report.weights.values())
        report.weights = {name: weight / total for name, weight in report.weights.items()}
        report.used = list(report.weights)
        return report

    def in_general(self) -> "Report":
        """The same report, in words that hold for any forecast whose members fared alike."""
        general = copy(self)
        general._with_values = False
        return general

    def error(
        self, forecast: int, locate: Locate = by_name, whole: str = "members"
    ) -> PoolcastError:
        """Why a forecast failed."""
        return PoolcastError(self._faults(forecast, locate, whole))

    def _faults(self, forecast: int, locate: Locate, whole: str) -> Iterator[Fault]:
        statuses = self.status[:, forecast].tolist()
        rejected = rejected_from(self.plan)
        culprits = [member for member, status in enumerate(statuses) if status >= rejected]
        for member in sorted(culprits, key=lambda member: statuses[member] < codes.FATAL):
            status, where = statuses[member], locate(member, self.names[member])
            yield Fault(
                codes.CODES[status], where, self._found(forecast, member, status), FIXES[status]
            )
        if not culprits:
            usable = sum(status < codes.EXCLUDED for status in statuses)
            found = f"{usable} usable where {self.plan.options.screening.min_members} are needed"
            left_out = [
                f"{name} ({codes.CODES[status]})"
                for name, status in zip(self.names, statuses, strict=True)
                if status > codes.NOT_EXPECTED
            ]
            found += f"; left out: {quote_all(left_out)}" if left_out else ""
            fix: Text = "Send more members"
            if usable:
                fix = Words("Send more members, or accept {}", Option("min_members", usable))
            yield Fault(Code.TOO_FEW_MEMBERS, whole, found, fix)

    def _found(self, forecast: int, member: int, status: int) -> str:
        forecasts = self.forecasts
        if (forecast, member) in forecasts.details and forecasts.status[forecast, member] == status:
            return forecasts.details[forecast, member]
        if status not in (codes.NOT_FINITE, codes.CROSSING) or not self._with_values:
            return _FOUND[status]
        values = forecasts.values[forecast, member, self.plan.input_order].tolist()
        levels = self.plan.grid.levels.tolist()
        if status == codes.NOT_FINITE:
            at = next(i for i, value in enumerate(values) if not abs(value) <= LARGEST_VALUE)
            return f"{label(levels[at])} is null, NaN, infinite or beyond ±1e100"
        at = next(i for i in range(len(values)) if values[i] > values[i + 1])
        before, after = (f"{values[i]:.9g} at {label(levels[i])}" for i in (at, at + 1))
        return f"quantiles fall from {before} to {after}"
