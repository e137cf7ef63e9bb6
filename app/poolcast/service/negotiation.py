"""Choosing media types from the Content-Type and Accept headers."""

import codecs
from functools import lru_cache
from typing import NamedTuple

from python_multipart.multipart import parse_options_header

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.media import EXCEL, FORM, JSON, bare

_TEXT_TO_PYTHON_ALONE = ("idna", "punycode", "raw-unicode-escape", "unicode-escape")


class Formats(NamedTuple):
    sent: str
    charset: str | None
    """What the body must be decoded from. None for UTF-8, and for a body that is not text."""
    answer: str


@lru_cache(maxsize=256)
def negotiate(
    content_type: str, accept: str, takes: tuple[str, ...], gives: tuple[str, ...]
) -> Formats:
    """The answer has the type that was sent, unless Accept prefers another or it is Excel."""
    sent = bare(content_type)
    if sent not in takes:
        found = f"got {quote(sent)}" if sent else "there is none"
        usual = next(each for each in takes if each != FORM)
        fix = f"Send {' or '.join(takes)}; with curl, add -H 'Content-Type: {usual}'"
        raise PoolcastError.of(Code.UNSUPPORTED_MEDIA_TYPE, "Content-Type header", found, fix)
    ranges = (accept or "*/*").split(",")
    offers = sorted(gives, key=lambda offer: offer != sent or offer == EXCEL)
    best = max(offers, key=lambda offer: _preference(offer, ranges))
    if not _preference(best, ranges)[0] > 0:
        fix = f"Accept {' or '.join(gives)}"
        raise PoolcastError.of(Code.NOT_ACCEPTABLE, "Accept header", f"got {quote(accept)}", fix)
    return Formats(sent, charset_of(content_type), best)


def charset_of(content_type: str) -> str | None:
    """The codec that a text's type names, unless that is UTF-8 or a part of it."""
    kind, written = bare(content_type), parse_options_header(content_type)[1].get(b"charset")
    if not written or not (kind == JSON or kind.startswith("text/")):
        return None
    name = written.decode("latin-1")
    try:
        codec = codecs.lookup(name).name
        "".encode(codec)  # some codecs are not for text
    except (LookupError, ValueError):
        codec = None
    if codec is None or codec in _TEXT_TO_PYTHON_ALONE:
        found = f"charset {quote(name)} is unknown"
        raise PoolcastError.of(
            Code.UNSUPPORTED_MEDIA_TYPE, "Content-Type header", found, "Send UTF-8"
        )
    return None if codec in ("utf-8", "ascii") else codec


def _preference(offer: str, ranges: list[str]) -> tuple[float, int, int]:
    """The most specific range that matches decides, so ``q=0`` excludes a type beside ``*/*``.

    Returns its quality and then, for ties, how specific it is and how early it stands.
    """
    names = list(map(bare, ranges))
    for wildcards, pattern in enumerate((offer, offer.partition("/")[0] + "/*", "*/*")):
        if pattern in names:
            place = names.index(pattern)
            return _quality(ranges[place]), -wildcards, -place
    return 0, 0, 0


def _quality(wanted: str) -> float:
    try:
        return float(parse_options_header(wanted)[1].get(b"q", b"1"))
    except ValueError:
        return 1
