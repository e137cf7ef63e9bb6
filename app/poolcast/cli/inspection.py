"""The inspect command."""

from typing import Any

import typer

from poolcast.cli import terminal
from poolcast.cli.files import open_sources, read_flags
from poolcast.combining.tally import Tally
from poolcast.contract.resolving import INSPECT, resolve
from poolcast.contract.wording import as_flag, spell
from poolcast.pipelines.inspection import inspect_tables


def inspect(files: list[str], flags: dict[str, Any]) -> None:
    tally = Tally()
    options = resolve(INSPECT, read_flags(INSPECT, flags, tally))
    for line in inspect_tables(open_sources(files, tally), options, tally):
        typer.echo(spell(line, as_flag))
    terminal.say_notes(tally)
