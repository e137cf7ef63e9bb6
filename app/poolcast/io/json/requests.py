"""Requests to combine and to order, and a single forecast that is read but not yet answered."""

from typing import Any, NamedTuple

from msgspec import Raw, Struct
from msgspec.json import Decoder

from poolcast.combining.plan import Plan
from poolcast.contract.messages import Forecast
from poolcast.contract.orders import Item
from poolcast.contract.resolving import COMBINE_STEPS, ORDER, Accepted
from poolcast.contract.runtime import Runtime
from poolcast.io.files.unpacking import check_unpacked
from poolcast.io.json.load import Load, load_of
from poolcast.io.json.members import Shape, shape_of
from poolcast.io.json.parsing import Flags, RequestReader


class RawBatch(Struct, forbid_unknown_fields=True):
    """Parsed whole, a batch takes ten times its size in memory and holds the GIL meanwhile."""

    forecasts: list[Raw]


class Single(NamedTuple):
    forecast: Forecast
    plan: Plan
    shape: Shape
    load: Load

    @classmethod
    def of(cls, forecast: Forecast, plan: Plan, runtime: Runtime) -> "Single":
        shape = shape_of(forecast, runtime)
        return cls(forecast, plan, shape, load_of(forecast, shape, plan, runtime))


class Requests:
    """The readers of one operation's requests."""

    def __init__(self, accepted: Accepted, item: type[Forecast]) -> None:
        self.accepted = accepted
        self.batch = RequestReader(RawBatch, accepted, Plan)
        self.item: Decoder[Any] = Decoder(item)
        self._single = RequestReader(Forecast, accepted, Plan)

    def single(
        self, body: bytes | bytearray, runtime: Runtime, flags: Flags | None = None
    ) -> Single:
        check_unpacked(body, runtime, "the decoded body")
        single = Single.of(*self._single.read(body, runtime, flags), runtime)
        runtime.check_growth(single.load.answer_bytes, len(body), "the answer")
        single.load.check_array(len(body), runtime)
        return single


COMBINING, ORDERING = Requests(COMBINE_STEPS, Forecast), Requests(ORDER, Item)
