"""The commands."""

from typing import Annotated, Any

import typer

from poolcast import __version__
from poolcast.cli.flags import with_flags
from poolcast.contract.tables import TableCombining, TableOrdering
from poolcast.service.settings import Settings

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
        help="A .csv, .tsv, .parquet, .arrow or .json file. Default: CSV on standard output.",
        show_default=False,
    ),
]


@app.command()
@with_flags(TableCombining)
def combine(files: Forecasts, output: Output = "-", **flags: Any) -> None:
    """Combine each forecast's members.

    Exit status: 0 all done, 1 written but some forecasts failed, 2 nothing could be done.
    """
    from poolcast.cli import commands

    commands.combine(files, output, flags)


@app.command()
@with_flags(TableOrdering)
def order(
    files: Forecasts,
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A row for each series with its own stock and terms."),
    ] = None,
    output: Output = "-",
    **flags: Any,
) -> None:
    """Turn forecasts into purchase quantities. The flags give each item's default terms.

    Exit status: 0 all done, 1 written but some items failed, 2 nothing could be done.
    """
    from poolcast.cli import commands

    commands.order(files, items, output, flags)


@app.command()
@with_flags(Settings, hidden=("api_keys",))  # a flag would show the keys to every local user
def serve(**flags: Any) -> None:
    """Run the HTTP service. Each flag is also a variable: --port is POOLCAST_PORT.

    Set POOLCAST_API_KEYS to require one of these keys, separated by commas.
    """
    from poolcast.service import server

    server.serve(Settings.from_environment(flags))


@app.command()
def warm() -> None:
    """Compile the kernels now, rather than on first use."""
    from poolcast.service.warmup import warm_up

    warm_up()
