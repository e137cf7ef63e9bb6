"""What a command tells the person who ran it. It all goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from numba.core import event

from poolcast.combining.tally import Tally
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import as_flag

SOME_FAILED = 1


class _Compiling(event.Listener):
    """Explains the pause, once."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._told = tell, False

    def on_start(self, started: event.Event) -> None:
        if not self._told:
            self._told = True
            self._tell("Compiling what this command needs, which happens only once.")

    def on_end(self, ended: event.Event) -> None:
        pass


@contextmanager
def progress(doing: str) -> Iterator[Runtime]:
    """A runtime whose progress shows as a bar, if there is a terminal to show it on."""
    if not sys.stderr.isatty():
        yield Runtime()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        with event.install_listener("numba:compile", _Compiling(bar.console.print)):
            yield Runtime(
                progress=lambda done, total: bar.update(task, completed=done, total=total)
            )


def say(text: str) -> None:
    typer.echo(text, err=True)


def say_notes(tally: Tally) -> None:
    for note in tally.notes(as_flag):
        say(f"note: {note}")


def close(tally: Tally, done: str) -> None:
    """Sum up, and exit with the status that fits."""
    summary = tally.summary(as_flag)
    say_notes(tally)
    changes = {"repaired": summary.repaired, "clipped": summary.clipped}
    counts = {done: summary.combined, "degraded": summary.degraded}
    counts |= {word: count for word, count in changes.items() if count}
    counts["flagged"] = summary.flagged
    if summary.needs_review is not None:
        counts["to review"] = summary.needs_review
    counts["failed"] = summary.failed
    say(", ".join(f"{count:,} {word}" for word, count in counts.items()))
    if summary.exclusions:
        say(
            "members left out: "
            + ", ".join(f"{n:,} {why}" for why, n in summary.exclusions.items())
        )
    if summary.failed:
        ((code, count),) = tally.errors.most_common(1)
        say(f"commonest failure ({code}, {count:,}): {summary.commonest_error}")
        raise typer.Exit(SOME_FAILED)
