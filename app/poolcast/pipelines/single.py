"""A table of just one item as the JSON request that says the same, so that it can be drawn."""

from collections.abc import Sequence
from typing import Any

from poolcast.contract.codes import Code
from poolcast.contract.encoding import encode
from poolcast.contract.errors import PoolcastError
from poolcast.contract.resolving import Resolved
from poolcast.contract.wording import Option
from poolcast.data import status
from poolcast.io.files.table import Reader, Source
from poolcast.io.tables.items import read_items
from poolcast.io.tables.panel import read_planned
from poolcast.io.tables.steps import find_items, time_columns


def as_request(sources: Sequence[Source], terms: Source | None, options: Resolved) -> bytes:
    reader = Reader(decimal=options.reading.decimal)
    panel, plan = read_planned(sources, options, reader)
    items = find_items(panel.keys, time_columns(panel.keys, options.timeline))
    if items.keys.height > 1:
        found = f"it draws one item, and the table has {items.keys.height:,}"
        raise PoolcastError.of(
            Code.INVALID_OPTION, Option("plot"), found, "Keep one series and origin"
        )

    given = plan.options.combining() | options.output.given() | {"recipe": options.recipe}
    if options.is_order:
        policy = (
            read_items(terms, items.keys, options.policy, reader).policies[0]
            if terms
            else options.policy
        )
        if isinstance(policy, PoolcastError):
            raise policy
        given |= policy.given() | options.totalling.given()

    steps = panel.forecasts.take(items.rows)
    members: list[dict[str, Any]] = []
    for i, name in enumerate(steps.names):
        rows = [
            row.tolist()
            for row, how in zip(steps.values[:, i], steps.status[:, i], strict=True)
            if how == status.USED
        ]
        whole = len(rows) == len(steps)
        members.append(
            {"name": name} | ({"steps": rows} if whole else {"error": "it lacks a step"})
        )
    group = plan.calibrator and plan.calibrator.by and panel.keys.find([plan.calibrator.by])
    title = " ".join(str(column[0]) for column in items.keys) or None
    own = {"id": title, "group": str(panel.keys.frame[group][0]) if group else None}
    return encode(own | {"members": members} | given)
