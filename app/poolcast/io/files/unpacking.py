"""Counting what a JSON text holds, so that its memory is judged before it is decoded.

Two bytes of text can be a value, and a decoded value takes tens of bytes.
"""

import numpy as np
from msgspec import Raw

from poolcast.contract.runtime import Runtime
from poolcast.contract.wording import Text
from poolcast.numerics.kernel import Codes, kernel

Json = bytes | bytearray | memoryview | Raw

VALUE_BYTES = 40
"""What a decoded number or field takes."""
OPTION_BYTES = 256
"""The same among options, where each value may also become an error."""

HARMLESS_ENTRIES = 100_000

_CONTAINER_VALUES = 2  # a list or an object takes as much as this many values more
_HARMLESS_BYTES = 65_536
_QUOTE, _BACKSLASH, _COMMA, _LIST, _LIST_END, _OBJECT, _OBJECT_END = b'"\\,[]{}'


def check_unpacked(
    text: Json, runtime: Runtime, what: Text, value_bytes: int = VALUE_BYTES
) -> None:
    if runtime.limits and len(text) > _HARMLESS_BYTES:
        runtime.check_growth(value_bytes * _most_values(_codes(text)), len(text), what)


def check_entries(body: Json, runtime: Runtime) -> None:
    """Refuse a batch of too many forecasts without making an object for each."""
    if not runtime.limits:
        return
    # A shorter list may be an option's, and does no harm if it is not.
    codes, too_many = _codes(body), max(runtime.limits.max_forecasts, HARMLESS_ENTRIES)
    if _most_values(codes) > too_many and (entries := _longest_field(codes)) > too_many:
        runtime.check("max_forecasts", entries, "forecasts")


def may_have_steps(body: bytes | bytearray) -> bool:
    """A field's name may also be written with its letters escaped."""
    # Looking for a word is slow if its last letter is common, as that of "quantiles" is.
    written_out = b"step" in body and b"steps" in body
    return written_out or (b"\\" in body and (b"\\u006" in body or b"\\u007" in body))


def count_objects(text: Json) -> int:
    """At least as many as there are: braces inside strings count too."""
    return _count(_codes(text), _OBJECT)


def _codes(text: Json) -> Codes:
    return np.frombuffer(memoryview(text).toreadonly(), np.uint8)


def _most_values(codes: Codes) -> int:
    containers = _count(codes, _LIST) + _count(codes, _OBJECT)
    return _count(codes, _COMMA) + _CONTAINER_VALUES * containers


@kernel
def _count(codes: Codes, wanted: int) -> int:
    count, code = 0, np.uint8(wanted)
    for start in range(0, len(codes), 2**16):
        run, found = codes[start : start + 2**16], np.int32(0)  # narrow sums vectorise further
        for i in range(len(run)):
            found = np.int32(found + np.int32(run[i] == code))
        count += int(found)
    return count


@kernel
def _longest_field(codes: Codes) -> int:
    """The most entries in any list or object that is a field of the outermost object."""
    depth = entries = longest = 0
    in_string = escaped = False
    for code in codes:
        if escaped:
            escaped = False
        elif in_string:
            in_string, escaped = code != _QUOTE, code == _BACKSLASH
        elif code == _QUOTE:
            in_string = True
        elif code == _LIST or code == _OBJECT:  # noqa: SIM109
            depth += 1
            if depth == 2:
                entries = 1
        elif code == _LIST_END or code == _OBJECT_END:  # noqa: SIM109
            depth -= 1
        elif code == _COMMA and depth == 2:
            entries += 1
            longest = max(longest, entries)
    return longest
