"""What evaluating returns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poolcast.contract.evaluation import Evaluation
from poolcast.evaluation.history import History


class Evaluated(NamedTuple):
    report: Evaluation
    history: History
    anchors: dict[str, NDArray[np.float32]]
    """Each forecaster's ``(3, forecast)`` p10, p50 and p90."""
    files: dict[str, list[str]]
    """By field, those that were uploaded."""
