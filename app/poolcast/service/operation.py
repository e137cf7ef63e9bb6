"""What a route declares. The endpoint that serves it and its OpenAPI entry follow from this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from poolcast.combining.tally import Tally
from poolcast.contract.media import JSON
from poolcast.contract.options import Options
from poolcast.contract.runtime import Runtime


class Call(NamedTuple):
    body: bytes | bytearray
    content_type: str
    """The whole header, with any parameters."""
    answer_type: str
    query: Mapping[str, str]
    runtime: Runtime
    tally: Tally


class Reply(NamedTuple):
    chunks: Sequence[bytes]
    media_type: str = JSON
    headers: Sequence[tuple[bytes, bytes]] = ()


def json_reply(message: Any) -> Reply:
    return Reply([msgspec.json.encode(message)])


HandleTogether = Callable[[Sequence[bytearray], Runtime, Tally], Sequence[Any]]
"""Returns a message or a PoolcastError for each body."""


class Results(NamedTuple):
    """Stands for the answer to a batch: for each forecast, one of these messages or a Failure."""

    forms: tuple[Any, ...]


class Example(NamedTuple):
    summary: str
    value: Any
    media_type: str = JSON
    status: int = 200


@dataclass(frozen=True)
class Operation:
    path: str
    summary: str
    handle: Callable[[Call], Reply]
    """Its docstring describes the route."""
    takes: Mapping[str, Any]
    """By media type: a message, which has ``options`` beside it, or a JSON schema."""
    gives: Mapping[str, Any]
    """By media type, the default first: a message or a JSON schema."""
    options: type[Options]
    """They are in the query, unless the body is JSON."""
    examples: Mapping[str, Example] = field(default_factory=dict)
    single: bool = False
    """Whether it takes one forecast, so that a small body means little work."""
    handle_together: HandleTogether | None = None
    """Answers several small JSON bodies at once, quickly enough to run on the event loop."""
