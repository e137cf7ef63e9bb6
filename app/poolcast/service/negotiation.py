"""Choosing media types from the Content-Type and Accept headers."""

from functools import lru_cache

from python_multipart.multipart import parse_options_header

from poolcast.contract.errors import PoolcastError, quote


def bare(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=256)
def negotiate(
    content_type: str, accept: str, takes: tuple[str, ...], gives: tuple[str, ...]
) -> tuple[str, str]:
    """The type sent, and the type to answer in: the same one unless Accept prefers another."""
    sent = bare(content_type)
    if sent not in takes:
        found = f"got {quote(sent)}" if sent else "there is none"
        fix = f"Send {' or '.join(takes)}; with curl, add -H 'Content-Type: {takes[0]}'"
        raise PoolcastError.of("unsupported_media_type", "Content-Type header", found, fix)
    offers = sorted(gives, key=lambda offer: offer != sent)
    for wanted in sorted((accept or "*/*").split(","), key=_preference):
        for offer in offers:
            if bare(wanted) in (offer, offer.partition("/")[0] + "/*", "*/*"):
                return sent, offer
    fix = f"Accept {' or '.join(gives)}"
    raise PoolcastError.of("not_acceptable", "Accept header", f"got {quote(accept)}", fix)


def _preference(wanted: str) -> tuple[float, int]:
    quality = parse_options_header(wanted)[1].get(b"q", b"1")
    return -float(quality) if quality.replace(b".", b"", 1).isdigit() else 0, wanted.count("*")
