"""Tables of past forecasts and of actuals, on one calendar."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from poolcast.contract.codes import Code
from poolcast.contract.errors import quote_all
from poolcast.contract.resolving import Resolved
from poolcast.data.index import Groups, Index, fold
from poolcast.data.past import Past
from poolcast.io.files.table import Reader, Source, Table
from poolcast.io.tables import headers
from poolcast.io.tables.actuals import (
    STOCKOUT_MARKS,
    date_and_value,
    distinct_actuals,
    own_actuals,
    read_actuals,
)
from poolcast.io.tables.cells import as_text, ids
from poolcast.io.tables.index import groups_of, note_history
from poolcast.io.tables.items import read_policies
from poolcast.io.tables.keys import describe, group, pair_columns
from poolcast.io.tables.panel import read_panel
from poolcast.io.tables.timeline import place_in_time
from poolcast.io.tables.times import read_all_times, time_columns
from poolcast.numerics.kernel import Ints


def read_history(
    sources: Sequence[Source],
    actuals: Source | None,
    options: Resolved,
    reader: Reader,
    items: Source | None = None,
) -> Past:
    if "levels" in options.pooling.model_fields_set:
        options = options.changed(levels=sorted(options.pooling.levels))
    panel = read_panel(sources, options, reader, keep_rows=actuals is None)
    keys, columns = panel.keys, time_columns(panel.keys, options.timeline)
    if actuals is None:
        table = own_actuals(panel, columns, options)
        date_column, value_column = date_and_value(table, columns.date, options)
    else:
        table, date_column, value_column = read_actuals(actuals, columns.date, options, reader)

    others = [
        name
        for name in keys.frame.columns
        if name not in columns and fold(name) not in STOCKOUT_MARKS
    ]
    spent = [date_column, value_column]
    series, their_series, named = _match_series(keys, others, table, spent, options)
    observed = read_all_times(table, date_column)
    index, theirs = place_in_time(keys, columns, series.of_row, observed, their_series, options)
    breakdowns = [*others, columns.origin] if columns.origin else others
    by_key = {name: groups_of(keys.frame, [name]) for name in breakdowns}
    index = replace(index, series=series, series_keys=tuple(named), keys=by_key)
    forecasts = replace(panel.forecasts, index=index)

    assert index.step is not None
    ahead = np.ones(len(forecasts), bool) if columns.step else index.step > 0
    note_history(keys, ahead)
    if not ahead.any():
        fix = "Give the last date observed as the origin, or number the steps in a column"
        raise keys.refuse(Code.EMPTY_TABLE, "no forecast is dated after its origin", fix)
    _require_distinct(keys, forecasts.index, [name for name in others if name not in named])

    theirs = replace(theirs, series=Groups(their_series, series.names))
    sold = distinct_actuals(table, theirs, value_column, [*named.values(), date_column])
    forecasts = forecasts.take(np.flatnonzero(ahead))
    _note_unmatched(
        Table(keys.name, keys.frame.filter(ahead), reader),
        forecasts.index,
        Table(table.name, table.frame[[*named.values(), date_column]], reader),
        theirs,
    )
    policies = None
    if items:
        own = keys.frame.select(list(named))[np.unique(series.of_row, return_index=True)[1]]
        policies = read_policies(items, own, options, reader, stock=False).policies
    return Past(forecasts, sold, options.changed(levels=panel.levels), policies)


def _match_series(
    keys: Table, others: list[str], table: Table, spent: list[str], options: Resolved
) -> tuple[Groups, Ints, dict[str, str]]:
    """The forecasts' series, each actual's index among them, and the columns that were paired."""
    wanted = [keys.require(name) for name in options.matching.series_column or ()] or others
    candidates = Table(table.name, table.frame.drop(spent), table.reader)
    pairs = pair_columns(wanted, candidates)
    if (
        options.matching.series_column
        and len(wanted) == 1
        and not pairs
        and (usual := table.find(headers.SERIES))
    ):
        pairs = {wanted[0]: usual}
    if options.matching.series_column and len(pairs) < len(wanted):
        table.require(next(name for name in wanted if name not in pairs))
    series = groups_of(keys.frame, list(pairs))
    if not pairs:
        return series, np.zeros(table.frame.height, np.int64), pairs
    firsts = np.unique(series.of_row, return_index=True)[1]
    theirs, their_firsts = group(pl.DataFrame([ids(table, name) for name in pairs.values()]))
    columns = []
    for key, name in pairs.items():
        distinct = (keys.frame[key].gather(firsts), ids(table, name).gather(their_firsts))
        columns.append(pl.concat(map(as_text, distinct)))
    return series, group(pl.DataFrame(columns))[0][len(firsts) :][theirs], pairs


def _require_distinct(keys: Table, index: Index, unmatched: list[str]) -> None:
    assert index.series
    place, firsts = group(pl.DataFrame([index.series.of_row, index.origin, index.period]))
    if len(firsts) < len(place):
        row = int(np.flatnonzero(firsts[place] != np.arange(len(place)))[0])
        found = f"{describe(keys.frame, row)} has the same actual and origin as another forecast"
        fix = (
            f"Add {quote_all(unmatched)} to the actuals"
            if unmatched
            else "Correct its step or its date"
        )
        raise keys.refuse(Code.DIFFERENT_KEYS, found, fix)


def _note_unmatched(keys: Table, index: Index, actuals: Table, theirs: Index) -> None:
    """Actuals without a forecast are usual, so they are counted only beside the converse."""
    assert index.series
    assert theirs.series
    ours = pl.DataFrame({"series": index.series.of_row, "period": index.period})
    sold = pl.DataFrame({"series": theirs.series.of_row, "period": theirs.period})
    unscored = ours.with_row_index().join(sold, on=ours.columns, how="anti", maintain_order="left")
    if unscored.is_empty():
        return
    example = describe(keys.frame, unscored["index"][0])
    note = f"{unscored.height:,} of {ours.height:,} forecasts have no actual, such as {example}"
    spare = sold.with_row_index().join(ours, on=ours.columns, how="anti", maintain_order="left")
    if spare.height:
        # One of a series that has no forecast at all is likeliest to show how the ids differ.
        row = spare["index"][int((spare["series"].to_numpy() >= len(index.series.names)).argmax())]
        note += (
            f"; {spare.height:,} actuals have no forecast, such as {describe(actuals.frame, row)}"
        )
    actuals.note(note)
