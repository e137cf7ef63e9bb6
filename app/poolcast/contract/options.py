"""What all options share. Request schemas, query parameters and flags are made from them."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from poolcast.contract.codes import Code
from poolcast.contract.errors import MAX_FAULTS, Fault, PoolcastError, quote, suggest_option
from poolcast.contract.levels import canonical, distinct
from poolcast.contract.wording import Option, Text, Words

LARGEST_VALUE = 1e100  # sums and squares of such values cannot overflow

Method = Literal[
    "guarded_pool", "linear_pool", "mixture", "quantile_mean", "quantile_median", "iqr_weighted"
]
NEED_EVEN_LEVELS: tuple[Method, ...] = ("guarded_pool", "linear_pool")
Level = Annotated[
    float,
    AfterValidator(canonical),
    Field(json_schema_extra={"exclusiveMinimum": 0, "exclusiveMaximum": 1}),
]
Levels = Annotated[list[Level], AfterValidator(distinct)]
Number = Annotated[float, Field(ge=-LARGEST_VALUE, le=LARGEST_VALUE)]
Amount = Annotated[float, Field(ge=0, le=LARGEST_VALUE)]
Name = Annotated[str, Field(min_length=1)]
_MOST_ERRORS = 10_000


def whole(number: Any) -> Any:
    """2.0 is 2, as it is in JSON Schema."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


WHOLE = BeforeValidator(whole)
Integer = Annotated[int, WHOLE]


def at_odds(found: Text, fix: Text) -> PoolcastError:
    """For options that are each valid, but not together."""
    return PoolcastError.of(Code.INVALID_OPTION, "options", found, fix)


def unknown(name: str, known: Iterable[str]) -> Fault:
    return Fault(
        Code.UNKNOWN_FIELD, quote(name), "no such option", suggest_option(name, list(known))
    )


def description_of(field: FieldInfo) -> str:
    """An option in words, with its default."""
    text, default = " ".join((field.description or "").split()), field.default
    if field.is_required() or field.default_factory or default is None or "Default" in text:
        return text
    shown = ",".join(map(str, default)) if isinstance(default, list) else str(default).lower()
    return f"{text} Default: {shown}."


def defaults_in_words(schema: dict[str, Any], model: type[BaseModel]) -> None:
    """Generated clients send every ``default`` of a schema, as if the caller had given it."""
    for name, field in model.model_fields.items():
        shape = schema["properties"][name]
        shape.pop("default", None)
        shape.pop("title", None)
        shape["description"] = description_of(field)


class Options(BaseModel):
    """Strict by default: ``true`` is not a number and a misspelled option is an error."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        json_schema_extra=defaults_in_words,
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate a caller's options. One that is ``None`` keeps its default."""
        values = {
            name: plain(name, value)
            for name, value in given.items()
            if value is not None or name not in cls.model_fields
        }
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise cls.refusal(error) from None

    @classmethod
    def refusal(cls, error: ValidationError) -> PoolcastError:
        if error.error_count() > _MOST_ERRORS:  # pydantic can only word them all
            found, fix = f"{error.error_count():,} values are wrong", "Check the long lists"
            return PoolcastError.of(Code.INVALID_OPTION, "options", found, fix)
        # Of the types that an option may have, the one that fitted furthest tells what is wrong.
        faults = error.errors()
        telling = [each for each in faults if not any(map(_names_a_type, each["loc"][-1:]))]
        return PoolcastError(map(cls._fault, (telling or faults)[:MAX_FAULTS]))

    @classmethod
    def _fault(cls, error: ErrorDetails) -> Fault:
        option, *inside = error["loc"] or ("options",)
        inside = [at for at in inside if not _names_a_type(at)]
        path = "".join(f"[{at if isinstance(at, int) else quote(at)}]" for at in inside)
        if option not in cls.model_fields and error["loc"]:
            return unknown(str(option), cls.model_fields)
        raised = error.get("ctx", {}).get("error")
        if isinstance(raised, PoolcastError):
            return raised.faults[0]
        message = str(raised or error["msg"])
        given = error["input"]
        found = quote(given) if isinstance(given, str) else type(given).__name__
        if isinstance(given, float) or (isinstance(given, int) and abs(given) < LARGEST_VALUE):
            found = str(given)
        if isinstance(given, float) and not abs(given) <= LARGEST_VALUE:
            found, message = "NaN or a number beyond ±1e100", "give a finite number"
        fix = message[0].upper() + message[1:200]
        return Fault(
            Code.INVALID_OPTION, Words("{}{}", Option(str(option)), path), f"got {found}", fix
        )

    def given(self) -> dict[str, Any]:
        """The options that the caller set, as opposed to defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def _names_a_type(place: str | int) -> bool:
    """As pydantic does in the path to a fault inside a union."""
    return isinstance(place, str) and place.startswith(
        ("list[", "dict[", "constrained-", "function-")
    )


def plain(name: str, value: Any) -> Any:
    """Turn the arrays, NumPy scalars and tuples of Python callers into what JSON would hold."""
    if type(value) in (int, float):  # as each term of each item in a catalogue is
        return value
    if name == "weights" and hasattr(value, "items"):  # a pandas Series too
        return {str(member): plain("", weight) for member, weight in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, tuple | list | range):
        return [item.tolist() if hasattr(item, "tolist") else item for item in value]
    return value
