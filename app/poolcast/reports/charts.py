"""The charts of an evaluation's page. Each is as narrow as a phone."""

import base64
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from poolcast.contract.evaluation import Forecaster
from poolcast.evaluation.result import Evaluated
from poolcast.numerics.kernel import Floats
from poolcast.reports.labels import labels_for, shown
from poolcast.reports.style import COLOURS, FAINT, INK, colour, figure, number, render

Picture = tuple[str, str]
"""Its title, and its data."""

_WIDTH = 4.2  # inches
_WORST_SERIES = 6
_MOST_POINTS = 200
_MARKERS = "os^vPD"


def _embedded(drawn: Figure) -> str:
    """As an image, so that nothing in it can run."""
    return "data:image/svg+xml;base64," + base64.b64encode(render(drawn, "svg")).decode()


def by_level_and_step(evaluated: Evaluated, use: Forecaster) -> list[Picture]:
    levels, ranked = np.array(evaluated.history.levels), evaluated.report.forecasters
    members = [each for each in ranked if each.kind == "member" and each.n and each is not use]

    def surplus(each: Forecaster) -> tuple[Floats, Floats]:
        assert each.calibration
        rates = np.array([coverage.rate for coverage in each.calibration.coverage.values()])
        return 100 * levels, 100 * (rates - levels)

    def errors(each: Forecaster) -> tuple[Floats, Floats]:
        steps = each.by["step"]
        return np.array(list(steps), float), np.array([own.mwql for own in steps.values()], float)

    pictures = [_lines("Actuals held less the level, in points", "level, %", surplus, use, members)]
    if len(use.by["step"]) > 1:
        pictures.append(_lines("mwql by step", "step", errors, use, members))
    return pictures


def _lines(
    title: str,
    axis: str,
    points: Callable[[Forecaster], tuple[Floats, Floats]],
    use: Forecaster,
    members: list[Forecaster],
) -> Picture:
    """Every member is drawn. Those past the colours are grey."""
    named, others = members[: len(COLOURS)], members[len(COLOURS) :]
    labels = labels_for(each.name for each in (use, *named))
    with figure(_WIDTH, 3 + 0.22 * (len(labels) + bool(others))) as drawn:
        axes = drawn.subplots()
        axes.axhline(0, color=FAINT, lw=1, ls=":")
        axes.plot(*points(use), color=INK, lw=2.5, zorder=4, label=f" {labels[use.name]} (use)")
        for i, each in enumerate(named):
            look: dict[str, Any] = {
                "marker": _MARKERS[i],
                "color": colour(i),
                "label": f" {labels[each.name]}",
            }
            axes.plot(*points(each), ms=4, lw=1.2, zorder=3, **look)
        for i, each in enumerate(others):
            label = None if i else f" {len(others)} other models"
            axes.plot(*points(each), color="#BBBBBB", lw=0.8, label=label)
        axes.set(title=title, xlabel=axis)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        drawn.legend(loc="outside lower left")
        return title, _embedded(drawn)


def worst_series(evaluated: Evaluated, name: str) -> Iterator[Picture]:
    history, anchors = evaluated.history, evaluated.anchors(name)
    errors = np.abs(anchors[1] - history.actual)
    made = ~np.isnan(errors)
    present = np.unique(history.series.of_row[made])
    totals = np.bincount(history.series.of_row[made], errors[made])[present]
    for series in present[np.argsort(-totals, kind="stable")[:_WORST_SERIES]]:
        rows = np.flatnonzero(made & (history.series.of_row == series))
        rows = rows[np.argsort(-history.origin[rows], kind="stable")]  # the latest origin shows
        rows = rows[np.unique(history.period[rows], return_index=True)[1]][-_MOST_POINTS:]
        periods, (low, median, high) = history.period[rows], anchors[:, rows]
        title, ends = shown(history.series.names[series], 36), np.unique(rows[[0, -1]])
        with figure(_WIDTH, 2.2) as drawn:
            axes = drawn.subplots()
            axes.fill_between(periods, low, high, color=colour(0), alpha=0.25, lw=0)
            axes.plot(periods, median, color=colour(0), lw=1.2)
            axes.plot(periods, history.actual[rows], ".", color=INK, ms=4)
            dates = map(history.calendar.clock.text, history.moment[ends])
            axes.set_xticks(history.period[ends], list(dates))
            axes.yaxis.set_major_formatter(lambda value, _: number(value))
            axes.set_title(title)
            picture = _embedded(drawn)
        yield title, picture
