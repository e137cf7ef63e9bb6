"""Counts of what happened to a batch, for its summary and for metrics."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from poolcast.combining.disagreement import KINDS
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Summary
from poolcast.contract.wording import Spelling, Text, as_field, spell
from poolcast.data import status
from poolcast.data.status import CLIPPED, DEGRADED, EXCLUDED, REPAIRED
from poolcast.numerics.kernel import Codes, Flags, Ints, kernel

# The layout of the counts: by kind, then forecasts with each of these, then members by status.
_DEGRADED, _REPAIRED, _CLIPPED, _BY_STATUS = range(len(KINDS), len(KINDS) + 4)
_MOST_NOTES = 50


class Tally:
    def __init__(self) -> None:
        self._counts = np.zeros(_BY_STATUS + status.DUPLICATE + 1, np.int64)
        self.errors: Counter[str] = Counter()
        self._examples: dict[str, PoolcastError] = {}
        self._notes: dict[str, Text] = {}
        self.reviews: int | None = None
        self.files: dict[str, list[str]] = {}
        """By field, the names of those that were uploaded."""
        self.preface: Callable[[], Text] | None = None
        """How the input was read. It leads the notes if anything about the input was assumed."""
        self._input_assumed = False

    def add(self, statuses: Codes, kinds: Codes, failed: Flags) -> None:
        """Count the forecasts that did not fail. Those that did are counted by ``refuse``."""
        _count(statuses, kinds, failed, self._counts)

    def note(self, text: Text, *, of_input: bool = False) -> None:
        """Record something that was skipped or assumed."""
        self._input_assumed |= of_input
        if len(self._notes) < _MOST_NOTES:
            self._notes[spell(text)] = text

    def notes(self, spelling: Spelling = as_field) -> list[str]:
        lead = [self.preface()] if self.preface and self._input_assumed else []
        return [spell(text, spelling) for text in (*lead, *self._notes.values())]

    def refuse(self, error: PoolcastError, times: int = 1) -> None:
        self.errors[error.code] += times
        self._examples.setdefault(error.code, error)

    def commonest_error(self) -> PoolcastError:
        """The first of its kind. There must have been one."""
        ((code, _),) = self.errors.most_common(1)
        return self._examples[code]

    def merge(self, later: "Tally") -> None:
        """Count a later part of the same batch."""
        self._counts += later._counts
        self.errors.update(later.errors)
        self._examples = later._examples | self._examples
        for text in later._notes.values():
            self.note(text, of_input=later._input_assumed)
        if later.reviews is not None:
            self.reviews = (self.reviews or 0) + later.reviews

    @property
    def kinds(self) -> dict[str, int]:
        return {kind: n for kind, n in zip(KINDS, self._counts.tolist(), strict=False) if n}

    @property
    def exclusions(self) -> dict[str, int]:
        counts, by_code = self._counts[_BY_STATUS:].tolist(), dict[str, int]()
        for each, code in status.CODES.items():
            if counts[each]:
                by_code[code] = by_code.get(code, 0) + counts[each]
        return by_code

    def summary(self, spelling: Spelling = as_field) -> Summary:
        kinds, failed = self.kinds, self.errors.total()
        combined = sum(kinds.values())
        degraded, repaired, clipped = self._counts[_DEGRADED:_BY_STATUS].tolist()
        commonest = self.commonest_error().faults[0].sentence() if failed else None
        return Summary(
            forecasts=combined + failed,
            combined=combined,
            degraded=degraded,
            repaired=repaired,
            clipped=clipped,
            flagged=combined - kinds.get("consensus", 0),
            failed=failed,
            kinds=kinds,
            exclusions=self.exclusions,
            errors=dict(self.errors),
            commonest_error=spell(commonest, spelling) if commonest else None,
            notes=self.notes(spelling),
            needs_review=self.reviews,
        )


@kernel
def _count(statuses: Codes, kinds: Codes, failed: Flags, counts: Ints) -> None:
    for forecast in range(len(kinds)):
        if failed[forecast]:
            continue
        changes, degraded = 0, False
        for member in range(len(statuses)):
            each = statuses[member, forecast]
            if each < EXCLUDED:
                changes |= each
            else:
                counts[_BY_STATUS + each] += 1
                degraded |= each >= DEGRADED
        counts[kinds[forecast]] += 1
        counts[_DEGRADED] += degraded
        counts[_REPAIRED] += (changes & REPAIRED) > 0
        counts[_CLIPPED] += (changes & CLIPPED) > 0
