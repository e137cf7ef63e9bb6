"""Options for reading and writing tables."""

from typing import Literal

from poolcast.contract.options import Name, Options


class Reading(Options):
    """How to read a table, where its headers do not tell."""

    by: list[Name] | None = None
    """The columns that identify a forecast. Default: all but the member, the quantiles, point
    forecasts and running costs."""

    member_column: Name | None = None
    """The column that names the member. Default: member, model_id or model, else the file's
    name."""

    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a text file. Needed only if every number reads both ways, as 1,234
    does."""


class Writing(Options):
    output_layout: Literal["plain", "hubverse"] = "plain"
    """plain has a row for each forecast, with its report. hubverse has a row for each quantile, as
    a hub accepts it, and leaves out forecasts that failed."""


class Timeline(Options):
    """Which columns place a forecast in time."""

    origin_column: Name | None = None
    """When the forecast was made: the last date observed. Default: origin, cutoff or
    reference_date."""

    step_column: Name | None = None
    """How many periods ahead it looks. Default: step or horizon, else from the dates."""

    date_column: Name | None = None
    """The period that it is for. Default: date, ds, timestamp or target_end_date."""
