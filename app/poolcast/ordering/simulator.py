"""The stock simulator: what comes of one order, and of a run of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from poolcast.numerics.kernel import Floats, Ints
from poolcast.ordering.rule import Terms

Rule = Callable[[Ints, Terms], Floats]
"""The ``(copy, item)`` quantities to order for some items, given each copy's stock in the terms."""


class Outcome(NamedTuple):
    """Units over a cycle, from the order's arrival to the next one's."""

    short: Floats
    """Sales lost or, with backorders, the most that is owed."""
    left: Floats
    """At its end."""


class Run(NamedTuple):
    outcome: Outcome
    by_step: Floats
    """``(item, step)``: the stock at each one's end. Below 0, units are owed."""
    later: Terms
    """As they stand at the next order."""


def run_cover(terms: Terms, quantity: Floats, demand: Floats) -> Run:
    """Meet ``(item, step)`` demand."""
    lead_time, cover = terms.shared_lead_time, demand.shape[1]
    review, cycle_start = cover - lead_time, min(lead_time, cover - 1)
    arrivals = terms.arrivals.copy()
    arrivals[:, cycle_start] += quantity
    stock, by_step, short = terms.stock, np.empty(demand.shape), np.zeros(len(quantity))
    for step in range(cover):
        stock = stock + arrivals[:, step] - demand[:, step]
        lost = terms.lost * np.minimum(demand[:, step], np.maximum(-stock, 0))
        stock = by_step[:, step] = stock + lost
        if step >= cycle_start:
            short = np.where(terms.lost, short + lost, np.maximum(short, -stock))
    still_coming = np.zeros(arrivals.shape)
    still_coming[:, :lead_time] = arrivals[:, review:]
    later = terms._replace(stock=by_step[:, review - 1], arrivals=still_coming)
    return Run(Outcome(short + 0.0, np.maximum(stock, 0)), by_step, later)


def simulate(terms: Terms, demand: Floats, previous: Ints, rule: Rule, copies: int = 1) -> Outcome:
    """Order for each item in turn, from the stock that its ``previous`` one left, or from the
    terms' where that is -1. Each of the ``copies`` has its own stock; the result is
    ``(copy, item)``."""
    count = len(previous)
    following = np.full(count, -1)
    following[previous[previous >= 0]] = np.flatnonzero(previous >= 0)
    short, left = np.empty((2, copies, count))
    as_met = _with_delays(terms, demand, following)
    items = np.flatnonzero(previous < 0)
    now = terms.part(np.tile(items, copies))
    while len(items):
        quantity = rule(items, now).ravel()
        lanes = np.tile(items, copies)
        outcome, _, later = run_cover(now, quantity, demand[lanes])
        if terms.lead_time_sd.any():
            outcome = run_cover(now, quantity, as_met[lanes]).outcome
        short[:, items], left[:, items] = np.reshape(outcome, (2, copies, -1))
        goes_on = following[items] >= 0
        items, now = following[items][goes_on], later.part(np.tile(goes_on, copies))
    return Outcome(short, left)


def _with_delays(terms: Terms, demand: Floats, following: Ints) -> Floats:
    """The demand that each cycle meets, if deliveries are early or late by seeded amounts."""
    if not (delays := terms.delays(terms.lost)):
        return demand
    own, otherwise = np.random.default_rng(0).standard_normal((2, len(demand)))
    before, after = delays.stretches(own, np.where(following >= 0, own[following], otherwise))
    waiting = np.arange(demand.shape[1]) < delays.lead_time
    return np.asarray(demand * np.where(waiting, before[:, None], after[:, None]))
