"""Single items, given as the service takes them."""

from pathlib import Path
from typing import Any, Literal

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.encoding import Members, listed
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.messages import Forecast
from poolcast.contract.orders import Order
from poolcast.contract.resolving import COMBINE_STEPS, ORDER, Accepted
from poolcast.contract.runtime import Runtime
from poolcast.contract.saving import saving
from poolcast.io.json.parsing import from_objects
from poolcast.io.json.requests import Single
from poolcast.library.options import plan_for
from poolcast.pipelines.json import draw_one, order_one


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
    return order_one(_single(ORDER, members, options), Runtime(), Tally())


def plot(
    members: Members, path: str | Path | None = None, *, order: bool = False, **options: Any
) -> bytes:
    """Draw the combination of these members or, with ``order=True``, their order.

    The members and options are those of ``order``. Returns SVG, or PNG if ``path`` ends in .png,
    and writes it to ``path`` if there is one.
    """
    suffix = Path(path).suffix.lower() if path else ".svg"
    if suffix not in (".svg", ".png"):
        raise PoolcastError.of(
            Code.UNWRITABLE_OUTPUT, quote(path), f"cannot write {suffix}", "Use .svg or .png"
        )
    form: Literal["svg", "png"] = "png" if suffix == ".png" else "svg"
    single = _single(ORDER if order else COMBINE_STEPS, members, options)
    _, image = draw_one(single, form, Runtime(), Tally())
    if path:
        with saving(path) as sink:
            sink.write(image)
    return image


def _single(accepted: Accepted, members: Members, options: dict[str, Any]) -> Single:
    own: dict[str, Any] = {
        name: options.pop(name) for name in ("id", "group", "series") if name in options
    }
    forecast = from_objects({"members": listed(members), **own}, Forecast)
    plan = plan_for(accepted, options, [member.name for member in forecast.members])
    return Single.of(forecast, plan, Runtime())
