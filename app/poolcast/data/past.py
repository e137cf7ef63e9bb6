"""What evaluating and fitting are given."""

from collections.abc import Sequence
from typing import NamedTuple

from poolcast.contract.errors import PoolcastError
from poolcast.contract.orders import Policy
from poolcast.contract.resolving import Resolved
from poolcast.data.forecasts import Actuals, Forecasts

Policies = Sequence[Policy | PoolcastError]
"""For each item or series, its terms or the reason that it has none."""


class Past(NamedTuple):
    forecasts: Forecasts
    actuals: Actuals
    options: Resolved
    """With the table's levels."""
    policies: Policies | None = None
    """By series, if they have terms of their own."""
