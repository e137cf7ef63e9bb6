"""Flags made from options, and errors that speak of flags."""

import inspect
import traceback
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError
from poolcast.contract.text import shape_of
from poolcast.contract.wording import Option, as_flag

NOTHING_DONE = 2

Command = Callable[..., None]
_METAVARS = {"array": "A,B,…", "object": "A=2,B=1|FILE", "number": "NUMBER", "integer": "N"}


def with_flags(fields: Mapping[str, FieldInfo]) -> Callable[[Command], Command]:
    """Give a command a flag for each option. Those that were set reach its ``**flags``, as text."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            unset = [name for name in fields if given.get(name) is None]
            try:
                command(**{name: value for name, value in given.items() if name not in unset})
            except PoolcastError as error:
                for fault in error.faults:
                    typer.echo(f"error ({fault.code}): {fault.spelled(as_flag)}", err=True)
                raise typer.Exit(NOTHING_DONE) from None
            except (typer.Exit, typer.Abort):
                raise
            except Exception as error:  # Python would exit with 1, which means "written"
                traceback.print_exc()
                typer.echo(f"error ({Code.INTERNAL_ERROR}): the run broke off: {error!r}", err=True)
                raise typer.Exit(NOTHING_DONE) from None

        own = list(inspect.signature(command).parameters.values())[:-1]
        flags = [_flag(name, field) for name, field in fields.items()]
        run.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + flags}
        return run

    return decorate


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    shape = shape_of(field)
    about = shape["description"]
    default, flag = shape.get("default"), as_flag(Option(name))
    if shape.get("type") == "boolean":
        switch = f"{flag}/--no-{flag[2:]}" if default is not False else flag
        annotation: Any = Annotated[bool | None, typer.Option(switch, help=about)]
    else:
        if "enum" in shape:
            about += f" One of: {', '.join(shape['enum'])}."
        metavar = _METAVARS.get(shape.get("type", ""), "TEXT")
        annotation = Annotated[str | None, typer.Option(flag, help=about, metavar=metavar)]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=None, annotation=annotation)
