"""Options written as text, as in flags and query strings."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.options import description_of
from poolcast.contract.resolving import Accepted
from poolcast.contract.wording import Option

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)


_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def shape_of(field: FieldInfo) -> dict[str, Any]:
    """One option in the terms of JSON Schema. A whole schema would slow every command's start."""
    about = {"description": description_of(field), "default": field.default}
    return _shape(field.annotation) | about


def _shape(annotation: Any) -> dict[str, Any]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _shape(arguments[0])
    if origin in (Union, UnionType):
        return _shape(arguments[0]) | {"anyOf": list(map(_shape, arguments))}
    if origin is Literal:
        return {"type": "string", "enum": list(arguments)}
    items = {"items": _shape(arguments[0])} if origin is list else {}
    return {"type": _TYPES.get(origin or annotation), **items}


def from_text(accepted: Accepted, given: Mapping[str, Any]) -> dict[str, Any]:
    """The values of options whose lists are written ``0.1,0.9`` and whose mappings ``A=2,B=1``.

    Either may also be JSON, which can hold any name. Text that fits no type is left as it is, for
    ``resolve`` to refuse.
    """
    values = dict(given)
    for name, text in given.items():
        if isinstance(text, str) and name in accepted.fields:
            values[name] = _split(name, text, shape_of(accepted.fields[name]))
    return values


def _split(name: str, text: str, shape: dict[str, Any]) -> Any:
    kinds = {each.get("type") for each in shape.get("anyOf", ())}
    kind = "object" if "object" in kinds and "=" in text else shape.get("type")
    if kind in ("array", "object") and (structure := as_json(text)) is not None:
        return structure
    if kind == "array":
        if shape["items"].get("type") == "integer":
            text = re.sub(r"\b(\d{1,4})-(\d{1,4})\b", _spelled_out, text, count=20)
        return [_split(name, item.strip(), shape["items"]) for item in _items(text)]
    if kind == "object":
        pairs = [item.rpartition("=") for item in _items(text)]
        numbers = {key.strip(): _split(name, value, {"type": "number"}) for key, _, value in pairs}
        if "" in numbers or len(numbers) < len(pairs):
            fix = "Write NAME=NUMBER once for each name, as in A=2,B=1"
            raise PoolcastError.of(Code.INVALID_OPTION, Option(name), f"got {quote(text)}", fix)
        return numbers
    if kind in ("number", "integer") and "_" not in text:  # Python would read 1_0 as 10
        with suppress(ValueError):
            return float(text)
    return _TRUTHS.get(text.lower(), text) if kind == "boolean" else text


def as_json(text: str) -> list[Any] | dict[str, Any] | None:
    """The list or mapping that the text is, if it is one."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, list | dict) else None


def _items(text: str) -> list[str]:
    """Split at commas, but for those in brackets: ARIMA(1,1,1) is one name."""
    items, depth = [""], 0
    for piece in re.split(r"([,()\[\]])", text):
        if piece == "," and depth <= 0:
            items.append("")
            continue
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        items[-1] += piece
    return items if depth == 0 else text.split(",")


def _spelled_out(span: re.Match[str]) -> str:
    return ",".join(map(str, range(int(span[1]), int(span[2]) + 1)))
