"""The definitions in docs/methods.md, written slowly and plainly, to check the kernels against."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri


def curve_quantile(quantiles, levels, level, lower=-np.inf, upper=np.inf):
    q, z, at = np.clip(quantiles, lower, upper), ndtri(levels), ndtri(level)
    below = q[0] + (at - z[0]) * (q[1] - q[0]) / (z[1] - z[0])
    above = q[-1] + (at - z[-1]) * (q[-1] - q[-2]) / (z[-1] - z[-2])
    inside = np.interp(level, levels, q)
    return np.clip(np.where(at < z[0], below, np.where(at > z[-1], above, inside)), lower, upper)


def curve_cdf(quantiles, levels, x, lower=-np.inf, upper=np.inf):
    if not lower <= x < upper:
        return float(x >= upper)
    q, z = np.clip(quantiles, lower, upper), ndtri(levels)
    if x < q[0]:
        return ndtr(z[0] + (x - q[0]) * (z[1] - z[0]) / (q[1] - q[0])) if q[1] > q[0] else 0.0
    if x >= q[-1]:
        return (
            ndtr(z[-1] + (x - q[-1]) * (z[-1] - z[-2]) / (q[-1] - q[-2])) if q[-1] > q[-2] else 1.0
        )
    i = np.searchsorted(q, x, side="right") - 1
    return levels[i] + (levels[i + 1] - levels[i]) * (x - q[i]) / (q[i + 1] - q[i])


def mixture(members, weights, levels, level, lower=-np.inf, upper=np.inf):
    reach = 200 * (np.ptp(members) + 1)

    def crossing(target):
        def excess(x):
            cdfs = [curve_cdf(member, levels, x, lower, upper) for member in members]
            return np.average(cdfs, weights=weights) - target

        return brentq(excess, members.min() - reach, members.max() + reach, xtol=1e-12, maxiter=500)

    return (crossing(level - 1e-9) + crossing(level + 1e-9)) / 2


def weighted_pool(members, weights, level):
    order = np.argsort(members, axis=None)
    mass = np.repeat(weights / np.sum(weights) / members.shape[1], members.shape[1])[order]
    size = 1 / np.sum(mass**2)
    window = np.clip(np.r_[0, np.cumsum(mass)] * size - (size - 1) * level, 0, 1)
    return members.ravel()[order] @ np.diff(window)


def guarded_pool(members):
    """At the members' own levels, from ``(..., member, level)``."""
    members = np.asarray(members, float)
    levels = np.arange(1, members.shape[-1] + 1) / (members.shape[-1] + 1)
    sample = members.reshape(*members.shape[:-2], -1)
    pooled = np.moveaxis(np.quantile(sample, levels, axis=-1), 0, -1)
    median = np.median(members, axis=-2)
    guarded = np.where(levels > 0.5, np.maximum(pooled, median), np.minimum(pooled, median))
    return np.where(levels == 0.5, pooled, guarded)


def draws(days, levels, correlation, upper=np.inf, count=1_000_000):
    """``(step, draw)`` of demand, under the one-factor copula."""
    common, *own = np.random.default_rng(0).standard_normal((len(days) + 1, count))
    chances = ndtr(np.sqrt(correlation) * common + np.sqrt(1 - correlation) * np.array(own))
    return np.array(
        [curve_quantile(day, levels, u, 0, upper) for day, u in zip(days, chances, strict=True)]
    )
