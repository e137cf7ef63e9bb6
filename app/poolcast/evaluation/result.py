"""What evaluating returns."""

from collections.abc import Callable
from typing import NamedTuple

from poolcast.contract.evaluation import Evaluation
from poolcast.evaluation.history import History
from poolcast.numerics.kernel import Floats


class Evaluated(NamedTuple):
    report: Evaluation
    history: History
    anchors: Callable[[str], Floats]
    """Works out a forecaster's ``(3, forecast)`` p10, p50 and p90."""
    files: dict[str, list[str]]
    """By field, those that were uploaded."""
