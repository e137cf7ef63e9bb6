"""Columns of Arrow's extension types, as pandas stores periods."""

import json

import polars as pl


def without_extension(column: pl.Series) -> pl.Series:
    """A period becomes its start, as it does from a pandas frame."""
    if not isinstance(column.dtype, pl.BaseExtension):
        return column
    kind, stored = column.dtype.ext_name(), column.ext.storage()
    if kind == "pandas.period":
        import pandas as pd

        frequency = json.loads(column.dtype.ext_metadata() or "")["freq"]
        ordinals = stored.fill_null(pd.NaT.value).to_numpy()
        starts = pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).start_time
        return pl.Series(column.name, starts.to_numpy())
    return stored
