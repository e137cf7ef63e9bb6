"""The standard normal distribution, fast enough for inner loops."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from poolcast.numerics.kernel import Floats, inline

_STEPS_PER_UNIT = 128
_REACH = 9  # beyond it the tail holds 1e-19

_POINTS = np.arange(_REACH * _STEPS_PER_UNIT + 1) / _STEPS_PER_UNIT
_TAIL = np.array([math.erfc(z / math.sqrt(2)) / 2 for z in _POINTS])
_DENSITY = np.exp(-(_POINTS**2) / 2) / math.sqrt(2 * math.pi)


def probit(levels: ArrayLike) -> Floats:
    """The z at which the normal distribution reaches each level."""
    return np.asarray(np.frompyfunc(NormalDist().inv_cdf, 1, 1)(levels), dtype=np.float64)


def normal_cdf(z: Floats) -> Floats:
    return np.array(list(map(NormalDist().cdf, z.tolist())))


@inline
def tail_and_density(z: float) -> tuple[float, float]:
    """The mass beyond ``z >= 0`` and the density there, to an absolute 1e-15 and 1e-12.

    A Taylor series about the nearest tabulated point is several times faster than erfc and exp.
    """
    if not z < _REACH:
        return 0.0, 0.0
    nearest = np.uint64(z * _STEPS_PER_UNIT + 0.5)
    at = nearest / _STEPS_PER_UNIT
    d = z - at
    square = at * at
    # The density's derivatives are Hermite polynomials times itself.
    second, third = (square - 1) * 0.5, at * (3 - square) * (1 / 6)
    fourth = (square * (square - 6) + 3) * (1 / 24)
    height = _DENSITY[nearest]
    area = d * (
        1 + d * (at * -0.5 + d * (second * (1 / 3) + d * (third * 0.25 + d * fourth * 0.2)))
    )
    density = height * (1 + d * (-at + d * (second + d * (third + d * fourth))))
    return _TAIL[nearest] - height * area, density


@inline
def cdf(z: float) -> float:
    beyond = tail_and_density(abs(z))[0]
    return beyond if z < 0 else 1 - beyond


@inline
def cdf_integral(z: float) -> float:
    """The area under the distribution function up to z."""
    beyond, density = tail_and_density(abs(z))
    return max(z, 0.0) + (density - abs(z) * beyond if density else 0.0)
