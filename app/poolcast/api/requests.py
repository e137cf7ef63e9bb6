"""Single items, given as the service takes them."""

from typing import Any

from poolcast.combining.tally import Tally
from poolcast.contract.encoding import Members, encode, listed
from poolcast.contract.orders import Order
from poolcast.contract.runtime import Runtime
from poolcast.documents.order import order_one


def order(members: Members, **options: Any) -> Order:
    """Order for one item, as ``POST /v1/order`` does.

    ``members`` is ``{name: quantiles}``, with shape ``(level,)`` or ``(step, level)``; an array of
    shape ``(member, level)`` or ``(member, step, level)``; or a list as in the JSON.

    Examples
    --------
    >>> days = {"A": [[80, 100, 120]] * 4, "B": [[80, 100, 120]] * 4}
    >>> order(days, levels=[0.1, 0.5, 0.9], lead_time=3, on_hand=100, pack_size=12).order_quantity
    360
    """
    return order_one(encode({"members": listed(members), **options}), Runtime(), Tally())
