"""The routes under /v1. Each only translates: the engine decides."""

from poolcast.contract.media import JSON
from poolcast.contract.messages import Batch, Combination, Combinations
from poolcast.contract.tables import TableCombining
from poolcast.contract.text import from_text
from poolcast.documents import combine
from poolcast.service import examples, uploads
from poolcast.service.operation import Call, Operation, Reply, json_reply
from poolcast.tables.combine import combine_tables


def combine_one(call: Call) -> Reply:
    """Validate the members, pool their quantiles, and say who took part and whether they agree."""
    return json_reply(combine.combine_one(call.body, call.runtime, call.tally))


def combine_batch(call: Call) -> Reply:
    """Answer each forecast as /v1/combine would. A bad one gets an error and harms no other."""
    return Reply(combine.combine_batch(call.body, call.runtime, call.tally))


def combine_table(call: Call) -> Reply:
    """Combine a table of CSV, Parquet or Arrow, or a form with a file for each member.

    The answer has a row for each forecast, in the format that was sent unless Accept names another.
    Its summary is in the X-Poolcast-Summary header.
    """
    options = from_text(TableCombining, call.query)
    (forecasts,) = uploads.sources(call, "forecasts")
    return uploads.table_reply(call, combine_tables(forecasts, options, call.runtime, call.tally))


OPERATIONS = [
    Operation(
        "/v1/combine",
        "Combine one forecast",
        combine_one,
        takes={JSON: combine.ONE.body},
        gives={JSON: Combination},
        options=combine.ONE.options,
        examples=examples.COMBINE,
        single=True,
        handle_together=combine.combine_together,
    ),
    Operation(
        "/v1/combine/batch",
        "Combine many forecasts",
        combine_batch,
        takes={JSON: Batch},
        gives={JSON: Combinations},
        options=combine.MANY.options,
        examples=examples.COMBINE_BATCH,
    ),
    Operation(
        "/v1/combine/table",
        "Combine a table",
        combine_table,
        takes=uploads.TABLES_IN | uploads.form(forecasts="One table, or one for each member."),
        gives=uploads.TABLES_OUT,
        options=TableCombining,
        examples=examples.COMBINE_TABLE,
    ),
]
