"""The picture of one forecast: each member's band, the camps, the combination and the order."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from poolcast.contract.messages import Disagreement, MemberReport
from poolcast.reports.style import ALERT, FAINT, INK, Format, colour, figure, number, render, shown

Band = Sequence[float]
"""p10, p50 and p90."""

_MOST_LABELLED_CAMPS = 6
_MOST_NAMED_LINES = 8


class Spread(NamedTuple):
    """Members and their combination, for one period or for a total."""

    members: Mapping[str, Band]
    band: Band
    quantiles: Mapping[str, float]
    report: MemberReport
    disagreement: Disagreement
    axis: str
    stock: tuple[str, float] | None = None
    """The order in words, and the stock that it brings the position to."""


class Fan(NamedTuple):
    medians: Mapping[str, Sequence[float]]
    """Each member's, by step. NaN where it took no part."""
    quantiles: Mapping[str, Sequence[float]]
    """The combination's, by rising level and then step."""
    median: Sequence[float]
    flagged: Sequence[bool]


def draw(title: str, fan: Fan | None, spread: Spread | None, form: Format) -> bytes:
    heights = [3.2] if fan else []  # in inches
    if spread:
        rows = len(spread.members) + len(spread.report.excluded)
        row_height = 0.36 if rows < 12 else 0.2
        heights.append(1.7 + rows * row_height)
    with figure(8.5, sum(heights) + 0.3) as drawn:
        panels = drawn.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        drawn.suptitle(shown(title, 90), x=0.01, ha="left", weight="bold")
        if fan:
            _draw_fan(panels[0], fan, spread.disagreement if spread else None)
        if spread:
            _draw_spread(panels[-1], spread)
        return render(drawn, form)


def _headline(spread: Spread) -> str:
    verdict = spread.disagreement
    if verdict.median_in_gap:
        median = spread.band[1]
        expected = any(low <= median <= high for low, _, high in spread.members.values())
        between = "no camp expects" if expected else "no member expects"
        return f"{verdict.kind.capitalize()}: {between} the combined median, {number(median)}"
    return {
        "consensus": "Consensus: the members agree",
        "spread": "Spread: the members differ by more than their own doubt",
        "outlier": "Outlier: most of the weight is in one camp",
        "split": f"Split: {len(verdict.camps)} camps",
        "single_member": "A single member: there is nothing to compare it with",
    }[verdict.kind]


def _draw_spread(axes: Axes, spread: Spread) -> None:
    camps, labels = spread.disagreement.camps, list[str]()
    thickness = 11 if len(spread.members) < 12 else 7
    for index, camp in enumerate(camps):
        names = sorted(camp.members, key=lambda name: spread.members[name][1])
        low, median, high = np.transpose([spread.members[name] for name in names])
        rows = len(labels) + np.arange(len(names))
        if len(camps) > 1:
            axes.axhspan(rows[0] - 0.45, rows[-1] + 0.45, color=colour(index), alpha=0.09, lw=0)
        if 1 < len(camps) <= _MOST_LABELLED_CAMPS:
            text = f"camp at {number(camp.p50)}\n{camp.weight:.0%} of weight"
            text = text.replace("\n", ", ") if len(names) < 2 else text
            axes.text(
                1.01, rows.mean(), text, transform=axes.get_yaxis_transform(), va="center", size=9
            )
        axes.hlines(rows, low, high, color=colour(index), lw=thickness)
        axes.plot(median, rows, "o", mfc="white", mec=INK, ms=thickness * 0.6)
        labels += map(shown, names)
    for left_out in spread.report.excluded:
        where = axes.get_yaxis_transform()
        axes.text(
            0.01,
            len(labels),
            f"left out: {left_out.code}",
            transform=where,
            va="center",
            color=FAINT,
            size=9,
        )
        labels.append(shown(left_out.name))

    row, (low, median, high) = len(labels) + 0.4, spread.band
    axes.hlines(row, low, high, color="#C8C8C8", lw=13)
    axes.plot(list(spread.quantiles.values()), [row] * len(spread.quantiles), "|", color=INK, ms=12)
    axes.plot(median, row, "D", color=INK, ms=7)
    axes.axvline(median, color=INK, lw=1, ls=":")
    if spread.stock:
        words, stock = spread.stock
        axes.axvline(stock, color=ALERT, lw=2, ls="--", label=words)
        axes.legend(
            loc="upper right",
            bbox_to_anchor=(1, 1),
            fontsize=9,
            borderaxespad=0,
            frameon=True,
            edgecolor="none",
            framealpha=0.9,
        )
    axes.set_yticks(
        [*range(len(labels)), row], [*labels, "combined"], size=10 if len(labels) < 12 else 8
    )
    axes.get_yticklabels()[-1].set_fontweight("bold")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.set(ylim=(row + 0.8, -1.5 if spread.stock else -0.7), title=_headline(spread))
    axes.set_xlabel(f"{spread.axis}  (bars: p10 to p90; dots: medians)", color=FAINT)


def _draw_fan(axes: Axes, fan: Fan, verdict: Disagreement | None) -> None:
    steps, levels = np.arange(len(fan.median)) + 1, list(fan.quantiles)
    pairs = len(levels) // 2
    for i in range(pairs):
        low, high = fan.quantiles[levels[i]], fan.quantiles[levels[-1 - i]]
        name = None if i else f"{levels[0]} to {levels[-1]}"
        axes.fill_between(steps, low, high, color=INK, alpha=0.35 / (pairs + 1), lw=0, label=name)
    camps = verdict.camps if verdict and len(verdict.camps) > 1 else []
    camp_of = {name: index for index, camp in enumerate(camps) for name in camp.members}
    few = len(fan.medians) <= _MOST_NAMED_LINES
    for i, (name, medians) in enumerate(fan.medians.items()):
        hue = colour(camp_of.get(name, i if few and not camps else 0))
        style = (
            {"marker": "os^vP*Xd"[i], "ms": 4 * (len(steps) < 40), "label": f" {shown(name)}"}
            if few
            else {"alpha": 0.5}
        )
        axes.plot(steps, medians, color=hue, lw=1.1, **style)
    axes.plot(steps, fan.median, color=INK, lw=2.2, label="combined median")
    if any(fan.flagged):
        flagged, where = steps[np.array(fan.flagged)], axes.get_xaxis_transform()
        axes.plot(
            flagged, [0.02] * len(flagged), "x", color=ALERT, transform=where, label="no consensus"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="step", title="Each member's median, and the combined forecast")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
