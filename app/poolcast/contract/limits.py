"""The most that one request to the service may ask for."""

from typing import Annotated

from pydantic import Field

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.options import Options
from poolcast.contract.wording import Text

Count = Annotated[int, Field(ge=1)]
GROWTH = 4


class Limits(Options):
    max_body_bytes: Count = 256 * 2**20
    """Size of a request's body."""

    max_table_bytes: Count = 2**30
    """Size of a table once decoded, and of an answer."""

    max_growth_bytes: Count = 128 * 2**20
    """What a request may take once unpacked, or as an answer, beyond four times its own size."""

    max_forecasts: Count = 1_000_000
    """Forecasts in one request. Each step counts as one."""

    max_members: Count = 256
    """Members of one forecast."""

    max_levels: Count = 199
    """Levels sent or asked for."""

    max_steps: Count = 1_000
    """Steps of one member."""

    max_name_length: Count = 1_000
    """Characters in a member's name, an id or a key."""

    max_values: Count = 200_000_000
    """Forecasts × members × levels in one request."""


def exceeded(limit: str, allowed: int, amount: float, where: Text) -> PoolcastError:
    return PoolcastError.of(
        Code.TOO_LARGE if limit.endswith("_bytes") else Code.LIMIT_EXCEEDED,
        where,
        f"{amount:,.0f} is past the limit {limit} of {allowed:,}",
        f"Send less at a time, or start the service with a higher POOLCAST_{limit.upper()}",
    )


def overgrown(allowed: int, made: float, source: int, what: Text) -> PoolcastError:
    return PoolcastError.of(
        Code.TOO_LARGE,
        what,
        f"about {made:,.0f} bytes from {source:,} is past {GROWTH} times as many plus the limit "
        f"max_growth_bytes of {allowed:,}",
        "Send less at a time or name fewer absent members, or start the service with a higher "
        "POOLCAST_MAX_GROWTH_BYTES",
    )
