"""The one-factor Gaussian copula between steps, as tables that every total can share.

Step t's level is Φ(√ρ·F + √(1 − ρ)·Eₜ). Given the common factor F the steps are independent, so a
total is a convolution for each of a few values of F, the nodes, averaged over them.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import NDArray

from poolcast.distributions.curve import ANCHORS, Grid, Stencil
from poolcast.distributions.normal import cdf, normal_cdf
from poolcast.numerics.kernel import Floats, kernel

AS_ONE = 0.9999
"""From this correlation on the steps move as one, and their quantiles add up."""

_REACH = 4.8
_MOST_NODES = 1000
_NEGLIGIBLE = 1e-12
_POINTS_PER_SD = 2.0


class Copula(NamedTuple):
    edges: Stencil
    """Where a curve is cut into cells, each short enough to be taken as uniform."""
    masses: NDArray[np.float32]
    """``(cell, node)``: the chance of the cell, given the node."""
    nodes: Floats
    """The nodes' weights."""


@lru_cache(maxsize=16)
def copula(levels: tuple[float, ...], correlation: float, steps: int) -> Copula:
    grid, own = Grid.of(levels), math.sqrt(1 - correlation)
    regular = np.linspace(-_REACH, _REACH, _cells(correlation) + 1)
    edges = np.union1d(normal_cdf(regular), grid.levels)
    factor = _nodes(correlation, steps)
    masses = _masses(Grid.of(edges).z, factor * math.sqrt(correlation), own)
    return Copula(grid.stencil(edges), masses, _normal_weights(factor))


class Quadrature(NamedTuple):
    """A few points that stand for a curve in its moments."""

    points: Stencil
    """A multiple of four."""
    chances: Floats
    """``(node, point)``"""
    nodes: Floats


@lru_cache(maxsize=16)
def quadrature(levels: tuple[float, ...], correlation: float, steps: int) -> Quadrature:
    """Gauss's rule in z, on pieces that end at the curve's kinks."""
    grid, own = Grid.of(levels), math.sqrt(1 - correlation)
    z, widths = [], []
    for start, end in pairwise(np.r_[min(-_REACH, grid.z[0]), grid.z, max(_REACH, grid.z[-1])]):
        places, weights = leggauss(max(math.ceil(_POINTS_PER_SD * (end - start) / own), 2))
        z += list(start + (end - start) * (places + 1) / 2)
        widths += list((end - start) * weights)
    padding = (0, -len(z) % 4)
    points, factor = np.pad(z, padding), _nodes(correlation, steps)
    given_factor = (points - factor[:, None] * math.sqrt(correlation)) / own
    chances = _normal_weights(given_factor, np.pad(widths, padding))
    return Quadrature(grid.stencil(normal_cdf(points)), chances, _normal_weights(factor))


def _normal_weights(z: Floats, widths: Floats | float = 1.0) -> Floats:
    weights = widths * np.exp(-(z**2) / 2)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def size_of(correlation: float, steps: int) -> tuple[int, int]:
    """The cells, less those that the members' levels add, and the nodes."""
    return _cells(correlation), len(_nodes(correlation, steps))


def _cells(correlation: float) -> int:
    # Cells must be short beside a step's own spread, the more so as the steps move together.
    width = min(max(math.sqrt(1 - correlation) / (4 + 8 * correlation), 0.0025), 0.125)
    return math.ceil(2 * _REACH / width)


def _nodes(correlation: float, steps: int) -> Floats:
    """Evenly spaced: on a smooth integrand the trapezoid rule's error falls exponentially."""
    if correlation == 0:
        return np.zeros(1)
    # How far F can be from what a total implies: the scale on which the integrand varies.
    scale = math.sqrt((1 - correlation) / (1 - correlation + steps * correlation))
    spacing = max(1.3 * scale, 2 * _REACH / _MOST_NODES)
    side = math.ceil(4.2 / spacing - 0.5)
    return np.arange(-side, side + 1, dtype=np.float64) * spacing


@kernel
def _masses(edges: Floats, centres: Floats, spread: float) -> NDArray[np.float32]:
    masses = np.zeros((len(edges) - 1, len(centres)), np.float32)
    for node in range(len(centres)):
        below = 0.0
        for cell in range(len(masses)):
            last = cell == len(masses) - 1
            upto = 1.0 if last else cdf((edges[cell + 1] - centres[node]) / spread)
            masses[cell, node] = upto - below if upto - below > _NEGLIGIBLE else 0.0
            below = upto
    return masses


@lru_cache(maxsize=16)
def fine_grid(levels: tuple[float, ...]) -> Grid:
    """Levels close enough together to stand for a total's full distribution."""
    return _with(levels, np.r_[normal_cdf(np.linspace(-4, 4, 129)), np.arange(1, 100) / 100])


@lru_cache(maxsize=16)
def rough_grid(levels: tuple[float, ...]) -> Grid:
    """Fewer, and mostly where orders read demand."""
    upper = [0.85, 0.925, 0.95, 0.965, 0.975, 0.99, 0.995, 0.999]
    return _with(levels, np.r_[0.005, 0.02, 0.05, np.arange(1, 10) / 10, upper])


def _with(levels: tuple[float, ...], others: Floats) -> Grid:
    exact, others = np.union1d(levels, ANCHORS), others.round(6)
    return Grid.of(np.union1d(exact, others[np.abs(others[:, None] - exact).min(axis=1) > 1e-6]))
