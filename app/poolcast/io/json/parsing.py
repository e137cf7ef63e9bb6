"""Request bodies to typed messages and options."""

import codecs
import re
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.json import Decoder

from poolcast.contract.encoding import as_builtin
from poolcast.contract.recipe import Recipe
from poolcast.contract.resolving import Accepted, Resolved, resolve
from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Option
from poolcast.io.files.unpacking import OPTION_BYTES, check_unpacked
from poolcast.io.json.faults import malformed, misshapen

Flags = Mapping[str, Any]

_CACHED_OPTION_BYTES = 65_536

# Python writes NaN and Infinity into JSON, and one of those must cost a member, not the request.
# The second branch steps over everything else, in runs short enough to let other threads work.
_NOT_FINITE = re.compile(
    rb"(NaN|-?Infinity|-?[\d.]++[eE]\+?0*+(?:[3-9]\d\d|\d{4})\d*+)"
    rb'|(?:"(?:[^"\\]++|\\.)*+"?|[^"NI\d.-]++|-?[\d.]++(?![eE]\+?\d{3})){1,2000}'
)


def decode[Decoded](
    decoder: Decoder[Decoded], data: bytes | bytearray | memoryview | Raw
) -> Decoded:
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError as error:
            if "invalid character" not in str(error) and "out of range" not in str(error):
                raise
            return decoder.decode(_finite(memoryview(data)))
    except msgspec.ValidationError as error:
        raise misshapen(str(error), decoder.type) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise malformed(error, memoryview(data)) from None


def from_objects[Body: Struct](fields: Mapping[str, Any], message: type[Body]) -> Body:
    """A message from the Python objects that its JSON would hold. NaN stays NaN."""
    try:
        return msgspec.convert(msgspec.to_builtins(fields, enc_hook=as_builtin), message)
    except msgspec.ValidationError as error:
        raise misshapen(str(error), message) from None


def top_level_fields(data: bytes) -> set[str]:
    return set(decode(Decoder(dict[str, Raw]), _without_bom(data)))


def _without_bom(data: bytes | bytearray) -> memoryview:
    return memoryview(data)[len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0 :]


def _finite(data: memoryview) -> bytearray:
    """With a number that screening refuses for each that JSON lacks.

    ``re.sub`` would keep some 200 bytes for every match until the end.
    """
    mended, copied = bytearray(), 0
    for match in _NOT_FINITE.finditer(data):
        if match.lastindex:
            mended += data[copied : match.start()]
            mended += b"1e308"
            copied = match.end()
    mended += data[copied:]
    return mended


class RequestReader[Body: Struct, Prepared]:
    """Reads a body that holds a message's fields and, beside them, options.

    Callers tend to repeat their options, so what ``prepare`` makes of them is remembered.
    """

    def __init__(
        self, body: type[Body], accepted: Accepted, prepare: Callable[[Resolved], Prepared]
    ) -> None:
        self.accepted, self._prepare = accepted, prepare
        absent = Raw()
        self._none_given = (absent,) * len(accepted.fields)
        fields = [(name, Raw, absent) for name in accepted.fields]
        self._decoder: Decoder[Body] = Decoder(msgspec.defstruct("Request", fields, bases=(body,)))
        self._raw_options = attrgetter(*accepted.fields)
        self._remembered = lru_cache(maxsize=128)(self._prepared)

    def read(
        self, data: bytes | bytearray, runtime: Runtime, flags: Flags | None = None
    ) -> tuple[Body, Prepared]:
        """``flags`` from the command line take precedence over the body's options."""
        body = decode(self._decoder, _without_bom(data))
        raw = self._raw_options(body)
        if not flags and raw == self._none_given:
            return body, self._defaults
        texts = tuple(map(bytes, raw))
        # A name is looked up each time, since its file may have been replaced.
        named = bytes(getattr(body, "recipe", b""))
        recipe = runtime.find_recipe(decode(_ANYTHING, named)) if named[:1] == b'"' else None
        if not flags and sum(map(len, texts)) <= _CACHED_OPTION_BYTES:
            return body, self._remembered(texts, recipe)
        for name, text in zip(self.accepted.fields, texts, strict=True):
            check_unpacked(text, runtime, Option(name), OPTION_BYTES)
        return body, self._prepared(texts, recipe, flags)

    @cached_property
    def _defaults(self) -> Prepared:
        return self._prepare(resolve(self.accepted, {}))

    def _prepared(
        self, texts: tuple[bytes, ...], recipe: Recipe | None, flags: Flags | None = None
    ) -> Prepared:
        named = zip(self.accepted.fields, texts, strict=True)
        given = {name: decode(_ANYTHING, text) for name, text in named if text}
        if recipe:
            given["recipe"] = recipe
        return self._prepare(resolve(self.accepted, {**given, **(flags or {})}))


_ANYTHING: Decoder[Any] = Decoder()
