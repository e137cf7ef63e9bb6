"""What a table's result will take, judged before it is worked out."""

from poolcast.combining.plan import Plan
from poolcast.contract.runtime import Runtime
from poolcast.io.tables.panel import Panel

# Bytes
_FIGURE, _REPORT, _HUB_ROW, _CAMP = 12, 100, 24, 72
_ORDER_FIGURES = 24


def check_combined(panel: Panel, plan: Plan, runtime: Runtime) -> None:
    count, levels, keys = len(panel.forecasts), len(plan.labels), panel.keys.frame.estimated_size()
    runtime.check_size(count, 1, plan.most_levels)
    if plan.options.writing.output_layout == "hubverse":
        size = levels * (keys + _HUB_ROW * count)
    else:
        size = keys + count * (_FIGURE * levels + _size_of_report(panel, plan))
    runtime.check_growth(size, panel.size, "the answer")


def check_ordered(panel: Panel, items: int, plan: Plan, runtime: Runtime) -> None:
    options, members = plan.options, len(plan.roster(panel.forecasts.names).names)
    figures = _ORDER_FIGURES + len(options.output.output_levels or ())
    figures += members + 2 * len(options.scenarios.named())
    # The working has room for a camp for each member.
    row = _FIGURE * figures + _size_of_report(panel, plan) + _CAMP * members
    runtime.check_growth(items * row, panel.size, "the answer and its working")


def _size_of_report(panel: Panel, plan: Plan) -> int:
    """A row's report names every member, even one that the row lacks."""
    names = plan.roster(panel.forecasts.names).names
    return _REPORT + sum(len(name.encode()) + len(":missing;") for name in names)
