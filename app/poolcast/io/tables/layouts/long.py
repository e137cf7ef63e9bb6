"""A row for each quantile, as hubs and scoringutils have it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote, quote_all
from poolcast.contract.wording import Option, Words
from poolcast.data.index import fold
from poolcast.io.files.table import Table
from poolcast.io.tables import headers
from poolcast.io.tables.cells import holds_numbers, numbers
from poolcast.io.tables.layouts.rows import (
    Layout,
    Rows,
    checked,
    levels_named,
)


def _long_columns(header: Sequence[str]) -> tuple[str, str] | None:
    named = {fold(name): name for name in header}
    pairs = ((level, value) for level in headers.LEVEL for value in headers.VALUE if level != value)
    return next(((named[a], named[b]) for a, b in pairs if a in named and b in named), None)


def _read_long(table: Table) -> list[Rows]:
    """A column of levels and a column of values, as hubverse has it."""
    level, value = _long_columns(table.frame.columns) or ("", "")
    value, rivals = _value_column(table, level, value)
    spent = {level, value, *rivals}
    if kind := table.find(["output_type"]) or _legacy_kind(table):
        spent.add(kind)
        _keep_hubverse_quantiles(table, kind)
    _skip_observations(table, level, value)
    written, texts = _written_levels(table, level)
    named = levels_named(table, texts.to_list())
    if unread := [text for text in texts if text not in named]:
        row = (written == unread[0]).arg_true()[0]
        fix = "Write a level inside (0, 1), such as 0.9 or p90"
        raise table.refuse(Code.NOT_A_LEVEL, f"{quote(unread[0])} is not a level", fix, row, level)
    levels, index = np.unique(checked(table, named.values()), return_inverse=True)
    level_of = index[written.cast(pl.Enum(texts)).to_physical().to_numpy()]
    return [Rows(table, levels.tolist(), numbers(table, [value]), spent, level_of)]


def _written_levels(table: Table, level: str) -> tuple[pl.Series, pl.Series]:
    """Each row's level as text, and the distinct texts. Rows at levels 0 and 1 are left out."""
    written = table.frame[level].cast(pl.String).fill_null("")
    texts = written.unique(maintain_order=True)
    table.reader.runtime.check("max_levels", len(texts) // 10, "levels")  # ten spellings of each
    extremes = headers.extremes_in(texts.to_list())
    if 0 < len(extremes) < len(texts):
        inside = ~written.is_in(extremes)
        table.note(f"skipped {(~inside).sum():,} rows at levels {quote_all(extremes)}")
        table.keep(inside)
        written, texts = written.filter(inside), texts.filter(~texts.is_in(extremes))
    return written, texts


def _value_column(table: Table, level: str, usual: str) -> tuple[str, list[str]]:
    """The column of quantiles, and those that might have been."""
    named = [
        each for each in table.frame if fold(each.name) in headers.VALUE and each.name != level
    ]
    likely = [each.name for each in named if holds_numbers(each)]
    if table.reader.reading.value_column:
        return table.require(table.reader.reading.value_column), likely
    if len(likely) > 1 and fold(level) != "output_type_id":  # a hub's is always value
        found = f"any of {quote_all(likely)} could hold the quantiles"
        raise table.refuse(
            Code.AMBIGUOUS_COLUMN, found, Words("Choose with {}", Option("value_column"))
        )
    return usual, []


def _legacy_kind(table: Table) -> str | None:
    """Hubs before hubverse call the output type just "type"."""
    name = table.find(["type"])
    return name if name and (table.frame[name].cast(pl.String) == "quantile").any() else None


def _skip_observations(table: Table, level: str, value: str) -> None:
    """scoringutils keeps rows for dates that were observed and not forecast."""
    if not table.find(["observed", "true_value"]):
        return
    blank = pl.col(level, value).cast(pl.String).fill_null("NA").is_in(["NA", "NaN"])
    bare = table.frame.select(pl.all_horizontal(blank)).to_series()
    if bare.any():
        table.note(f"skipped {bare.sum():,} rows that have an actual and no forecast")
        table.keep(~bare)


def _keep_hubverse_quantiles(table: Table, kind: str) -> None:
    wanted = table.frame[kind].cast(pl.String).str.to_lowercase().eq_missing("quantile")
    if not wanted.all():
        others = table.frame[kind].filter(~wanted)
        kinds = quote_all(others.unique(maintain_order=True).to_list())
        table.note(f"skipped {len(others):,} rows of output_type {kinds}")
        table.keep(wanted)
    # R writes NA where a target has no horizon. Elsewhere NA may be Namibia.
    for name in (table.find(headers.STEP), table.find(headers.DATE)):
        if name and table.delimiter:
            table.frame = table.frame.with_columns(table.frame[name].replace("NA", None))


LONG = Layout(
    lambda header: _long_columns(header) is not None,
    _read_long,
    "long",
    ("quantile_level", "value"),
)
