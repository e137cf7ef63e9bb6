"""The standard normal distribution, fast enough for inner loops."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from poolcast.numerics.kernel import Floats, inline, lesser, pick, polynomial

_REACH = 9.0  # beyond it the tail holds 1e-19
_PEAK = 1 / math.sqrt(2 * math.pi)

# Highest power first. The tail over exp(-z²/2) is Hart's rational function 5666 (Computer
# Approximations, 1968).
_EXPONENTIAL = tuple(1 / math.factorial(power) for power in range(9, -1, -1))
_ABOVE = (
    0.0352624965998911, 0.700383064443688, 6.37396220353165, 33.912866078383, 112.079291497871,
    221.213596169931, 220.206867912376,
)  # fmt: skip
_BELOW = (
    0.0883883476483184, 1.75566716318264, 16.064177579207, 86.7807322029461, 296.564248779674,
    637.333633378831, 793.826512519948, 440.413735824752,
)  # fmt: skip


def probit(levels: ArrayLike) -> Floats:
    """The z at which the normal distribution reaches each level."""
    return np.asarray(np.frompyfunc(NormalDist().inv_cdf, 1, 1)(levels), dtype=np.float64)


def normal_cdf(z: Floats) -> Floats:
    return np.array(list(map(NormalDist().cdf, z.tolist())))


@inline
def tail_and_density(z: float) -> tuple[float, float]:
    """The mass beyond ``z >= 0`` and the density there, to an absolute 1e-14.

    Unlike erfc and exp it has no branch and no call, so loops across lanes vectorise.
    """
    held = lesser(z, _REACH)
    bell = polynomial(_EXPONENTIAL, held * held * (-0.5 / 64))
    for _ in range(6):
        bell *= bell
    bell = pick(z < _REACH, bell, 0.0)
    return bell * polynomial(_ABOVE, held) / polynomial(_BELOW, held), bell * _PEAK


@inline
def cdf(z: float) -> float:
    beyond = tail_and_density(abs(z))[0]
    return beyond if z < 0 else 1 - beyond


@inline
def cdf_integral(z: float) -> float:
    """The area under the distribution function up to z."""
    beyond, density = tail_and_density(abs(z))
    return max(z, 0.0) + (density - abs(z) * beyond if density else 0.0)
