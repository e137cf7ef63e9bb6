"""The OpenAPI document, made from the operations, their messages and their options."""

import inspect
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from poolcast import __version__
from poolcast.contract.history import RecipeList
from poolcast.contract.media import JSON
from poolcast.contract.messages import Failure, Problem, Status, Summary
from poolcast.contract.options import Options
from poolcast.contract.recipe import Recipe
from poolcast.contract.text import shape_of
from poolcast.service.operation import Operation, Results
from poolcast.service.replies import PROBLEM

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ABOUT = """\
Combine the quantile forecasts of several models, and learn whether they agree or split into camps.

Open a route, choose an example, press **Try it out** and then **Execute**. Errors are
`application/problem+json` with a stable `code`."""
_SECURITY: list[Schema] = [{}, {"bearer": []}, {"header": []}]
_ERRORS = {
    400: "The body is not JSON.",
    401: "The service has API keys and none was given.",
    406: "The route cannot answer in a type that Accept allows.",
    408: "The upload stalled.",
    413: "The body, or the table in it, is past a size limit.",
    415: "The route does not take this Content-Type.",
    422: "The input was refused. Each of `errors` says where, what was found and what to do.",
    503: "The queue is full. Try again after Retry-After seconds.",
}


def openapi(operations: Iterable[Operation]) -> Schema:
    builder = _Builder()
    paths = {operation.path: {"post": builder.operation(operation)} for operation in operations}
    recipes = builder.page("recipes", "List the recipes", RecipeList, {401: _ERRORS[401]})
    paths["/v1/recipes"] = {"get": recipes["get"] | {"tags": ["fit"], "security": _SECURITY}}
    paths["/health"] = builder.page("health", "Is the process alive?", Status)
    paths["/ready"] = builder.page("ready", "Are the kernels warm?", Status, {503: "Not yet."})
    keys = {
        "bearer": {"type": "http", "scheme": "bearer", "description": "One of POOLCAST_API_KEYS."},
        "header": {
            "type": "apiKey",
            "in": "header",
            "name": "X-API-Key",
            "description": "The same.",
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "poolcast", "version": __version__, "description": _ABOUT},
        "paths": paths,
        "components": {"schemas": dict(sorted(builder.schemas.items())), "securitySchemes": keys},
    }


class _Builder:
    def __init__(self) -> None:
        self.schemas: dict[str, Schema] = {}

    def operation(self, operation: Operation) -> Schema:
        content: dict[str, Schema] = {}
        for media_type, message in operation.takes.items():
            schema = self._request(message, operation.options) if media_type == JSON else message
            examples = {
                name: {"summary": example.summary, "value": example.value}
                for name, example in operation.examples.items()
                if example.media_type == media_type
            }
            content[media_type] = {"schema": schema} | ({"examples": examples} if examples else {})
        answers = {kind: {"schema": self._message(form)} for kind, form in operation.gives.items()}
        in_query = operation.options.model_fields if set(operation.takes) != {JSON} else {}
        return {
            "operationId": operation.handle.__name__,
            "tags": [operation.path.split("/")[2]],
            "summary": operation.summary,
            "description": inspect.getdoc(operation.handle),
            "parameters": [_parameter(operation.options, name) for name in in_query],
            "requestBody": {"required": True, "content": content},
            "responses": {"200": {"description": "Done.", "content": answers}}
            | self._problems(_ERRORS),
            "security": _SECURITY,
        }

    def page(
        self, name: str, summary: str, message: Any, errors: dict[int, str] | None = None
    ) -> Schema:
        done = {"description": "Done.", "content": {JSON: {"schema": self._message(message)}}}
        responses = {"200": done} | self._problems(errors or {})
        entry = {"operationId": name, "tags": ["service"], "summary": summary}
        return {"get": entry | {"responses": responses}}

    def _problems(self, errors: dict[int, str]) -> Schema:
        content = {PROBLEM: {"schema": self._message(Problem)}}
        return {str(code): {"description": why, "content": content} for code, why in errors.items()}

    def _message(self, message: Any) -> Schema:
        if isinstance(message, dict):
            return message
        if message is Recipe:  # it is among the schemas as an option of every route
            return {"$ref": _REFERENCE.format(name="Recipe")}
        if isinstance(message, Results):
            each = self._message((*message.forms, Failure))
            results = {"type": "array", "items": each, "description": "In the order sent."}
            properties = {"results": results, "summary": self._message(Summary)}
            return {"type": "object", "properties": properties, "required": list(properties)}
        if isinstance(message, tuple):
            return {"anyOf": [self._message(each) for each in message]}
        (schema,), named = msgspec.json.schema_components([message], ref_template=_REFERENCE)
        self.schemas |= named
        return schema

    def _request(self, message: Any, options: type[Options]) -> Schema:
        fields = self.schemas[self._message(message)["$ref"].rpartition("/")[2]]
        beside = options.model_json_schema(ref_template=_REFERENCE.format(name="{model}"))
        self.schemas |= beside.get("$defs", {})
        name = f"{message.__name__}Request"
        properties = fields["properties"] | beside["properties"]
        self.schemas[name] = fields | {"title": name, "properties": properties}
        return {"$ref": _REFERENCE.format(name=name)}


def _parameter(options: type[Options], name: str) -> Schema:
    shape = shape_of(options, name)
    hint = {"array": " Separate them by commas.", "object": " Write A=2,B=1."}
    # No default in the schema: Swagger UI would send it, and it would then count as the caller's.
    schema = {key: shape[key] for key in ("type", "enum") if key in shape}
    default = shape.get("default")
    about = shape["description"] + hint.get(shape.get("type", ""), "")
    if default is not None and not isinstance(default, list):
        about += f" Default: {str(default).lower()}."
    if schema.get("type") in (*hint, None):
        schema = {"type": "string"}
    return {"name": name, "in": "query", "description": about, "schema": schema}


if __name__ == "__main__":
    from poolcast.service.routes import OPERATIONS

    documents = {"openapi": openapi(OPERATIONS), "recipe.schema": Recipe.model_json_schema()}
    for stem, document in documents.items():
        text = json.dumps(document, indent=1, ensure_ascii=False) + "\n"
        Path(sys.argv[1], f"{stem}.json").write_text(text, encoding="utf-8")
