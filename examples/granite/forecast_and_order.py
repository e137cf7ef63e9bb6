"""Forecast daily demand with IBM's Granite models, and ask poolcast what to order."""

import argparse
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import pandas as pd
import torch
from tsfm_public import (
    FlowStateForPrediction,
    PatchTSTFMForPrediction,
    TinyTimeMixerForDecomposedPrediction,
)

CONTEXT = 512
LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]  # FlowState and TTM give only these

Json = dict[str, Any]
Histories = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Checkpoint:
    name: str
    architecture: Any
    forward_options: dict[str, Any] = field(default_factory=dict)
    revision: str = "main"
    min_history: int = 1


def granite(cover: int, flowstate_revision: str) -> list[Checkpoint]:
    patchtst = {"prediction_length": cover, "quantile_levels": LEVELS}
    # FlowState's native season is 24 steps long; daily demand repeats every 7.
    flowstate = {"prediction_length": cover, "scale_factor": 24 / 7, "batch_first": True}
    return [
        Checkpoint("patchtst-fm-r1", PatchTSTFMForPrediction, patchtst),
        Checkpoint("patchtst-fm-r2", PatchTSTFMForPrediction, patchtst),
        Checkpoint("flowstate-r1", FlowStateForPrediction, flowstate, flowstate_revision),
        # On a short history TTM raises no error, yet its upper quantiles can be far too high.
        Checkpoint("ttm-r3", TinyTimeMixerForDecomposedPrediction, min_history=CONTEXT),
    ]


def read_histories(path: Path) -> Histories:
    """Read each series' latest days. An absent day becomes NaN, which keeps the weeks aligned."""
    demand = pd.read_csv(path, usecols=["series", "date", "actual"], dtype={"series": str})
    demand.index = pd.to_datetime(demand["date"], format="%Y-%m-%d")
    histories = {}
    for series, actuals in demand.groupby("series")["actual"]:
        if actuals.index.has_duplicates:
            raise ValueError(f"{series} repeats a date; give one row per series and day")
        days = actuals.astype("float32").sort_index().asfreq("D").tail(CONTEXT)
        histories[str(series)] = torch.tensor(days.to_numpy())
    return histories


def load(checkpoint: Checkpoint) -> Any:
    model, loading = checkpoint.architecture.from_pretrained(
        f"ibm-granite/granite-timeseries-{checkpoint.name}",
        revision=checkpoint.revision,
        output_loading_info=True,
    )
    # Transformers would fill the gaps with random weights and carry on.
    if missing := loading["missing_keys"]:
        raise ValueError(f"the checkpoint lacks {len(missing)} of the model's tensors")
    return model


def predict(checkpoint: Checkpoint, model: Any, history: torch.Tensor, cover: int) -> torch.Tensor:
    """Forecast one series. The result has shape ``(step, level)``."""
    if len(history) < checkpoint.min_history:
        raise ValueError(f"it needs {checkpoint.min_history} days of history, not {len(history)}")
    with torch.inference_mode():
        output = model(past_values=history[None, :, None], **checkpoint.forward_options)
    steps: torch.Tensor = output.quantile_outputs[0, :, :cover, 0].T
    if len(steps) < cover:
        raise ValueError(f"it forecasts {len(steps)} days and the cover is {cover}")
    if not steps.isfinite().all():
        raise ValueError("the forecast holds NaN or infinity")
    return steps


def forecast(checkpoint: Checkpoint, histories: Histories, cover: int) -> dict[str, Json]:
    """Give each series one member: its quantiles for each day, or the reason that it has none."""

    def failed(error: Exception) -> Json:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        return {"name": checkpoint.name, "quantiles": None, "error": reason}

    try:
        model = load(checkpoint)
    except Exception as error:  # whatever stops one model, the others can still make an order
        return dict.fromkeys(histories, failed(error))

    members = {}
    for series, history in histories.items():
        try:
            steps = predict(checkpoint, model, history, cover)
            members[series] = {"name": checkpoint.name, "steps": steps.tolist()}
        except Exception as error:
            members[series] = failed(error)
    return members


def show(order: Json) -> None:
    if "error" in order:
        print(f"\n{order['id']}: no order. {order['error']['detail']}")
        return
    demand, report = order["quantiles"], order["members"]
    print(f"\n{order['id']}: order {order['order_quantity']}")
    print(
        f"  demand over {order['steps_used']} days:",
        ", ".join(f"{level} {demand[level]:.0f}" for level in ("p10", "p50", "p90")),
    )
    print(f"  disagreement: {order['disagreement']['kind']}")
    print(f"  reasons to review: {', '.join(order['review_reasons']) or 'none'}")
    for member in order["by_member"]:
        repaired = " (quantiles sorted)" if member["name"] in report["repaired"] else ""
        print(f"  {member['name']:<15} alone would order {member['order_quantity']}{repaired}")
    for member in report["excluded"]:
        print(f"  {member['name']:<15} {member['code']}: {member['detail']}")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("demand", type=Path, help="CSV with the columns series, date, actual")
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="the poolcast service")
    parser.add_argument("--lead-time", type=int, default=2, help="days until the order arrives")
    parser.add_argument("--review-period", type=int, default=5, help="days until the next order")
    parser.add_argument("--service-level", type=float, default=0.9, help="chance of no shortage")
    parser.add_argument("--flowstate-revision", default="main", help="IBM's recipe has r1.1")
    return parser.parse_args()


def main() -> int:
    args = arguments()
    cover = args.lead_time + args.review_period
    try:
        histories = read_histories(args.demand)
        httpx.get(f"{args.url}/ready").raise_for_status()  # find out before the models download
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {args.demand}: {error}")
    except httpx.HTTPError as error:
        sys.exit(f"No service is ready at {args.url}. Start `poolcast serve`. ({error})")

    members = [forecast(each, histories, cover) for each in granite(cover, args.flowstate_revision)]
    batch = {
        "forecasts": [
            {"id": series, "members": [member[series] for member in members]}
            for series in histories
        ],
        "levels": LEVELS,
        "crossing": "sort",
        "lead_time": args.lead_time,
        "review_period": args.review_period,
        "service_level": args.service_level,
    }
    response = httpx.post(f"{args.url}/v1/order/batch", json=batch, timeout=60)
    if response.is_error:
        sys.exit(f"poolcast refused the batch: {response.text}")

    answer = response.json()
    for order in answer["results"]:
        show(order)
    return 1 if answer["summary"]["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
