"""The routes that combine."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from poolcast.combining.tally import Tally
from poolcast.contract.messages import Combination, Forecast, StepCombination
from poolcast.contract.resolving import COMBINE_STEPS, COMBINE_TABLE
from poolcast.contract.runtime import Runtime
from poolcast.io.json.requests import COMBINING
from poolcast.pipelines import json
from poolcast.pipelines.tables import combine_tables
from poolcast.service import examples
from poolcast.service.calls import Call, heavy
from poolcast.service.keys import require_key
from poolcast.service.models import in_query, model_of, request_model
from poolcast.service.replies import reply, table_reply
from poolcast.service.routes import shapes
from poolcast.service.singles import HotRoute, serve_single
from poolcast.service.uploads import CombineForm, Upload

_KEYED = [Depends(require_key)]
hot_router = APIRouter(tags=["combine"], dependencies=_KEYED, route_class=HotRoute)
router = APIRouter(prefix="/v1/combine", tags=["combine"], dependencies=_KEYED)

_REQUEST = request_model(
    "CombineRequest", "A forecast, and how to combine it.", COMBINE_STEPS, Forecast
)
_ANSWER = model_of(Combination) | model_of(StepCombination)
_ONE = shapes.single(_REQUEST, _ANSWER, examples.COMBINE)
_BATCH = shapes.batch("Combine", model_of(Forecast), COMBINE_STEPS, _ANSWER, examples.COMBINE_BATCH)
_TABLE = shapes.table(CombineForm)


@hot_router.post(
    "/v1/combine", summary="Combine one forecast", operation_id="combine_one", **_ONE.route
)
async def combine_one(request: Request) -> Response:
    """Validate the members, pool their quantiles, and say who took part and whether they agree.

    For a picture of the answer, choose image/png as the media type under Responses.
    """
    return await serve_single(Call(request, _ONE), COMBINING, json.combine_one, together=True)


@router.post("/batch", summary="Combine many forecasts", **_BATCH.route)
async def combine_batch(call: Annotated[Call, heavy(_BATCH)]) -> Response:
    """Answer each forecast as /v1/combine would. A bad one gets an error and harms no other."""
    return reply(await call.run(partial(json.combine_batch, await call.body())))


@router.post("/table", summary="Combine a table", **_TABLE.route)
async def combine_table(
    call: Annotated[Call, heavy(_TABLE)], query: Annotated[dict[str, str], in_query(COMBINE_TABLE)]
) -> Response:
    """Combine a table of CSV, Parquet or Arrow, or a form with a file for each member.

    The answer has a row for each forecast, in the format that was sent unless Accept names another.
    Its summary is in the X-Poolcast-Summary header.
    """
    sent = await Upload.receive(call, CombineForm)

    def work(runtime: Runtime, tally: Tally) -> Response:
        tally.files = sent.names()
        options = sent.options(COMBINE_TABLE, query, runtime)
        result = combine_tables(sent.forecasts, options, runtime, tally)
        return table_reply(result.table, "combined", call.formats.answer, tally)

    return await call.run(work)
