"""Options for reading and writing tables."""

import re
from datetime import datetime, tzinfo
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator

from poolcast.contract.frequency import Frequency, parse_frequency
from poolcast.contract.options import Level, Name, Options, whole


def zone_of(name: str | None) -> tzinfo | None:
    if name is None:
        return None
    if re.fullmatch(r"[+-]\d\d:\d\d", name):
        return datetime.strptime(name, "%z").tzinfo
    return ZoneInfo(name)


def _known_zone(name: str) -> str:
    try:
        zone_of(name)
    except (ValueError, LookupError, OSError):
        raise ValueError("name a zone such as Europe/Berlin, UTC or +08:00") from None
    return name


def _frequency_name(given: Any) -> Any:
    """Period numbers may be given their spacing as a number."""
    given = whole(given)
    return str(parse_frequency(str(given))) if type(given) in (str, int) else given


FrequencyName = Annotated[str, BeforeValidator(_frequency_name, json_schema_input_type=str | int)]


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

    value_column: Name | None = None
    """In a long table with several of value, predicted, prediction and forecast: the one that holds
    the quantiles."""

    interval_width: Level | None = None
    """For Prophet's tables: the share that lies between yhat_lower and yhat_upper, such as 0.8."""


class Writing(Options):
    output_layout: Literal["plain", "hubverse"] = "plain"
    """plain has a row for each forecast, with its report. hubverse has a row for each quantile, as
    a hub accepts it, and leaves out forecasts that failed."""


class Timeline(Options):
    """What places a forecast in time."""

    origin_column: Name | None = None
    """When the forecast was made: the last date observed. Default: origin, cutoff or
    reference_date."""

    step_column: Name | None = None
    """How many periods ahead it looks. Default: step or horizon, else from the dates."""

    date_column: Name | None = None
    """The period that it is for. Default: date, ds, timestamp or target_end_date."""

    frequency: FrequencyName | None = None
    """The length of a period: hourly, daily, business_daily, weekly, monthly, quarterly, yearly,
    or a count such as '15 minutes'. Default: a recipe's, else what the dates show."""

    timezone: Annotated[str, AfterValidator(_known_zone)] | None = None
    """The zone of times that have none, such as Europe/Berlin or +08:00. Needed only beside hours
    that have one."""

    @property
    def named_frequency(self) -> Frequency | None:
        return parse_frequency(self.frequency) if self.frequency else None
