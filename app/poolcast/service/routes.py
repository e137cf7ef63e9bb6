"""The routes under /v1. Each only translates: the engine decides."""

from typing import Literal

from poolcast.contract.evaluation import Evaluation
from poolcast.contract.history import Evaluating, Fitting, PastRows, RawPastRows
from poolcast.contract.media import CSV, HTML, JSON, PNG, SVG
from poolcast.contract.messages import Batch, Combination, StepCombination
from poolcast.contract.orders import Order, OrderBatch
from poolcast.contract.recipe import Recipe
from poolcast.contract.tables import TableCombining, TableOrdering
from poolcast.contract.text import AnyOptions
from poolcast.documents import combine, order
from poolcast.documents.parsing import RequestReader
from poolcast.service import examples, uploads
from poolcast.service.negotiation import bare
from poolcast.service.operation import Call, Operation, Reply, Results, json_reply
from poolcast.service.uploads import Upload, table_reply
from poolcast.tables.combine import combine_tables
from poolcast.tables.learning import evaluate_tables, fit_tables, render_evaluation, rows_as_source
from poolcast.tables.order import order_tables
from poolcast.tables.table import Source


def combine_one(call: Call) -> Reply:
    """Validate the members, pool their quantiles, and say who took part and whether they agree.

    For a picture of the answer, choose image/png as the media type under Responses.
    """
    if call.answer_type != JSON:
        return _picture(call, "combine")
    return json_reply(combine.combine_one(call.body, call.runtime, call.tally))


def combine_batch(call: Call) -> Reply:
    """Answer each forecast as /v1/combine would. A bad one gets an error and harms no other."""
    return Reply(combine.combine_batch(call.body, call.runtime, call.tally))


def combine_table(call: Call) -> Reply:
    """Combine a table of CSV, Parquet or Arrow, or a form with a file for each member.

    The answer has a row for each forecast, in the format that was sent unless Accept names another.
    Its summary is in the X-Poolcast-Summary header.
    """
    sent = Upload(call, TableCombining)
    return table_reply(call, combine_tables(sent.forecasts, sent.options, call.runtime, call.tally))


def order_one(call: Call) -> Reply:
    """Total each member over the cover, combine the totals, and order up to the service level.

    For a picture of the answer, choose image/png as the media type under Responses.
    """
    if call.answer_type != JSON:
        return _picture(call, "order")
    return json_reply(order.order_one(call.body, call.runtime, call.tally))


def order_batch(call: Call) -> Reply:
    """Answer each item as /v1/order would. An item may carry its own stock and terms."""
    return Reply(order.order_batch(call.body, call.runtime, call.tally))


def order_table(call: Call) -> Reply:
    """Order from a table of forecasts or, for each item's own terms, a form that adds `items`.

    The answer has a row for each item and origin. The query gives the default terms.
    """
    sent = Upload(call, TableOrdering, "items")
    tables = sent.forecasts, sent.optional("items")
    return table_reply(call, order_tables(*tables, sent.options, call.runtime, call.tally))


def evaluate(call: Call) -> Reply:
    """Compare every member, every method and any recipe on past forecasts and their actuals.

    Send a form of files with options in the query, or JSON with options in the body.
    """
    evaluated = evaluate_tables(*_history(call, _EVALUATE), call.runtime, call.tally)
    form = call.answer_type.rpartition("/")[2]
    return Reply([render_evaluation(evaluated, form)], call.answer_type)


def fit(call: Call) -> Reply:
    """Learn a recipe from past forecasts and their actuals, sent as for /v1/evaluate.

    Nothing is stored: keep the answer, and give it as `recipe` to other routes.
    """
    return Reply([fit_tables(*_history(call, _FIT), call.runtime, call.tally).to_json()])


def _picture(call: Call, operation: Literal["combine", "order"]) -> Reply:
    from poolcast.documents.pictures import picture  # Matplotlib is slow to load

    form: Literal["svg", "png"] = "svg" if call.answer_type == SVG else "png"
    return Reply([picture(operation, call.body, form, call.runtime, call.tally)], call.answer_type)


def _history(
    call: Call, reader: RequestReader[RawPastRows, AnyOptions, AnyOptions]
) -> tuple[list[Source], Source, AnyOptions]:
    if bare(call.content_type) != JSON:
        sent = Upload(call, reader.options, "actuals")
        return sent.forecasts, sent.required("actuals"), sent.options
    rows, options = reader.read(call.body, call.runtime)
    forecasts = rows_as_source("forecasts", rows.forecasts, call.runtime)
    return [forecasts], rows_as_source("actuals", rows.actuals, call.runtime), options


_EVALUATE = RequestReader(RawPastRows, Evaluating, lambda options: options)
_FIT = RequestReader(RawPastRows, Fitting, lambda options: options)
_PICTURES = dict.fromkeys((PNG, SVG), uploads.FILE)
_FORECASTS = "One table, or one for each member."
_RECIPE = "A recipe's file, in place of a name in the query."
_ACTUALS = "series, date, actual, and optionally stockout."

OPERATIONS = [
    Operation(
        "/v1/combine",
        "Combine one forecast",
        combine_one,
        takes={JSON: combine.ONE.body},
        gives={JSON: (Combination, StepCombination)} | _PICTURES,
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
        gives={JSON: Results((Combination, StepCombination))},
        options=combine.MANY.options,
        examples=examples.COMBINE_BATCH,
    ),
    Operation(
        "/v1/combine/table",
        "Combine a table",
        combine_table,
        takes=uploads.TABLES_IN | uploads.form(_FORECASTS, recipe=_RECIPE),
        gives=uploads.TABLES_OUT,
        options=TableCombining,
        examples=examples.COMBINE_TABLE,
    ),
    Operation(
        "/v1/order",
        "Order for one item",
        order_one,
        takes={JSON: order.ONE.body},
        gives={JSON: Order} | _PICTURES,
        options=order.ONE.options,
        examples=examples.ORDER,
        single=True,
    ),
    Operation(
        "/v1/order/batch",
        "Order for many items",
        order_batch,
        takes={JSON: OrderBatch},
        gives={JSON: Results((Order,))},
        options=order.MANY.options,
        examples=examples.ORDER_BATCH,
    ),
    Operation(
        "/v1/order/table",
        "Order from tables",
        order_table,
        takes=uploads.TABLES_IN
        | uploads.form(
            _FORECASTS,
            recipe=_RECIPE,
            items="A row for each series: on_hand, lead_time and so on.",
        ),
        gives=uploads.TABLES_OUT,
        options=TableOrdering,
        examples=examples.COMBINE_TABLE,
    ),
    Operation(
        "/v1/evaluate",
        "Compare forecasters on past forecasts",
        evaluate,
        takes={JSON: PastRows}
        | uploads.form(_FORECASTS, ("actuals",), actuals=_ACTUALS, recipe=_RECIPE),
        gives={JSON: Evaluation, HTML: {"type": "string"}, CSV: {"type": "string"}},
        options=Evaluating,
        examples=examples.HISTORY,
    ),
    Operation(
        "/v1/fit",
        "Learn a recipe from past forecasts",
        fit,
        takes={JSON: PastRows} | uploads.form(_FORECASTS, ("actuals",), actuals=_ACTUALS),
        gives={JSON: Recipe},
        options=Fitting,
        examples=examples.HISTORY,
    ),
]
