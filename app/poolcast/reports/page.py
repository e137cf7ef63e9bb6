"""An evaluation as one HTML page that needs nothing else."""

import json

from poolcast.evaluation.result import Evaluated
from poolcast.reports.plotting import HOW_TO_INSTALL, can_plot
from poolcast.reports.summary import TERMS, sections
from poolcast.reports.templates import filled

_FIRST_ROWS = 12


def html_report(evaluated: Evaluated) -> bytes:
    report, advice = evaluated.report, evaluated.report.advice
    use = next((each for each in report.forecasters if advice and each.name == advice.use), None)
    calibration, worst = [], []
    if use and use.n and can_plot():
        from poolcast.reports import charts

        calibration = charts.by_level_and_step(evaluated, use)
        worst = list(charts.worst_series(evaluated, use.name))
    return filled(
        "page.html",
        report=report,
        advice=advice,
        files=evaluated.files,
        options=json.dumps(advice.options, ensure_ascii=False) if advice else "",
        sections=sections(report),
        first_rows=_FIRST_ROWS,
        calibration=calibration,
        worst=worst,
        how_to_get_charts=None if can_plot() else HOW_TO_INSTALL,
        terms=TERMS,
    )
