"""The picture of one forecast: each member's band, the camps, the combination and the order."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from poolcast.contract.messages import Disagreement, MemberReport
from poolcast.reports.labels import drawable, labels_for
from poolcast.reports.style import ALERT, FAINT, INK, Format, colour, figure, number, render

Band = Sequence[float]
"""p10, p50 and p90."""

_MOST_LABELLED_CAMPS = 6
_MOST_NAMED_LINES = 8
_FURTHEST = 3


class Ordering(NamedTuple):
    """Each is its words, and where it lies."""

    target: tuple[str, float]
    stock: tuple[str, float]


class Spread(NamedTuple):
    """Members and their combination, for one period or for a total."""

    members: Mapping[str, Band]
    band: Band
    quantiles: Mapping[str, float]
    report: MemberReport
    disagreement: Disagreement
    axis: str
    order: Ordering | None = None


class Fan(NamedTuple):
    medians: Mapping[str, Sequence[float]]
    """Each member's, by step. NaN where it took no part."""
    quantiles: Mapping[str, Sequence[float]]
    """The combination's, by rising level and then step."""
    median: Sequence[float]
    flagged: Sequence[bool]
    remarks: Mapping[str, str]
    """On members that were repaired or left out, at any step."""


def draw(title: str, fan: Fan | None, spread: Spread | None, form: Format) -> bytes:
    heights = [3.6] if fan else []  # in inches
    if spread:
        rows = len(spread.members) + len(spread.report.excluded)
        row_height = 0.36 if rows < 12 else 0.2
        heights.append(1.7 + rows * row_height)
    everyone = [*fan.medians, *fan.remarks] if fan else []
    if spread:
        everyone += [*spread.members, *(each.name for each in spread.report.excluded)]
    labels = labels_for(everyone)
    if form == "png":
        title, labels = drawable(title), {name: drawable(each) for name, each in labels.items()}
    with figure(8.5, sum(heights) + 0.3) as drawn:
        panels = drawn.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
        drawn.suptitle(title, x=0.01, ha="left", weight="bold")
        if fan:
            _draw_fan(panels[0], fan, spread.disagreement if spread else None, labels)
        if spread:
            _draw_spread(panels[-1], spread, labels)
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


