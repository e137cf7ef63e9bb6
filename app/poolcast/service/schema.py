"""What FastAPI must be told to write the contract of routes that read their own bodies."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Response
from fastapi.encoders import jsonable_encoder
from fastapi.openapi.constants import REF_PREFIX, REF_TEMPLATE
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from poolcast.contract.media import JSON, PROBLEM
from poolcast.contract.messages import Problem
from poolcast.service.examples import Example
from poolcast.service.models import model_of

Schema = dict[str, Any]

TEXT = {"type": "string"}
FILE = {"type": "string", "format": "binary"}
FILES_READ = {
    "X-Poolcast-Files": {
        "description": "By field, the files that were read, as JSON.",
        "schema": TEXT,
    }
}
KEY_IS_OPTIONAL: Schema = {"security": [{}]}

_ERRORS = {
    400: "The body is not JSON, or not in the Content-Encoding or charset that it names.",
    401: "The service has API keys and none was given.",
    406: "The route cannot answer in a type that Accept allows.",
    408: "The upload stalled.",
    413: "The body, what it unpacks to, or its answer is past a size limit.",
    415: "The route does not take this Content-Type, charset or Content-Encoding.",
    422: "The input was refused. Each of `errors` says where, what was found and what to do.",
    503: "The queue is full, or the service is starting or stopping.",
}
_RETRY_AFTER = {
    "description": "Seconds to wait before trying again.",
    "schema": {"type": "integer"},
}
_referred_to: set[type[BaseModel]] = set()


class Media:
    """The types that a route takes and gives, for negotiating and for the contract alike.

    Each has a model or a schema. The first that it gives is its default.
    """

    def __init__(
        self,
        takes: Mapping[str, Any],
        gives: Mapping[str, Any],
        examples: Mapping[str, Example],
        headers: Schema | None = None,
    ) -> None:
        self.takes, self.gives = tuple(takes), tuple(gives)
        sent = {kind: {"schema": _schema(each)} for kind, each in takes.items()}
        for name, example in examples.items():
            shown = {"summary": example.summary, "value": example.value}
            sent[example.media_type].setdefault("examples", {})[name] = shown
        content = {kind: {} if kind == JSON else {"schema": gives[kind]} for kind in gives}
        done = {"model": gives[JSON], "content": content, "headers": headers}
        self.route: dict[str, Any] = {
            "response_class": Response,
            "response_description": "Done.",
            "responses": {200: done} | problems(*_ERRORS),
            "openapi_extra": {"requestBody": {"required": True, "content": sent}} | KEY_IS_OPTIONAL,
        }
        """The arguments of the route's decorator."""


def problems(*statuses: int) -> dict[int | str, Schema]:
    content = {PROBLEM: {"schema": _schema(model_of(Problem))}}
    return {
        status: {
            "description": _ERRORS[status],
            "content": content,
            "headers": {"Retry-After": _RETRY_AFTER} if status == 503 else None,
        }
        for status in statuses
    }


def _schema(described: type[BaseModel] | Schema) -> Schema:
    if isinstance(described, dict):
        return described
    _referred_to.add(described)
    return {"$ref": REF_PREFIX + described.__name__}


def contract_of(app: FastAPI) -> Schema:
    """FastAPI's document, with the models that it knows only by reference."""
    document = FastAPI.openapi(app)
    models = sorted(_referred_to, key=lambda model: model.__name__)
    ours = models_json_schema([(each, "validation") for each in models], ref_template=REF_TEMPLATE)
    components = document["components"]
    schemas = jsonable_encoder(ours[1]["$defs"]) | components["schemas"]
    components["schemas"] = dict(sorted(schemas.items()))
    return document
