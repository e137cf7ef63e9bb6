"""The trade's usual words for order terms. Options and the columns of an items table share them."""

import re
from collections.abc import Collection
from typing import NamedTuple


class Meaning(NamedTuple):
    words: str
    """A pattern for whole words of a name."""
    term: str | None
    """None if poolcast has no such term."""
    advice: str


_SAFETY = "Remove it: poolcast works that out itself, from service_level or the costs"
# The first that matches decides.
_MEANINGS = (
    Meaning(
        "(safety|buffer|min(imum)?)_(stock|inventory)|(reorder|order)_(level|point)|rop",
        None,
        _SAFETY,
    ),
    Meaning("order_up_to|(target|base)_stock|eoq|reorder_(qty|quantity)", None, _SAFETY),
    Meaning(
        "max(imum)?_order",
        None,
        "Remove it: there is no limit on one order, only max_stock on the position with the order",
    ),
    Meaning(
        "(ordering|order|setup|fixed)_cost",
        None,
        "Remove it: the review_period, and not a cost, sets how often you order",
    ),
    Meaning(
        "(stock_?out|underage|lost_sales?|back_?order|backlog)_cost|penalty",
        "shortage_cost",
        "the cost of one unit short",
    ),
    Meaning(
        "(holding|carrying|overage|storage)_cost",
        "leftover_cost",
        "the cost of one spare unit over a cycle",
    ),
    Meaning("(purchase|buying)_(cost|price)|cost_per_unit", "unit_cost", "what one unit costs"),
    Meaning("max(imum)?_(stock|inventory|level)|capacity", "max_stock", "the most to hold"),
    Meaning(
        "(in_?)?transit|incoming|inbound|pipeline|ordered|due_in|receipts?"
        "|(open|on|pending|outstanding)_(pos?|orders?|purchase)|purchase_orders?",
        "on_order",
        "the units on their way",
    ),
    Meaning(
        "back_?order(s|ed)?|backlog|allocated|reserved|committed|owed",
        "backorders",
        "the units owed to customers",
    ),
    Meaning(
        "(lead_?time|lt)_(sd|std|stdev|stddev|sigma|deviation)",
        "lead_time_sd",
        "the lead time's standard deviation in steps",
    ),
    Meaning(
        "lead|leadtime|lt|delivery_(time|days|weeks)",
        "lead_time",
        "the steps until an order arrives",
    ),
    Meaning("review|order_(cycle|interval|frequency)", "review_period", "the steps between orders"),
    Meaning("moq|min(imum)?_(qty|quantity|order)", "min_order", "the smallest order"),
    Meaning("pack|case|carton|multiple|(lot|batch)_size", "pack_size", "the units in a pack"),
    Meaning("service|csl", "service_level", "the share of cycles without a shortage"),
    Meaning("stock|inventory|soh|qoh|onhand|available", "on_hand", "the units in stock"),
)


def words_of(name: str) -> str:
    """``InTransit`` and ``Stock (units)`` are ``in_transit`` and ``stock_units``."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name[:100]).strip("_").casefold()


def meaning_of(name: str) -> Meaning | None:
    words = words_of(name)
    return next((each for each in _MEANINGS if re.search(f"(^|_)({each.words})(_|$)", words)), None)


def slip_for(name: str, known: Collection[str]) -> str | None:
    """The one known name that this is a single keystroke from. Two can turn max into min."""

    def near(word: str) -> set[str]:
        return {word, *(word[:i] + word[i + 1 :] for i in range(len(word)))}

    own = words_of(name)
    same = [each for each in known if words_of(each) == own]
    slips = near(own) if len(own) > 3 else set()
    found = same or [each for each in known if not slips.isdisjoint(near(words_of(each)))]
    return found[0] if len(found) == 1 else None
