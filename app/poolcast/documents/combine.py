"""Answering JSON requests to combine."""

from poolcast.combining.engine import combine_forecasts
from poolcast.combining.plan import Plan
from poolcast.combining.tally import Tally
from poolcast.contract.errors import PoolcastError
from poolcast.contract.messages import Combination, Forecast
from poolcast.contract.options import Combining
from poolcast.contract.runtime import Runtime
from poolcast.documents.answers import combinations
from poolcast.documents.members import names_of, pack
from poolcast.documents.parsing import RequestReader

ONE = RequestReader(Forecast, Combining, Plan)


def combine_one(body: bytes | bytearray, runtime: Runtime, tally: Tally) -> Combination:
    forecast, plan = ONE.read(body)
    packed = pack([forecast], names_of(forecast), plan, runtime)
    combined = combine_forecasts(packed, plan, runtime, camps=True)
    (answer,) = combinations(combined, [forecast.id])
    if isinstance(answer, PoolcastError):
        raise answer
    tally.add(combined.report, combined.verdict.kind)
    return answer