def _draw_spread(axes: Axes, spread: Spread, label_of: Mapping[str, str]) -> None:
    camps, labels = spread.disagreement.camps, list[str]()
    thickness = 11 if len(spread.members) < 12 else 7
    for index, camp in enumerate(camps):
        names = sorted(camp.members, key=lambda name: spread.members[name][1])
        low, median, high = np.transpose([spread.members[name] for name in names])
        rows = len(labels) + np.arange(len(names))
        if len(camps) > 1:
            axes.axhspan(rows[0] - 0.45, rows[-1] + 0.45, color=colour(index), alpha=0.09, lw=0)
        if 1 < len(camps) <= _MOST_LABELLED_CAMPS:
            text = f"camp at {number(camp.p50)}\n{_share(camp.weight)} of weight"
            text = text.replace("\n", ", ") if len(names) < 2 else text
            axes.text(
                1.01, rows.mean(), text, transform=axes.get_yaxis_transform(), va="center", size=9
            )
        axes.hlines(rows, low, high, color=colour(index), lw=thickness)
        axes.plot(median, rows, "o", mfc="white", mec=INK, ms=thickness * 0.6)
        for name in names:
            labels.append(
                label_of[name] + (" (repaired)" if name in spread.report.repaired else "")
            )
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
        labels.append(label_of[left_out.name])

    row, (low, median, high) = len(labels) + 0.4, spread.band
    axes.hlines(row, low, high, color="#C8C8C8", lw=13)
    axes.plot(list(spread.quantiles.values()), [row] * len(spread.quantiles), "|", color=INK, ms=12)
    axes.plot(median, row, "D", color=INK, ms=7)
    axes.axvline(median, color=INK, lw=1, ls=":")
    if order := spread.order:
        axes.axvline(order.target[1], color=INK, lw=1.2, ls="-.", label=order.target[0])
        axes.axvline(order.stock[1], color=ALERT, lw=2, ls="--", label=order.stock[0])
        axes.legend(
            ncols=2,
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
    axes.set(ylim=(row + 0.8, -1.5 if spread.order else -0.7), title=_headline(spread))
    axes.xaxis.set_major_locator(MaxNLocator(6 if abs(high) < 1e5 else 3, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_plain)
    axes.set_xlabel(f"{spread.axis}  (bars: p10 to p90; dots: medians)", color=FAINT)


def _share(weight: float) -> str:
    if weight < 0.01:
        return "under 1%"
    return "over 99%" if weight > 0.99 else f"{weight:.0%}"


def _plain(value: float, _: float) -> str:
    """Matplotlib would set 1e6 apart, on top of the caption."""
    return f"{value:,.10g}" if abs(value) < 1e10 else f"{value:.6g}"


def _worth_naming(fan: Fan) -> list[str]:
    """All of a few. Of many, those remarked on, and those furthest from the combination."""
    if len(fan.medians) <= _MOST_NAMED_LINES:
        return list(fan.medians)
    gaps = {
        name: np.nanmean(np.abs(np.subtract(own, fan.median))) for name, own in fan.medians.items()
    }
    furthest = sorted(gaps, key=gaps.__getitem__, reverse=True)[:_FURTHEST]
    remarked = [name for name in fan.medians if name in fan.remarks and name not in furthest]
    return [*furthest, *remarked][:_MOST_NAMED_LINES]


def _draw_fan(
    axes: Axes, fan: Fan, verdict: Disagreement | None, label_of: Mapping[str, str]
) -> None:
    steps, levels = np.arange(len(fan.median)) + 1, list(fan.quantiles)
    pairs = len(levels) // 2
    for i in range(pairs):
        low, high = fan.quantiles[levels[i]], fan.quantiles[levels[-1 - i]]
        name = None if i else f"{levels[0]} to {levels[-1]}"
        axes.fill_between(steps, low, high, color=INK, alpha=0.35 / (pairs + 1), lw=0, label=name)
    camps = verdict.camps if verdict and len(verdict.camps) > 1 else []
    camp_of = {name: index for index, camp in enumerate(camps) for name in camp.members}
    named = _worth_naming(fan)
    remarks = {name: f" ({remark})" for name, remark in fan.remarks.items()}
    for i, name in enumerate(named):
        look: dict[str, Any] = {"marker": "os^vP*Xd"[i], "color": colour(camp_of.get(name, i))}
        label = f" {label_of[name]}{remarks.get(name, '')}"
        axes.plot(steps, fan.medians[name], lw=1.1, ms=4 * (len(steps) < 40), label=label, **look)
    others = [name for name in fan.medians if name not in named]
    for i, name in enumerate(others):
        rest = None if i else f" {len(others)} other members"
        axes.plot(steps, fan.medians[name], color="#AAAAAA", lw=0.8, zorder=1, label=rest)
    absent = [name for name in remarks if name not in fan.medians]
    for name in absent[:_FURTHEST]:
        axes.plot([], [], " ", label=f" {label_of[name]}{remarks[name]}")
    if absent[_FURTHEST:]:
        axes.plot([], [], " ", label=f" {len(absent) - _FURTHEST} more left out")
    axes.plot(steps, fan.median, color=INK, lw=2.2, label="combined median")
    if any(fan.flagged):
        flagged, where = steps[np.array(fan.flagged)], axes.get_xaxis_transform()
        axes.plot(
            flagged, [0.02] * len(flagged), "x", color=ALERT, transform=where, label="no consensus"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(_plain)
    axes.set(xlabel="step", title="Each member's median, and the combined forecast")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
