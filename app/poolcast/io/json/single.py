"""A request for one forecast, read and weighed but not yet answered."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from poolcast.combining.plan import Plan
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Forecast
from poolcast.contract.runtime import Runtime
from poolcast.io.files.unpacking import check_unpacked
from poolcast.io.json.load import Load, load_of
from poolcast.io.json.members import Shape, shape_of
from poolcast.io.json.parsing import Flags, RequestReader

Answer = TypeVar("Answer")
SingleReader = RequestReader[Forecast, Plan]


class Single(NamedTuple):
    forecast: Forecast
    plan: Plan
    shape: Shape
    load: Load

    def answer(
        self, answer_all: Callable[[list[Forecast], Shape], Sequence[Answer | PoolcastError]]
    ) -> Answer:
        (result,) = answer_all([self.forecast], self.shape)
        if isinstance(result, PoolcastError):
            raise result
        return result


def read_single(
    reader: SingleReader, body: bytes | bytearray, runtime: Runtime, flags: Flags | None = None
) -> Single:
    check_unpacked(body, runtime, "the decoded body")
    forecast, plan = reader.read(body, runtime, flags)
    shape = shape_of(forecast, runtime)
    load = load_of(forecast, shape, plan, runtime)
    runtime.check_growth(load.answer_bytes, len(body), "the answer")
    load.check_array(len(body), runtime)
    return Single(forecast, plan, shape, load)
