"""The routes under /v1. Each only translates: the engine decides."""

from poolcast.contract.media import JSON
from poolcast.contract.messages import Batch, Combination, Combinations, StepCombination
from poolcast.contract.orders import Order, OrderBatch, OrderResults
from poolcast.contract.tables import TableCombining, TableOrdering
from poolcast.contract.text import from_text
from poolcast.documents import combine, order
from poolcast.service import examples, uploads
from poolcast.service.operation import Call, Operation, Reply, json_reply
from poolcast.tables.combine import combine_tables
from poolcast.tables.order import order_tables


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


def order_one(call: Call) -> Reply:
    """Total each member over the cover, combine the totals, and order up to the service level."""
    return json_reply(order.order_one(call.body, call.runtime, call.tally))


def order_batch(call: Call) -> Reply:
    """Answer each item as /v1/order would. An item may carry its own stock and terms."""
    return Reply(order.order_batch(call.body, call.runtime, call.tally))


def order_table(call: Call) -> Reply:
    """Order from a table of forecasts or, for each item's own terms, a form that adds `items`.

    The answer has a row for each item and origin. The query gives the default terms.
    """
    options = from_text(TableOrdering, call.query)
    forecasts, items = uploads.sources(call, "forecasts", "items", optional=("items",))
    result = order_tables(forecasts, next(iter(items), None), options, call.runtime, call.tally)
    return uploads.table_reply(call, result)


OPERATIONS = [
    Operation(
        "/v1/combine",
        "Combine one forecast",
        combine_one,
        takes={JSON: combine.ONE.body},
        gives={JSON: (Combination, StepCombination)},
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
    Operation(
        "/v1/order",
        "Order for one item",
        order_one,
        takes={JSON: order.ONE.body},
        gives={JSON: Order},
        options=order.ONE.options,
        examples=examples.ORDER,
        single=True,
    ),
    Operation(
        "/v1/order/batch",
        "Order for many items",
        order_batch,
        takes={JSON: OrderBatch},
        gives={JSON: OrderResults},
        options=order.MANY.options,
        examples=examples.ORDER_BATCH,
    ),
    Operation(
        "/v1/order/table",
        "Order from tables",
        order_table,
        takes=uploads.TABLES_IN
        | uploads.form(
            forecasts="One table, or one for each member.",
            items="A row for each series: on_hand, lead_time and so on.",
        ),
        gives=uploads.TABLES_OUT,
        options=TableOrdering,
        examples=examples.COMBINE_TABLE,
    ),
]
