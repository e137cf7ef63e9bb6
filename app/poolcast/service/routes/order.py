"""The routes that order."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from poolcast.combining.tally import Tally
from poolcast.contract.media import HTML
from poolcast.contract.messages import Forecast
from poolcast.contract.orders import Order, Policy
from poolcast.contract.resolving import ORDER, ORDER_TABLE, Accepted
from poolcast.contract.runtime import Runtime
from poolcast.io.json.requests import ORDERING
from poolcast.pipelines import json
from poolcast.pipelines.orders import TermTables, order_page, order_tables
from poolcast.service import examples
from poolcast.service.calls import Call, heavy
from poolcast.service.keys import require_key
from poolcast.service.models import in_query, model_of, request_model
from poolcast.service.replies import reply, summed_reply, table_reply
from poolcast.service.routes import shapes
from poolcast.service.singles import serve_single
from poolcast.service.uploads import OrderForm, Upload

router = APIRouter(prefix="/v1/order", tags=["order"], dependencies=[Depends(require_key)])

_REQUEST = request_model("OrderRequest", "A forecast, and the order's terms.", ORDER, Forecast)
_ITEM = request_model(
    "Item", "A forecast, with any terms of its own.", Accepted((Policy,)), Forecast
)
_ONE = shapes.single(_REQUEST, model_of(Order), examples.ORDER)
_BATCH = shapes.batch("Order", _ITEM, ORDER, model_of(Order), examples.ORDER_BATCH)
_TABLE = shapes.table(OrderForm, HTML)


@router.post("", summary="Order for one item", **_ONE.route)
async def order_one(request: Request) -> Response:
    """Total each member over the cover, combine the totals, and order up to the service level.

    For a picture of the answer, choose image/png as the media type under Responses.
    """
    return await serve_single(Call(request, _ONE), ORDERING, json.order_one)


@router.post("/batch", summary="Order for many items", **_BATCH.route)
async def order_batch(call: Annotated[Call, heavy(_BATCH)]) -> Response:
    """Answer each item as /v1/order would. An item may carry its own stock and terms."""
    return reply(await call.run(partial(json.order_batch, await call.body())))


@router.post("/table", summary="Order from tables", **_TABLE.route)
async def order_table(
    call: Annotated[Call, heavy(_TABLE)], query: Annotated[dict[str, str], in_query(ORDER_TABLE)]
) -> Response:
    """Order from a table of forecasts or a form that adds `items`, `open_orders` and `actuals`.

    The answer has a row for each item or, as text/html, is a page to review them on. The query
    gives the default terms.
    """
    sent = await Upload.receive(call, OrderForm)

    def work(runtime: Runtime, tally: Tally) -> Response:
        tally.files = sent.names()
        options = sent.options(ORDER_TABLE, query, runtime)
        terms = TermTables(*map(sent.optional, TermTables._fields))
        for_page = call.formats.answer == HTML
        table = order_tables(
            sent.forecasts, terms, options, runtime, tally, for_page=for_page
        ).table
        if for_page:
            return summed_reply(order_page(table, tally), "orders", HTML, tally)
        return table_reply(table, "orders", call.formats.answer, tally)

    return await call.run(work)
