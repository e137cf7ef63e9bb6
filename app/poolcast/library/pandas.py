"""pandas tables, whose keys may be of types that Polars lacks. They come back as they went in."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from poolcast.io.files.formats import ODD_OFFSET


def from_pandas(table: Any) -> pl.DataFrame:
    table = _with_index(table).copy(deep=False)
    for i in range(table.shape[1]):
        if (plain := _stand_in(table.iloc[:, i])) is not None:
            table.isetitem(i, plain)
    converted: pl.DataFrame = pl.from_pandas(table)
    return converted


def to_pandas(result: pl.DataFrame, given: Sequence[Any]) -> Any:
    import pandas as pd

    answer, tables = result.to_pandas(), list(map(_with_index, given))
    for name in set(result.columns) & set(tables[0].columns):
        columns = [table[name] for table in tables if name in table]
        dtype = columns[0].dtype
        if result[name].dtype.is_integer() and pd.api.types.is_extension_array_dtype(dtype):
            answer[name] = pd.array(
                result[name].to_list(), dtype
            )  # as floats, large ids would merge
        elif _stand_in(columns[0]) is not None:
            own = pd.concat(columns).drop_duplicates()
            if (plain := _stand_in(own)) is not None:
                originals = dict(zip(plain, own, strict=True))
                answer[name] = [originals.get(cell, cell) for cell in answer[name]]
        elif dtype.kind == "m" and all(each.dtype == dtype for each in columns):
            answer[name] = answer[name].astype(dtype)  # Polars has no unit of seconds
    return answer


def _with_index(table: Any) -> Any:
    """An index that only numbers the rows is no key."""
    index = table.index
    if any(name is not None for name in index.names):  # as AutoGluon's are
        return table.reset_index()
    if index.nlevels == 1 and index.dtype.kind in "iu":
        return table
    is_dated = index.dtype.kind == "M" or str(index.dtype).startswith("period")
    labels = ["date" if is_dated else "row_name"] if index.nlevels == 1 else None
    return table.reset_index(names=labels, allow_duplicates=True)


def _stand_in(column: Any) -> Any:
    """What Polars can hold in place of this column. None if it can hold the column itself."""
    from pandas.api.types import infer_dtype, is_list_like

    if str(column.dtype).startswith("period"):
        return column.dt.start_time
    is_mixed = column.dtype == object and infer_dtype(column) in ("mixed", "mixed-integer")
    if re.search(ODD_OFFSET, str(column.dtype)) or (
        is_mixed and not any(map(is_list_like, column))
    ):
        return column.astype("string")
    return None
