"""What the routes for combining and for ordering have in common."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from poolcast.contract import media
from poolcast.contract.messages import Failure, Summary, TableAnswer
from poolcast.contract.resolving import Accepted
from poolcast.service import examples
from poolcast.service.examples import Example
from poolcast.service.models import answer_model, model_of, request_model
from poolcast.service.replies import TABLE_FORMATS
from poolcast.service.schema import FILE, FILES_READ, TEXT, Media
from poolcast.service.uploads import Form

_BINARY = (media.PARQUET, media.ARROW, media.ARROW_STREAM, media.EXCEL, "application/octet-stream")
_SUMMARY = {"description": "Counts and notes, as the JSON of a Summary.", "schema": TEXT}


def single(request: Any, answer: Any, shown: Mapping[str, Example]) -> Media:
    gives = {media.JSON: answer, media.PNG: FILE, media.SVG: TEXT}
    return Media({media.JSON: request}, gives, shown)


def batch(
    name: str, item: Any, accepted: Accepted, answer: Any, shown: Mapping[str, Example]
) -> Media:
    request = request_model(
        f"{name}BatchRequest",
        "Many forecasts. The options beside them hold for all.",
        accepted,
        forecasts=(list[item], Field(description="Each may have its own members.")),
    )
    results = answer_model(
        f"{name}BatchAnswer",
        "An answer or a failure for each forecast.",
        results=(list[answer | model_of(Failure)], Field(description="In the order sent.")),  # type: ignore[misc]
        summary=(model_of(Summary), Field(description="Counts over the batch.")),
    )
    return Media({media.JSON: request}, {media.JSON: results}, shown)


def table(form: type[Form], *pages: str) -> Media:
    takes = {media.FORM: form, media.CSV: TEXT} | dict.fromkeys(_BINARY, FILE)
    gives = dict.fromkeys(TABLE_FORMATS, FILE) | {
        media.CSV: TEXT,
        media.JSON: model_of(TableAnswer),
    }
    return Media(
        takes,
        gives | dict.fromkeys(pages, TEXT),
        examples.TABLE,
        {"X-Poolcast-Summary": _SUMMARY, **FILES_READ},
    )
