"""Totalling each member's steps in the way that suits it: by expansion, convolution or paths."""

from typing import NamedTuple

import numpy as np

from poolcast.contract.runtime import Runtime
from poolcast.distributions.copula import AS_ONE, fine_grid, rough_grid
from poolcast.distributions.counts import tail_spread
from poolcast.distributions.curve import Grid
from poolcast.distributions.expansion import FEWEST_STEPS, MOST_CORRELATION, expanded
from poolcast.distributions.paths import Course, Means, Paths, StepCurves
from poolcast.distributions.totals import member_totals
from poolcast.numerics.kernel import Flags, Floats
from poolcast.numerics.weights import shares_of

_PATHS, _PATHS_FOR_MEANS, _ROUGH_PATHS = 4096, 1024, 256
_SAME = 1e-12


class Members(NamedTuple):
    """Curves for each step of some items."""

    values: Floats
    """``(member, level, item × step)``, with the step fastest."""
    weights: Floats
    """``(member, item)``, 0 for one that takes no part."""
    counts: Flags
    """``(member, item)``: those that are read as counts."""
    grid: Grid

    def by_item(self) -> Floats:
        """``(member, level, item, step)``"""
        members, levels, lanes = self.values.shape
        items = self.weights.shape[1]
        return self.values.reshape(members, levels, items, lanes // items if items else 1)

    def lanes(self, chosen: Flags) -> StepCurves:
        member, item = np.nonzero(chosen)
        curves, counts = self.by_item()[member, :, item].T, self.counts[chosen]
        beyond = curves[:, -1] + tail_spread(curves, counts, self.grid)
        values = np.concatenate([curves, beyond[:, None]], axis=1)
        return StepCurves(np.ascontiguousarray(values), counts, self.grid)


class Totaller(NamedTuple):
    cover: int
    correlation: float
    runtime: Runtime
    rough: bool = False
    """Many times quicker, and good enough where only sums over many orders matter."""

    def totals(
        self, members: Members, course: Course | None = None, *, smooth: bool = False
    ) -> tuple[Floats, Grid]:
        """``(member, level, item)`` on a fine grid: of the totals, or of each item's ``course``.

        Curves that are ``smooth`` have no point mass worth keeping exact.
        """
        grid, levels = members.grid, tuple(members.grid.levels.tolist())
        fine = rough_grid(levels) if self.rough else fine_grid(levels)
        fine = fine._replace(lower=grid.lower * self.cover, upper=grid.upper * self.cover)
        if course:  # lost sales can leave less than the bound, and late deliveries more
            fine = fine._replace(lower=min(fine.lower, 0), upper=np.inf)
        used = members.weights > 0
        totals = np.zeros((len(used), len(fine.levels), used.shape[1]))
        if self._may_expand(course):
            used &= ~self._expand(members, used & ~members.counts, course, fine, totals)
        walked, convolved = used, np.zeros(used.shape, bool)
        if used.any() and not (self.rough or course or self.cover == 1):
            convolved = used & ~members.counts
            walked = used & (not smooth and members.counts | self._has_point_mass(members))
        if convolved.any():
            model = (grid, fine, self.correlation, self.runtime.checkpoint)
            found = member_totals(members.values, self.cover, convolved * 1.0, *model)
            np.copyto(totals, found, where=convolved[:, None])
        if walked.any():
            self.runtime.checkpoint()
            member, item = np.nonzero(walked)
            own = course.lanes(item) if course else Course.of_total(self.cover, len(item))
            paths = Paths(_ROUGH_PATHS if self.rough else _PATHS, self.correlation)
            found = paths.quantiles(members.lanes(walked), own, fine).T
            both = convolved[walked]
            found[both] = _with_point_masses(totals[member[both], :, item[both]], found[both])
            totals[member, :, item] = found
        return totals, fine

    def _may_expand(self, course: Course | None) -> bool:
        if self.rough or (course and course.delays):
            return False
        steps = len(course.cap) if course else self.cover
        return steps >= FEWEST_STEPS and self.correlation <= MOST_CORRELATION

    def _expand(
        self, members: Members, tried: Flags, course: Course | None, fine: Grid, totals: Floats
    ) -> Flags:
        """Fill in the ``totals`` that an expansion gives soundly, and tell which they are."""
        member, item = np.nonzero(tried)
        own = course.lanes(item) if course else None
        found, sound = expanded(
            members.lanes(tried), own, self.correlation, fine, self.runtime.checkpoint
        )
        totals[member, :, item] = found.clip(fine.lower, fine.upper).T
        done = np.zeros(tried.shape, bool)
        done[member, item] = sound
        return done

    def means(self, members: Members, course: Course) -> Means:
        """For each item, over the members by their weights."""
        used, shares = members.weights > 0, shares_of(members.weights)
        item = np.nonzero(used)[1]
        paths = Paths(_ROUGH_PATHS if self.rough else _PATHS_FOR_MEANS, self.correlation)
        each = paths.means(members.lanes(used), course.lanes(item))
        summed = [np.bincount(item, row * shares[used], shares.shape[1]) for row in each]
        return Means(*np.array(summed, np.float64))

    def _has_point_mass(self, members: Members) -> Flags | bool:
        """Above the least value, where a lattice would smear it."""
        if self.correlation >= AS_ONE:
            return False
        steps = members.by_item()
        tied = (steps[:, 1:] == steps[:, :-1]) & (steps[:, 1:] > steps[:, :1])
        return np.asarray(tied.any(axis=(1, 3)))


def _with_point_masses(convolved: Floats, walked: Floats) -> Floats:
    """``(lane, level)``. A convolution is the more exact, but for where the paths find a tie."""
    ties = np.diff(walked, axis=1) <= _SAME * np.abs(walked[:, 1:])
    tied = np.pad(ties, ((0, 0), (1, 0))) | np.pad(ties, ((0, 0), (0, 1)))
    next_tie = np.minimum.accumulate(np.where(tied, walked, np.inf)[:, ::-1], axis=1)[:, ::-1]
    return np.maximum.accumulate(np.where(tied, walked, np.minimum(convolved, next_tie)), axis=1)
