"""Telling a person that a file is in the wrong field, where its reader saw only a bad layout."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from poolcast.combining.tally import Tally
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.orders import POLICY_FIELDS
from poolcast.contract.wording import Words
from poolcast.data.index import fold
from poolcast.io.files.formats import read_table
from poolcast.io.files.table import Expected, Reader, Source
from poolcast.io.tables import headers
from poolcast.io.tables.layouts import FORECASTS

_HOLDS = {
    "forecasts": "forecasts, with quantiles such as p10 … p90",
    "actuals": "actuals, with a date and what was sold",
    "items": "items, with terms such as on_hand",
    "open_orders": "open orders, with a quantity and a step or due",
    "recipe": "recipe that fit wrote",
    "orders": "table of orders that poolcast wrote",
}
_OF_A_WHOLE_FILE = (
    Code.UNREADABLE_TABLE,
    Code.UNKNOWN_LAYOUT,
    Code.MISSING_COLUMN,
    Code.UNKNOWN_FIELD,
    Code.INVALID_RECIPE,
)
_ANY_TABLE = Expected(lambda header: sum(map(bool, header)) > 1, "columns")


@contextmanager
def read_as(field: str, source: Source, reader: Reader) -> Iterator[None]:
    """Around the reading of a file."""
    try:
        yield
    except PoolcastError as error:
        if error.code not in _OF_A_WHOLE_FILE:
            raise
        fault, kind = error.faults[0], _seems_to_be(source, replace(reader, tally=Tally()))
        where = field if source.name == field else f"{field} {quote(source.name)}"
        belongs = f"Give here the {_HOLDS[field]}"
        if kind and kind != field:
            fault = fault._replace(
                where=where, found=f"it seems to be the {_HOLDS[kind]}", fix=belongs
            )
        elif error.code == Code.UNREADABLE_TABLE:
            place = fault.where if source.name == field else Words("{} {}", field, fault.where)
            fault = fault._replace(where=place, fix=Words("{}. {}", fault.fix, belongs))
        else:
            raise
        raise PoolcastError([fault]) from None


def _seems_to_be(source: Source, reader: Reader) -> str | None:
    try:
        return _by_header(read_table(source, _ANY_TABLE, reader).frame.columns)
    except PoolcastError as error:
        return "recipe" if error.code == Code.UNREADABLE_TABLE and _is_recipe(source) else None


def _is_recipe(source: Source) -> bool:
    content = source.content
    if isinstance(content, Path) and content.suffix == ".json":
        content = content.read_bytes()
    return isinstance(content, bytes | bytearray) and b'"format_version"' in content[:100]


def _by_header(header: Sequence[str]) -> str | None:
    names = set(map(fold, header))
    if {"order_quantity", "needs_review"} <= names:
        return "orders"
    if FORECASTS.is_header(header):
        return "forecasts"
    if names & set(POLICY_FIELDS):
        return "items"
    if names & set(headers.QUANTITY) and names & {"step", *headers.DUE}:
        return "open_orders"
    is_actual = names & {*headers.OBSERVED, "sales", "demand", "sold", "units_sold"}
    is_point_forecast = names & {*headers.POINT, *headers.ORIGIN, *headers.MEMBER}
    return "actuals" if is_actual and names & set(headers.DATE) and not is_point_forecast else None
