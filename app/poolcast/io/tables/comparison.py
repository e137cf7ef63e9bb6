"""An evaluation as a table."""

from typing import Any

import msgspec
import polars as pl

from poolcast.contract.evaluation import Evaluation, ReplayedOrder

_ALWAYS = ("rank", "mwql", "wis", "mae", "nmae", "mase", "log_score", "coverage_80")


def comparison_table(report: Evaluation) -> pl.DataFrame:
    """A row for each forecaster, with every figure that is a single number."""
    return pl.DataFrame(
        [_flat(msgspec.to_builtins(each)) for each in report.forecasters], infer_schema_length=None
    )


def _flat(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict) and name not in ("by", "coverage"):
            flat |= _flat(value, f"{prefix}{name}_")
        elif not isinstance(value, dict | list) and (value is not None or name in _ALWAYS):
            flat[prefix + name] = value
    return flat


def replay_table(report: Evaluation) -> pl.DataFrame:
    """A row for each replayed order."""
    rows = list(map(msgspec.structs.astuple, report.replay))
    return pl.DataFrame(rows, ReplayedOrder.__struct_fields__, orient="row")
