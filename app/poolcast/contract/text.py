"""Options written as text, as in flags and query strings."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar

from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.options import Options

AnyOptions = TypeVar("AnyOptions", bound=Options)


def shape_of(model: type[Options], name: str) -> dict[str, Any]:
    """The JSON schema of one option, without its null alternative."""
    schema = _schemas(model)[name]
    return {**schema, **schema.get("anyOf", [{}])[0]}


@cache
def _schemas(model: Any) -> dict[str, dict[str, Any]]:
    return dict(model.model_json_schema()["properties"])


def from_text(model: type[AnyOptions], given: Mapping[str, Any]) -> AnyOptions:
    """Parse options whose lists are written ``0.1,0.9`` and whose mappings ``A=2,B=1``."""
    values = {
        name: _split(name, text, shape_of(model, name))
        if isinstance(text, str) and name in model.model_fields
        else text
        for name, text in given.items()
    }
    return model.parse(values, strict=False)


def _split(name: str, text: str, shape: dict[str, Any]) -> Any:
    kinds = {each.get("type") for each in shape.get("anyOf", ())}
    kind = "object" if "object" in kinds and "=" in text else shape.get("type")
    if kind == "array":
        if shape["items"].get("type") == "integer":
            text = re.sub(r"\b(\d{1,4})-(\d{1,4})\b", _spelled_out, text, count=20)
        return [_split(name, item.strip(), shape["items"]) for item in text.split(",")]
    if kind == "object":
        pairs = [item.rpartition("=") for item in text.split(",")]
        numbers = {key.strip(): _split(name, value, {"type": "number"}) for key, _, value in pairs}
        if "" in numbers or len(numbers) < len(pairs):
            fix = "Write NAME=NUMBER once for each name, as in A=2,B=1"
            raise PoolcastError.of("invalid_option", f"`{name}`", f"got {quote(text)}", fix)
        return numbers
    if kind in ("number", "integer") and "_" in text:  # Python would read 1_0 as 10
        raise PoolcastError.of("invalid_option", f"`{name}`", f"got {quote(text)}", "Write digits")
    return text


def _spelled_out(span: re.Match[str]) -> str:
    return ",".join(map(str, range(int(span[1]), int(span[2]) + 1)))
