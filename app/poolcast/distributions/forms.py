"""Members that come as samples or as normal distributions, put on a grid of levels."""

from collections.abc import Sequence

import numpy as np

from poolcast.contract.options import LARGEST_VALUE
from poolcast.distributions.curve import Grid
from poolcast.distributions.mixture import mixture_quantiles
from poolcast.numerics.kernel import Floats

# A curve's tails are normal, so one with two levels this close is a normal distribution.
_ALL_TAIL = Grid.of([0.5 - 1e-4, 0.5 + 1e-4])


class UnusableError(Exception):
    """The member is invalid. The message says what was found."""


def from_samples(samples: Sequence[float | None], grid: Grid) -> Floats:
    draws = np.sort(_finite(samples, "a sample"))
    if len(draws) < 2:
        raise UnusableError("fewer than two samples")
    # numpy.quantile's default rule, without its fixed cost of some 50 µs.
    return np.asarray(np.interp(grid.levels * (len(draws) - 1), np.arange(len(draws)), draws))


def from_normals(mean: object, sd: object, weights: object, grid: Grid) -> Floats:
    means, sds = _finite(mean, "a mean"), _finite(sd, "an sd")
    shares = np.ones(len(means)) if weights is None else _finite(weights, "a weight")
    if not len(means) == len(sds) == len(shares) > 0:
        raise UnusableError("mean, sd and weights differ in length, or are empty")
    if sds.min() < 0 or shares.min() < 0 or not shares.any():
        raise UnusableError("an sd or a weight is negative, or no weight is positive")
    if len(means) == 1:
        return np.asarray(means + sds * grid.z)
    curves = (means[:, None] + sds[:, None] * _ALL_TAIL.z)[:, :, None].copy()
    wanted = grid.levels[:, None].copy()
    return mixture_quantiles(curves, shares[:, None].copy(), _ALL_TAIL, wanted)[:, 0]


def _finite(numbers: object, what: str) -> Floats:
    array = np.array(numbers, np.float64, ndmin=1)
    if not (np.abs(array) <= LARGEST_VALUE).all():
        raise UnusableError(f"{what} is null, NaN, infinite or beyond ±1e100")
    return array
