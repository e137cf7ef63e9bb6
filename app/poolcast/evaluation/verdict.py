"""The verdict: chosen on the earlier origins, and confirmed on the later ones."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from poolcast.contract.evaluation import Verdict
from poolcast.contract.wording import listed
from poolcast.evaluation.comparison import Losses
from poolcast.numerics.kernel import Ints


def decide(
    metrics: Mapping[str, Losses], metric: str, clusters: Ints, gate: str | None
) -> tuple[Verdict, str | None]:
    """The verdict, whose text says how sure it is, and the forecaster to use even in a tie."""
    losses = _without_twin(metrics[metric], gate)
    chosen, confirmed, text = _choose(losses, metric)
    clear = False
    if chosen and confirmed:
        gaps = {rival: losses.difference(rival, chosen, clusters) for rival in losses.contenders()}
        close = [
            name for name, gap in gaps.items() if name != chosen and gap and not (gap.low or 0) > 0
        ]
        clear = not close
        text += f", though its lead over {listed(close)} may be chance." if close else ", clearly."
    leader = chosen if confirmed else losses.best()
    at_odds = {
        name: best
        for name, other in metrics.items()
        if name != metric
        and leader in other.of
        and (best := other.best())
        and other.beats(best, leader)
    }
    if at_odds:
        others = "; ".join(f"by {name}, {best}" for name, best in at_odds.items())
        text += f" Other measures prefer another: {others}."
    winner = chosen if confirmed else None
    passed = winner == gate if gate else None
    return Verdict(metric, winner, chosen, clear, at_odds, text, passed), leader


def _without_twin(losses: Losses, gate: str | None) -> Losses:
    """The two pools share their median. Where nothing else tells them apart they are one
    contender, or each would deny the other every win."""
    kept, twin = ("guarded_pool", "linear_pool")
    if gate == twin:
        kept, twin = twin, kept
    if kept not in losses.of or twin not in losses.of:
        return losses
    if not np.allclose(losses.of[kept], losses.of[twin], rtol=1e-12, atol=0, equal_nan=True):
        return losses
    return replace(losses, of={name: loss for name, loss in losses.of.items() if name != twin})


def _choose(losses: Losses, metric: str) -> tuple[str | None, bool, str]:
    """The best on the earlier origins, whether the later ones agree, and that in words."""
    contenders = losses.contenders()
    if not contenders:
        return None, False, f"Nothing can be recommended: {metric} is null for every forecaster."
    made = np.any([losses.made(name) for name in contenders], axis=0)
    origins = np.unique(losses.origin[made])
    later = losses.origin >= origins[len(origins) // 2]
    chosen = losses.best(~later if len(origins) > 1 else True)
    if chosen is None:
        return None, False, "The choice is unsure: the earlier origins have nothing to compare."
    outcomes = {name: losses.beats(chosen, name, later) for name in contenders if name != chosen}
    unbeaten = [name for name, beaten in outcomes.items() if beaten is False]
    if better := [name for name in unbeaten if losses.beats(name, chosen, later)]:
        why = f"{chosen} led on the earlier origins, but {listed(better)} did better on the later"
    elif unbeaten:
        why = f"{chosen} ties with {listed(unbeaten)} on the forecasts that both made"
    elif len(origins) == 1:
        why = f"{chosen} is best, but there is no later origin to confirm it on"
    elif not any(outcomes.values()):
        why = f"{chosen} was best on the earlier origins, but has no rival on the later"
    else:
        return chosen, True, f"It wins by {metric}, on the earlier origins and on the later"
    return chosen, False, f"It has the best {metric} overall, but is no sure winner: {why}."
