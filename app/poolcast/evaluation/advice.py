"""What to use, whether its p90 can be trusted, and what it saves, in words."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any

from poolcast.contract.evaluation import Advice, Forecaster
from poolcast.contract.wording import Option, as_flag, listed
from poolcast.evaluation.coverage import NOMINAL, wilson
from poolcast.evaluation.forecasters import BESIDE_A_RECIPE

_WORTH_AVOIDING = 0.05  # of the best one's score
_NEAR = 0.03
_FEWEST_TO_TELL = 30
_ROUNDS_TO_NOTHING = 0.005


def advise(
    use: Forecaster,
    ranked: list[Forecaster],
    contenders: list[str],
    sureness: str,
    given: Mapping[str, Any],
) -> Advice:
    """Each forecaster's ``from_best`` is against the one to ``use``. ``given`` are the options."""
    as_good, avoid = list[str](), list[str]()
    rivals = [each for each in ranked if each.name in contenders]
    for each in rivals:
        if each is use or not (gap := each.from_best):
            continue
        if gap.difference <= 0 or (gap.low is not None and gap.low <= 0):
            as_good.append(each.name)
        elif gap.low is not None and gap.difference > _WORTH_AVOIDING * abs(use.score or 0):
            avoid.insert(0, each.name)
    headline = f"Use {use.name}."
    if as_good:
        headline += f" As good within chance: {listed(as_good)}."
    if avoid:
        headline += f" Avoid {listed(avoid)}."
    options = _options(use, ranked, given)
    flags = [_flag(name, value) for name, value in options.items() if value is not False]
    trusted, p90 = _judge_p90(use)
    if trusted is False:
        sound = next((each.name for each in rivals if _judge_p90(each)[0]), None)
        p90 += f" The best whose p90 holds is {sound}." if sound else " Fit a recipe to correct it."
    command = " ".join(["poolcast combine FORECASTS", *flags])
    return Advice(
        use.name, as_good, avoid, headline, trusted, p90, sureness, _saving(use), options, command
    )


def _judge_p90(forecaster: Forecaster) -> tuple[bool | None, str]:
    part, nominal = forecaster.calibration, NOMINAL["p90"]
    if not part:
        return None, "Its p90 could not be judged."
    held = part.n - part.above
    rate, count = held / part.n, f"{held:,} of {part.n:,} actuals"
    found = f"it held {count} ({rate:.0%}), and should hold {nominal:.0%}"
    if rate < nominal - _NEAR and wilson(held, part.n)[1] < nominal:
        return False, f"Do not trust its p90, which is too low: {found}."
    if "p90" in part.off:
        return False, f"Its p90 is too high, and will make you overstock: {found}."
    if part.n < _FEWEST_TO_TELL or rate < nominal - _NEAR:
        return None, f"It is too early to trust its p90: {found}."
    return True, f"Its p90 can be trusted: {found}."


def _saving(forecaster: Forecaster) -> str:
    def against(ratio: float) -> str:
        if abs(ratio - 1) < _ROUNDS_TO_NOTHING:
            return "no more"
        return f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'}"

    run = forecaster.orders
    if not run:
        return "Orders were not replayed, so the saving is unknown."
    replayed = f"Over {run.cycles:,} replayed orders"
    if run.cost_over_formula is None:
        return f"{replayed} it cost {run.cost:,.4g}, and the planner's formula nothing."
    line = f"{replayed} it cost {against(run.cost_over_formula)} than the planner's formula"
    if run.stock_over_formula is not None:
        line += f", with {against(run.stock_over_formula)} stock for the same service"
    return f"{line}."


def _options(use: Forecaster, ranked: list[Forecaster], given: Mapping[str, Any]) -> dict[str, Any]:
    """Those that make ``combine`` or ``order`` answer as this forecaster did."""
    options = dict(sorted(given.items()))
    if use.kind == "recipe":
        kept = {name: options[name] for name in BESIDE_A_RECIPE if name in options}
        return {"recipe": use.name.removesuffix(" (recipe)")} | kept
    if use.kind == "method":
        return options | {"method": use.name.removesuffix(" (method)")}
    members = [use.name, *(each.name for each in ranked if each.kind == "member")]
    return options | {
        "weights": {name: int(name == use.name) for name in members},
        "min_members": 1,
    }


def _flag(name: str, value: Any) -> str:
    flag = as_flag(Option(name))
    if value is True:
        return flag
    return f"{flag} {_as_argument(f'{value}.json' if name == 'recipe' else value)}"


def _as_argument(value: Any) -> str:
    if isinstance(value, dict) and all(re.fullmatch(r"\w[\w.-]*", name) for name in value):
        return ",".join(f"{name}={weight}" for name, weight in value.items())
    return shlex.quote(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
