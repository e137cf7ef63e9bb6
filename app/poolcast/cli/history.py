"""The evaluate and fit commands."""

from typing import Any, cast, get_args

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from poolcast.cli import terminal
from poolcast.cli.files import (
    STANDARD,
    Destination,
    inputs_of,
    open_optional,
    open_sources,
    read_flags,
)
from poolcast.combining.tally import Tally
from poolcast.contract.errors import printable
from poolcast.contract.evaluation import Evaluation
from poolcast.contract.resolving import EVALUATE, FIT, resolve
from poolcast.io.files.writing import Format, write_table
from poolcast.io.tables.comparison import replay_table
from poolcast.pipelines.history import PastTables, evaluate_tables, fit_tables, render_evaluation
from poolcast.reports.summary import sections

_GATE_CLOSED = 1
_WARNINGS_SHOWN = 5


def evaluate(
    files: list[str],
    actuals: str | None,
    items: str | None,
    output: str | None,
    replay: str | None,
    flags: dict[str, Any],
) -> None:
    tally, inputs = Tally(), inputs_of(flags, *files, actuals, items)
    destination = Destination(output, ["json", "html", "csv"], inputs) if output else None
    for_replay = Destination(replay, get_args(Format), inputs) if replay else None
    tables = PastTables(open_sources(files, tally), open_optional(actuals), open_optional(items))
    given = read_flags(EVALUATE, flags, tally)
    options = resolve(EVALUATE, given | {"replay_rows": True} if replay else given)
    with terminal.progress("Evaluating") as runtime:
        evaluated = evaluate_tables(tables, options, runtime, tally)
    if destination:
        with destination.open() as sink:
            sink.write(render_evaluation(evaluated, destination.format))
    if for_replay:
        with for_replay.open() as sink:
            write_table(
                replay_table(evaluated.report), cast(Format, for_replay.format), sink, tally
            )
    terminal.say_notes(tally)
    _show(
        evaluated.report,
        Console(stderr=STANDARD in (output, replay), markup=False, emoji=False, highlight=False),
    )
    if evaluated.report.verdict.gate_passed is False:
        terminal.say(f"gate: {options.scoring.gate} does not win")
        raise typer.Exit(_GATE_CLOSED)


def _show(report: Evaluation, console: Console) -> None:
    if not console.is_terminal:
        console.width = 160  # a log has no edge, and a cut figure would mislead
    for section in sorted(sections(report), key=lambda each: not each.is_detail):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
        table.add_column(overflow="fold")
        table.add_column()
        for name in section.header:
            table.add_column(name, justify="right", overflow="fold")
        for name, kind, cells in section.rows:
            is_chosen = report.advice and name == report.advice.use
            table.add_row(*map(_text, (name, kind, *cells)), style="bold" if is_chosen else None)
        console.print(
            Text.assemble((f"{section.title}\n", "bold"), _text(section.about)), table, ""
        )
    counts = report.counts
    console.print(
        f"{counts['scored']:,} forecasts scored; {counts['no_actual']:,} had no actual. "
        f"{counts['stockout']:,} met a stockout."
    )
    for warning in report.warnings[:_WARNINGS_SHOWN]:
        console.print(_text(f"Coverage is off for {warning}."), soft_wrap=True)
    if not (advice := report.advice):
        return console.print(_text(report.verdict.text), soft_wrap=True)
    console.print("", _text(advice.headline), style="bold", soft_wrap=True, sep="\n")
    for line in (advice.p90, advice.saving, advice.sureness, f"To use it: {advice.command}"):
        console.print(_text(line), soft_wrap=True)


def _text(text: str) -> Text:
    """Names come from users' data, and must not steer the terminal."""
    return Text(printable(text))


def fit(
    files: list[str], actuals: str | None, items: str | None, output: str, flags: dict[str, Any]
) -> None:
    tally, inputs = Tally(), inputs_of(flags, *files, actuals, items)
    destination = Destination(output, ["json"], inputs)
    tables = PastTables(open_sources(files, tally), open_optional(actuals), open_optional(items))
    options = resolve(FIT, read_flags(FIT, flags, tally))
    with terminal.progress("Fitting") as runtime:
        recipe = fit_tables(tables, options, runtime, tally)
    with destination.open() as sink:
        sink.write(recipe.to_json())
    terminal.say_notes(tally)
    for line in recipe.summary:
        terminal.say(printable(line))
