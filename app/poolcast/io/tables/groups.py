"""Which of a recipe's corrections each forecast of a table takes."""

import numpy as np
import polars as pl

from poolcast.combining.plan import Plan
from poolcast.contract.tables import Timeline
from poolcast.io.files.table import Table
from poolcast.io.tables.cells import as_text
from poolcast.io.tables.keys import group
from poolcast.io.tables.steps import read_steps, time_columns
from poolcast.numerics.kernel import Ints


def group_rows(keys: Table, plan: Plan, steps: Ints | None = None) -> Ints | None:
    """None if the recipe has no groups or the table does not give them: all then fall back."""
    if not (plan.calibrator and plan.calibrator.by):
        return None
    if not plan.calibrator.by_step:
        if not (column := keys.find([plan.calibrator.by])):
            return None
        values = as_text(keys.frame[column]).fill_null("")
    elif steps is not None:
        values = pl.Series(steps)
    elif (columns := time_columns(keys, Timeline())).step or (columns.date and columns.origin):
        values = pl.Series(read_steps(keys, columns, np.zeros(keys.frame.height, np.int64)))
    else:
        return None
    index, firsts = group(values.to_frame())
    return plan.calibrator.rows_of(values.gather(firsts))[index]
