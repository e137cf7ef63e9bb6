"""Times from cells, as people and programs write them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote
from poolcast.contract.frequency import MINUTE
from poolcast.contract.tables import Timeline
from poolcast.data.clock import Times
from poolcast.io.files.table import Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import as_text
from poolcast.numerics.kernel import Flags

_ISO = "%Y-%m-%d"
_OTHER_FORMATS = ("%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%b-%d-%Y", "%d-%B-%Y", "%B-%d-%Y")
_PARTS = (
    r"^(?<day>.*?)(?:[ T](?<clock>\d\d?:\d\d)(?<seconds>:\d\d(?:\.\d+)?)?"
    r" ?(?<zone>Z|UTC|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
_EARLIEST, _LATEST = -62_135_596_800 * 10**6, 253_402_300_800 * 10**6  # years 1 to 9999
_LARGEST_NUMBER = 2**61


class TimeColumns(NamedTuple):
    origin: str | None
    step: str | None
    date: str | None


def time_columns(keys: Table, given: Timeline, *, required: bool = True) -> TimeColumns:
    """Those that the caller named are ``required``, unless another table may have them."""

    def column(named: str | None, usual: Sequence[str]) -> str | None:
        if named:
            return keys.require(named) if required else keys.find([named])
        return keys.find(usual)

    return TimeColumns(
        column(given.origin_column, headers.ORIGIN),
        column(given.step_column, headers.STEP),
        column(given.date_column, headers.DATE),
    )


def read_times(table: Table, name: str) -> tuple[Times, Flags]:
    """A column of dates, times or period numbers: those that are given, and which rows have one."""
    column = table.frame[name]
    given = column.is_not_null()
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        parsed = _typed(column.filter(given))
    else:
        distinct = column.drop_nulls().unique(maintain_order=True)
        places = pl.int_range(len(distinct), eager=True)
        parsed = _parsed(table, name, as_text(distinct))
        place = column.filter(given).replace_strict(distinct, places, return_dtype=pl.Int64)
        parsed = parsed[place] if len(place) else parsed
    dated = parsed["wall"].dtype != pl.Int64
    wall, offset = parsed["wall"].to_physical().to_numpy(), parsed["offset"]
    low, high = (_EARLIEST, _LATEST) if dated else (-_LARGEST_NUMBER, _LARGEST_NUMBER)
    if len(odd := np.flatnonzero((wall < low) | (wall >= high))):
        row = given.arg_true()[int(odd[0])]
        raise table.refuse(Code.NOT_A_DATE, "it is out of range", "Correct it", row, name)
    where = f"{quote(table.name)}, column {quote(name)}"
    zoned, offsets = offset.is_not_null().to_numpy(), offset.fill_null(0).to_numpy()
    return Times(where, dated, wall, zoned, offsets), given.to_numpy()


def read_all_times(table: Table, name: str) -> Times:
    times, given = read_times(table, name)
    if not given.all():
        fix = "Date the row, or remove it"
        raise table.refuse(Code.NOT_A_DATE, "it is blank", fix, int(given.argmin()), name)
    return times


def _typed(column: pl.Series) -> pl.DataFrame:
    zone = getattr(column.dtype, "time_zone", None)
    times = column.cast(pl.Datetime("us", zone))
    wall = times.dt.replace_time_zone(None) if zone else times
    offset = wall.to_physical() - times.to_physical()
    return pl.DataFrame({"wall": wall, "offset": offset if zone else offset.clear(len(offset))})


def _parsed(table: Table, name: str, written: pl.Series) -> pl.DataFrame:
    """The wall time and the offset of each distinct text."""
    if len(written) and written.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all():
        spelled = written.str.replace(r"^(....)(..)", "$1-$2-")
    else:
        spelled = written
    if spelled.str.contains(r"^-?\d+(\.0+)?$").all():
        readings = [spelled.str.replace(r"\.0+$", "").cast(pl.Int64, strict=False)]
        offset = readings[0].clear(len(written))
    else:
        parts = spelled.str.extract_groups(_PARTS).struct.unnest()
        readings, offset = _readings(parts), _offsets(parts)

    best = min(readings, key=lambda reading: reading.null_count())
    if best.null_count():
        text = written[best.is_null().arg_true()[0]]
        found, code = f"{quote(text)} is not a date like the others", Code.NOT_A_DATE
    elif rival := [each for each in readings if not each.null_count() and not each.equals(best)]:
        text = written[(rival[0] != best).arg_true()[0]]
        found, code = f"{quote(text)} could have its day or its month first", Code.AMBIGUOUS_DATE
    else:
        return pl.DataFrame({"wall": best, "offset": offset})
    row = (as_text(table.frame[name]) == text).arg_true()[0]
    raise table.refuse(code, found, "Write dates as 2026-01-31", row, name)


def _readings(parts: pl.DataFrame) -> list[pl.Series]:
    """Year-first dates are always plain. The others must all be written one way."""
    day = pl.col("day").str.replace_all(r"[/., ]+", "-")
    for quarter, month in enumerate((1, 4, 7, 10), start=1):
        day = day.str.replace(rf"^(\d{{4}})-?Q{quarter}$", f"$1-{month}")
    day = day.str.replace(r"^(\d{4}-\d\d?)$", "$1-01")
    day = day.str.replace(r"^([A-Za-z]+-\d{4})$", "1-$1")  # R writes a month as Jan 2026
    day = day.str.replace(r"^(\d{4})-([A-Za-z]+)$", "1-$2-$1")  # and fable as 2026 Jan
    day = pl.when(day.str.contains(r"\d{4}")).then(day)  # a two-digit year is anyone's guess
    clock = (pl.col("clock").fill_null("00:00"), pl.col("seconds").fill_null(":00"))
    full = parts.select(pl.concat_str(day, pl.lit(" "), *clock)).to_series()

    def read_as(form: str) -> pl.Series:
        return full.str.to_datetime(f"{form} %H:%M:%S%.f", time_unit="us", strict=False)

    plain = read_as(_ISO)
    if not plain.null_count():
        return [plain]
    return [plain.fill_null(read_as(form)) for form in _OTHER_FORMATS]


def _offsets(parts: pl.DataFrame) -> pl.Series:
    hours, minutes = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hours", "minutes"))
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = pl.when(pl.col("zone").is_not_null()).then(sign * (60 * hours + minutes) * MINUTE)
    return parts.select(offset).to_series()
