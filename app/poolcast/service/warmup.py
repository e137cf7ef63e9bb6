"""Compiling the kernels, or loading them from the cache, before a request has to wait for that."""

import io
from typing import Any, get_args

import msgspec

from poolcast.combining.tally import Tally
from poolcast.contract.limits import Limits
from poolcast.contract.options import Method
from poolcast.contract.resolving import COMBINE_TABLE, EVALUATE, FIT, ORDER_TABLE, resolve
from poolcast.contract.runtime import Runtime, usable_cores
from poolcast.io.files.table import Source
from poolcast.io.files.unpacking import HARMLESS_ENTRIES, check_entries
from poolcast.io.files.writing import write_table
from poolcast.io.json.requests import COMBINING, ORDERING
from poolcast.pipelines import json
from poolcast.pipelines.history import PastTables, evaluate_tables, fit_tables
from poolcast.pipelines.orders import TermTables, order_tables
from poolcast.pipelines.tables import combine_tables
from poolcast.service import examples

_encode = msgspec.json.encode


def warm_up() -> None:
    usable_cores()
    runtime, tally = Runtime(limits=Limits()), Tally()
    _warm_json(runtime, tally)
    _warm_tables(runtime, tally)
    _warm_histories(runtime, tally)
    check_entries(b"0," * (HARMLESS_ENTRIES + 1), Runtime(limits=Limits(max_forecasts=1)))


def _warm_json(runtime: Runtime, tally: Tally) -> None:
    requests: list[dict[str, Any]] = [
        examples.TWO_CAMPS | {"method": method, "weights": weights, "output_levels": levels}
        for method in get_args(Method)
        for weights in (None, {"A": 4, "B": 3, "C": 2, "D": 1})
        for levels in (None, [0.95])
    ]
    requests += [each.value for each in examples.COMBINE.values() if each.status == 200]
    for request in requests:
        json.combine_one(COMBINING.single(_encode(request), runtime), runtime, tally)
    for example in examples.ORDER.values():
        json.order_one(ORDERING.single(_encode(example.value), runtime), runtime, tally)
    week = [{"name": name, "steps": [list(range(40, 49))] * 7} for name in "AB"]
    weekly = {"members": week, "review_period": 7, "expected_members": ["A", "B", "C"]}
    json.order_one(ORDERING.single(_encode(weekly), runtime), runtime, tally)
    for example in examples.COMBINE_BATCH.values():
        json.combine_batch(_encode(example.value), runtime, tally)
    for example in examples.ORDER_BATCH.values():
        json.order_batch(_encode(example.value), runtime, tally)


def _warm_tables(runtime: Runtime, tally: Tally) -> None:
    for example in examples.TABLE.values():
        table = [Source("forecasts", example.value.encode())]
        order_tables(table, TermTables(), resolve(ORDER_TABLE, {}), runtime, tally)
        combined = combine_tables(table, resolve(COMBINE_TABLE, {}), runtime, tally)
        write_table(combined.table, "csv", io.BytesIO(), tally)


def _warm_histories(runtime: Runtime, tally: Tally) -> None:
    days = range(1, 61)
    rows = [f"{day},1,{name},18,24,{top}" for day in days for name, top in (("A", 31), ("B", 27))]
    forecasts = Source("forecasts", "\n".join(["date,step,member,p10,p50,p90", *rows]).encode())
    sales = [f"{day},{20 + day % 13}" for day in days]
    past = PastTables([forecasts], Source("actuals", "\n".join(["date,actual", *sales]).encode()))
    for calibration in (None, "multiplicative"):
        fit_tables(past, resolve(FIT, {"calibration": calibration}), runtime, tally)
    evaluate_tables(past, resolve(EVALUATE, {}), runtime, tally)
