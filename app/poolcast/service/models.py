"""Messages and options as the pydantic models from which FastAPI writes the contract.

Bodies are decoded and encoded by msgspec, which is several times faster. These models only
describe them, and are made from the same declarations so that they cannot drift.
"""

import inspect
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec
from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema, create_model
from pydantic.fields import FieldInfo

from poolcast.contract.options import defaults_in_words, description_of
from poolcast.contract.resolving import Accepted
from poolcast.contract.text import shape_of

_AS_TEXT = {"array": " Separate them by commas.", "object": " Write A=2,B=1."}
# Forms list these first.
_COMMON = (
    "lead_time",
    "review_period",
    "service_level",
    "unmet",
    "season_length",
    "method",
    "crossing",
    "lower_bound",
    "output_levels",
    "weights",
)


class Described(BaseModel):
    model_config = ConfigDict(json_schema_extra=defaults_in_words, extra="forbid")


class _Answer(Described):
    """Later releases may add fields."""

    model_config = ConfigDict(extra="ignore")


@cache
def model_of(message: type[msgspec.Struct]) -> Any:
    base = Described if message.__struct_config__.forbid_unknown_fields else _Answer
    return create_model(
        message.__name__, __base__=base, __doc__=inspect.getdoc(message), **_fields_of(message)
    )


def request_model(
    name: str, about: str, accepted: Accepted, message: Any = None, **fields: Any
) -> Any:
    """A JSON body: a message's fields, or these, and beside them options. A null one is unset."""
    fields |= _fields_of(message) if message else {}
    for option, field in accepted.fields.items():
        kind: Any = Annotated[field.annotation, Field(), *field.metadata]
        fields[option] = (kind | None, Field(None, description=description_of(field)))
    return create_model(name, __base__=Described, __doc__=about, **fields)


def answer_model(name: str, about: str, **fields: Any) -> Any:
    return create_model(name, __base__=_Answer, __doc__=about, **fields)


def in_query(accepted: Accepted) -> Any:
    """A dependency: the query's options as text, to be parsed as flags are."""
    fields: dict[str, Any] = {}
    common = [name for name in _COMMON if name in accepted.fields]
    for name in dict.fromkeys([*common, *accepted.fields]):
        shape = shape_of(accepted.fields[name])
        about = shape["description"] + _AS_TEXT.get(shape["type"], "")
        schema: dict[str, Any] = {key: shape[key] for key in ("type", "enum") if key in shape}
        shown = WithJsonSchema({"type": "string"} if shape["type"] in _AS_TEXT else schema)
        fields[name] = (Annotated[list[str], shown], Field(default_factory=list, description=about))
    model: Any = create_model("Query", __config__={"extra": "allow"}, **fields)

    async def texts(query: Annotated[model, Query()]) -> dict[str, str]:
        given = query.model_dump(exclude_unset=True)
        # An option that is repeated is a list.
        return {
            name: text if isinstance(text, str) else ",".join(text) for name, text in given.items()
        }

    return Depends(texts)


def _fields_of(message: type[msgspec.Struct]) -> dict[str, Any]:
    return {
        field.name: (_translated(field.type), ... if field.required else None)
        for field in msgspec.structs.fields(message)
    }


def _translated(annotation: Any) -> Any:
    """The same type, with a model for each struct and pydantic's notes for msgspec's."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Annotated[_translated(arguments[0]), _note(arguments[-1])]
    if origin in (Union, UnionType):
        return Union[tuple(map(_translated, arguments))]  # noqa: UP007
    if origin in (list, dict):
        return origin[tuple(map(_translated, arguments))]
    is_struct = isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)
    return model_of(annotation) if is_struct else annotation


def _note(meta: msgspec.Meta) -> FieldInfo:
    note: FieldInfo = Field(description=meta.description, min_length=meta.min_length)
    return note
