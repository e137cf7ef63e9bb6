"""The routes that learn from past forecasts, and the list of recipes."""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from poolcast.combining.tally import Tally
from poolcast.contract.evaluation import Evaluation
from poolcast.contract.history import PastRows, RawPastRows, RecipeList
from poolcast.contract.media import CSV, FORM, HTML, JSON
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import EVALUATE, FIT, Resolved
from poolcast.contract.runtime import Runtime
from poolcast.io.json.parsing import RequestReader
from poolcast.io.json.rows import rows_as_source
from poolcast.pipelines.history import PastTables, evaluate_tables, fit_tables, render_evaluation
from poolcast.service import examples
from poolcast.service.calls import Call, heavy
from poolcast.service.keys import require_key
from poolcast.service.models import in_query, model_of, request_model
from poolcast.service.replies import file_reply, json_reply
from poolcast.service.schema import FILES_READ, KEY_IS_OPTIONAL, TEXT, Media, problems
from poolcast.service.uploads import EvaluateForm, FitForm, Form, Upload
from poolcast.service.worker import worker_of

router = APIRouter(prefix="/v1", dependencies=[Depends(require_key)])

_ABOUT = "Past forecasts and actuals as the rows of two tables, and options."
_EVALUATE = Media(
    {FORM: EvaluateForm, JSON: request_model("EvaluateRequest", _ABOUT, EVALUATE, PastRows)},
    {JSON: model_of(Evaluation), HTML: TEXT, CSV: TEXT},
    examples.HISTORY,
    FILES_READ,
)
_FIT = Media(
    {FORM: FitForm, JSON: request_model("FitRequest", _ABOUT, FIT, PastRows)},
    {JSON: Recipe},
    examples.HISTORY,
    FILES_READ,
)
_EVALUATE_ROWS = RequestReader(RawPastRows, EVALUATE, lambda options: options)
_FIT_ROWS = RequestReader(RawPastRows, FIT, lambda options: options)


@router.post(
    "/evaluate",
    tags=["evaluate"],
    summary="Compare forecasters on past forecasts",
    **_EVALUATE.route,
)
async def evaluate(
    call: Annotated[Call, heavy(_EVALUATE)], query: Annotated[dict[str, str], in_query(EVALUATE)]
) -> Response:
    """Compare every member, every method and any recipe on past forecasts and their actuals.

    Send a form of files with options in the query, or JSON with options in the body.
    """
    read, kind = await _receive(call, EvaluateForm, _EVALUATE_ROWS, query), call.formats.answer

    def work(runtime: Runtime, tally: Tally) -> Response:
        evaluated = evaluate_tables(*read(runtime, tally), runtime, tally)
        content = render_evaluation(evaluated, kind.rpartition("/")[2])
        return file_reply(content, None if kind == JSON else "evaluation", kind, tally)

    return await call.run(work)


@router.post("/fit", tags=["fit"], summary="Learn a recipe from past forecasts", **_FIT.route)
async def fit(
    call: Annotated[Call, heavy(_FIT)], query: Annotated[dict[str, str], in_query(FIT)]
) -> Response:
    """Learn a recipe from past forecasts and their actuals, sent as for /v1/evaluate.

    Nothing is stored: keep the answer, and give it as `recipe` to other routes.
    """
    read = await _receive(call, FitForm, _FIT_ROWS, query)

    def work(runtime: Runtime, tally: Tally) -> Response:
        recipe = fit_tables(*read(runtime, tally), runtime, tally)
        return file_reply(recipe.to_json(), "recipe", JSON, tally)

    return await call.run(work)


@router.get(
    "/recipes",
    tags=["fit"],
    summary="List the recipes",
    response_model=model_of(RecipeList),
    responses=problems(401),
    openapi_extra=KEY_IS_OPTIONAL,
)
def recipes(request: Request) -> Response:
    return json_reply(RecipeList(worker_of(request).recipes.entries()))


async def _receive(
    call: Call,
    form: type[Form],
    reader: RequestReader[RawPastRows, Resolved],
    query: dict[str, str],
) -> Callable[[Runtime, Tally], tuple[PastTables, Resolved]]:
    """Receive the body. What is returned reads it, and belongs off the event loop."""
    if call.formats.sent == FORM:
        sent = await Upload.receive(call, form)
        tables = PastTables(sent.forecasts, sent.optional("actuals"), sent.optional("items"))

        def read_form(runtime: Runtime, tally: Tally) -> tuple[PastTables, Resolved]:
            tally.files = sent.names()
            return tables, sent.options(reader.accepted, query, runtime)

        return read_form
    body = await call.body()

    def read(runtime: Runtime, tally: Tally) -> tuple[PastTables, Resolved]:
        rows, options = reader.read(body, runtime)
        forecasts = rows_as_source("forecasts", rows.forecasts, runtime)
        actuals = rows_as_source("actuals", rows.actuals, runtime) if rows.actuals else None
        items = rows_as_source("items", rows.items, runtime) if rows.items else None
        return PastTables([forecasts], actuals, items), options

    return read
