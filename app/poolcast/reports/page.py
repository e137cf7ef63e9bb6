"""An evaluation as one HTML page that needs nothing else."""

import base64
from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from poolcast.contract.evaluation import Evaluation, Forecaster
from poolcast.evaluation.result import Evaluated
from poolcast.reports.style import FAINT, INK, colour, figure, render, shown
from poolcast.reports.summary import sections

_MOST_LINES = 6
_WORST_SERIES = 6
_MOST_POINTS = 200
_MARKERS = "os^vPD"


def html_report(evaluated: Evaluated) -> bytes:
    report = evaluated.report
    scored = _featured(report)
    pictures = {}
    if scored:
        pictures["Calibration, and error by step"] = _calibration_and_steps(
            scored, evaluated.history.levels
        )
        pictures[f"The series that {scored[0].name} got most wrong"] = _worst_series(
            evaluated, scored[0].name
        )
    source = files("poolcast.reports").joinpath("page.html").read_text(encoding="utf-8")
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(source)
    return template.render(report=report, sections=sections(report), pictures=pictures).encode()


def _featured(report: Evaluation) -> list[Forecaster]:
    """The winner, the best of each kind, and then the best of the rest."""
    scored = [each for each in report.forecasters if each.n]
    leaders = {each.kind: each.name for each in reversed(scored)}.values()
    scored.sort(key=lambda each: (each.name != report.verdict.winner, each.name not in leaders))
    return scored[:_MOST_LINES]


def _embedded(drawn: Figure) -> str:
    """As an image, so that nothing in it can run."""
    return "data:image/svg+xml;base64," + base64.b64encode(render(drawn, "svg")).decode()


def _calibration_and_steps(forecasters: list[Forecaster], levels: list[float]) -> str:
    with figure(10, 3.8) as drawn:
        left, right = drawn.subplots(1, 2)
        left.axhline(0, color=FAINT, lw=1, ls=":")
        for i, each in enumerate(forecasters):
            assert each.calibration
            style = f"{_MARKERS[i]}-"
            rates = np.array([coverage.rate for coverage in each.calibration.coverage.values()])
            left.plot(levels, 100 * (rates - levels), style, color=colour(i), ms=4, lw=1.2)
            steps = each.by["step"]
            errors = np.array([part.mwql for part in steps.values()], float)
            right.plot(
                list(map(int, steps)),
                errors,
                style,
                color=colour(i),
                ms=4,
                lw=1.2,
                label=f" {shown(each.name)}",
            )
        left.set(title="Coverage less the level, in points (0 is right)", xlabel="level")
        right.set(title="mwql by step", xlabel="step")
        right.xaxis.set_major_locator(MaxNLocator(integer=True))
        right.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=9)
        return _embedded(drawn)


def _worst_series(evaluated: Evaluated, name: str) -> str:
    history, anchors = evaluated.history, evaluated.anchors[name]
    errors = np.abs(anchors[1] - history.actual)
    made = ~np.isnan(errors)
    present = np.unique(history.series.of_row[made])
    totals = np.bincount(history.series.of_row[made], errors[made])[present]
    worst = present[np.argsort(-totals, kind="stable")[:_WORST_SERIES]]
    lines = (len(worst) + 1) // 2
    with figure(10, 2.3 * lines + 0.3) as drawn:
        for i, series in enumerate(worst):
            rows = np.flatnonzero(made & (history.series.of_row == series))
            rows = rows[np.argsort(-history.origin[rows], kind="stable")]  # the latest origin shows
            rows = rows[np.unique(history.period[rows], return_index=True)[1]][-_MOST_POINTS:]
            axes: Axes = drawn.add_subplot(lines, min(len(worst), 2), i + 1)
            periods, (low, median, high) = history.period[rows], anchors[:, rows]
            axes.fill_between(
                periods, low, high, color=colour(0), alpha=0.25, lw=0, label="p10 to p90"
            )
            axes.plot(periods, median, color=colour(0), lw=1.2, label="median")
            axes.plot(periods, history.actual[rows], ".", color=INK, ms=4, label="actual")
            ticks = rows[np.unique(np.linspace(0, len(rows) - 1, 3).astype(int))]
            axes.set_xticks(
                history.period[ticks],
                [history.calendar.clock.text(m) for m in history.moment[ticks]],
                size=9,
            )
            axes.set_title(shown(history.series.names[series], 50), size=10)
        drawn.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
        return _embedded(drawn)
