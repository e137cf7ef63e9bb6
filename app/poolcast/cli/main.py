"""The commands."""

import atexit
import gc
from typing import Annotated, Any

import typer

from poolcast import __version__
from poolcast.cli.flags import with_flags
from poolcast.contract.resolving import COMBINE_TABLE, EVALUATE, FIT, INSPECT, ORDER_TABLE
from poolcast.contract.serving import Serving

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"poolcast {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Combine quantile forecasts, and tell whether the members agree."""
    # Commands load many objects that live until exit, and make few cycles.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


Forecasts = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, Parquet, Arrow or Excel tables, or one JSON request. - is standard input.",
    ),
]
Output = Annotated[
    str,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .xlsx, .parquet, .arrow or .json file or, for orders, an .html page. "
        "Default: CSV on standard output.",
        show_default=False,
    ),
]


Plot = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Also draw the one forecast or item given, as .svg or .png."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster. The files must be Parquet."),
]
Actuals = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="A table of series, date, actual and maybe stockout. Default: the forecasts' own y.",
    ),
]
OwnTerms = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="A row for each series with its own order terms."),
]
Past = Annotated[list[str], typer.Argument(metavar="FILE...", help="Tables of past forecasts.")]


@app.command()
@with_flags(COMBINE_TABLE.fields)
def combine(
    files: Forecasts,
    output: Output = "-",
    plot: Plot = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Combine each forecast's members.

    Exit status: 0 all done, 1 written but some forecasts failed, 2 nothing could be done.
    """
    from poolcast.cli.forecasts import Job

    Job("combine", files, flags).run(output, plot, scheduler)


@app.command()
@with_flags(ORDER_TABLE.fields)
def order(
    files: Forecasts,
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A row for each series with its own stock and terms."),
    ] = None,
    open_orders: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A row for each delivery on its way: series, quantity, step or due.",
        ),
    ] = None,
    actuals: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Recent sales and stockouts, to guide the review."),
    ] = None,
    output: Output = "-",
    plot: Plot = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Turn forecasts into purchase quantities. The flags give each item's default terms.

    Exit status: 0 all done, 1 written but some items failed, 2 nothing could be done.
    """
    from poolcast.cli.forecasts import Job

    Job("order", files, flags, items, open_orders, actuals).run(output, plot, scheduler)


@app.command()
@with_flags(EVALUATE.fields)
def evaluate(
    files: Past,
    actuals: Actuals = None,
    items: OwnTerms = None,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A .json, .html or .csv report; - is JSON."
        ),
    ] = None,
    replay: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Also write each item's replayed orders, as a table."),
    ] = None,
    **flags: Any,
) -> None:
    """Compare every member, every method and any recipe on past forecasts.

    Exit status: 0 done, 1 the gate did not win, 2 nothing could be done.
    """
    from poolcast.cli import history

    history.evaluate(files, actuals, items, output, replay, flags)


@app.command()
@with_flags(FIT.fields)
def fit(
    files: Past,
    actuals: Actuals = None,
    items: OwnTerms = None,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The recipe's .json file.")
    ] = "-",
    **flags: Any,
) -> None:
    """Learn weights, calibration and the correlation between steps from past forecasts.

    With order terms, also tune the orders on a replay of the past.
    """
    from poolcast.cli import history

    history.fit(files, actuals, items, output, flags)


@app.command()
@with_flags(INSPECT.fields)
def inspect(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Tables of forecasts.")],
    **flags: Any,
) -> None:
    """Say how these tables will be read, and what will be skipped, without computing."""
    from poolcast.cli import inspection

    inspection.inspect(files, flags)


@app.command()
@with_flags(Serving.model_fields)
def serve(**flags: Any) -> None:
    """Run the HTTP service. Each flag is also a variable: --port is POOLCAST_PORT.

    Set POOLCAST_API_KEYS to require one of these keys, separated by commas.
    """
    from poolcast.service import server

    server.serve(flags)


@app.command()
def warm() -> None:
    """Compile the kernels now, rather than on first use."""
    from poolcast.cli import terminal
    from poolcast.service.warmup import warm_up

    with terminal.progress("Compiling"):
        warm_up()
