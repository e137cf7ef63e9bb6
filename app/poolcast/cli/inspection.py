"""The inspect command."""

from typing import Any

import typer

from poolcast.cli import terminal
from poolcast.cli.files import open_sources, read_flags
from poolcast.combining.tally import Tally
from poolcast.contract.resolving import INSPECT, resolve
from poolcast.contract.wording import as_flag, spell
from poolcast.io.files.table import Reader
from poolcast.io.tables.panel import read_panel


def inspect(files: list[str], flags: dict[str, Any]) -> None:
    tally = Tally()
    options = resolve(INSPECT, read_flags(INSPECT, flags, tally))
    reader = Reader(tally=tally, reading=options.reading)
    panel = read_panel(open_sources(files, tally), options, reader)
    for line in panel.description.lines():
        typer.echo(spell(line, as_flag))
    tally.preface = None  # it has just been said
    terminal.say_notes(tally)
