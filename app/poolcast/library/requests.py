"""Single items, given as the service takes them."""

from pathlib import Path
from typing import Any, Literal

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.encoding import Members, encode, listed
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.orders import Order
from poolcast.contract.runtime import Runtime
from poolcast.io.json.single import read_single
from poolcast.pipelines import combine as combining
from poolcast.pipelines import order as ordering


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
    body = encode({"members": listed(members), **options})
    return ordering.order_one(read_single(ordering.ONE, body, Runtime()), Runtime(), Tally())


def plot(
    members: Members, path: str | Path | None = None, *, order: bool = False, **options: Any
) -> bytes:
    """Draw the combination of these members or, with ``order=True``, their order.

    The members and options are those of ``order``. Returns SVG, or PNG if ``path`` ends in .png,
    and writes it to ``path`` if there is one.
    """
    from poolcast.pipelines.pictures import picture

    suffix = Path(path).suffix.lower() if path else ".svg"
    if suffix not in (".svg", ".png"):
        raise PoolcastError.of(
            Code.UNWRITABLE_OUTPUT, quote(path), f"cannot write {suffix}", "Use .svg or .png"
        )
    form: Literal["svg", "png"] = "png" if suffix == ".png" else "svg"
    body = encode({"members": listed(members), **options})
    single = read_single(ordering.ONE if order else combining.ONE, body, Runtime())
    image = picture(single, form, Runtime(), Tally())
    if path:
        Path(path).write_bytes(image)
    return image
