"""What is wrong with a JSON body, and what to do, in place of the parser's own words."""

import re
from typing import Any

from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote, suggest_option
from poolcast.contract.messages import Forecast, Member, Normal
from poolcast.contract.orders import Item
from poolcast.contract.resolving import COMBINE_STEPS, ORDER

_UNKNOWN = "Object contains unknown field `"
_PLACES = {r"members\[\d+\]": Member, r"members\[\d+\]\.normal": Normal}


def malformed(error: Exception, data: memoryview) -> PoolcastError:
    if isinstance(error, RecursionError):
        return PoolcastError.of(Code.MALFORMED_JSON, "body", "nested too deeply", "Flatten it")
    where, found, fix = "body", str(error)[:200], "Send UTF-8 JSON"
    if place := re.search(r" \(byte (\d+)\)", found):
        before = bytes(data[: int(place[1])]).rstrip()
        line, column = (
            before.count(b"\n") + 1,
            len(before.rpartition(b"\n")[2].decode(errors="replace")),
        )
        where, found = f"body, line {line}, column {column}", found.replace(place[0], "")
        if "expected ','" in found:
            fix = "Add the comma that is missing near there, or close the bracket"
    return PoolcastError.of(Code.MALFORMED_JSON, where, found, fix)


def misshapen(message: str, expected: Any) -> PoolcastError:
    found, _, path = message.partition(" - at `$")
    where = path.strip(".`")[:200] or "body"
    if found.startswith(_UNKNOWN):
        name = found.removeprefix(_UNKNOWN)[:-1]
        fix = _for_unknown(name, where, expected)
        return PoolcastError.of(Code.UNKNOWN_FIELD, where, f"unknown field {quote(name)}", fix)
    found, fix = found[0].lower() + found[1:200].replace("`", ""), "Follow the schema at /docs"
    if re.search(r"\.quantiles\[\d+\]$", where) and found.endswith("got array"):
        fix = "For a list of quantiles for each period, name the field 'steps'"
    elif re.search(r"\.steps\[\d+\]$", where) and found.endswith(("got int", "got float")):
        fix = "Give a list of quantiles for each period or, for one, name the field 'quantiles'"
    return PoolcastError.of(Code.INVALID_REQUEST, where, found, fix)


def _for_unknown(name: str, where: str, expected: Any) -> str:
    own = expected.__struct_fields__
    if inner := next((each for path, each in _PLACES.items() if re.fullmatch(path, where)), None):
        if name in own or name in _options_beside(expected):
            return "Move it out of the member, to stand beside 'members' or 'forecasts'"
        return suggest_option(name, inner.__struct_fields__)
    if name in _options_beside(expected):
        return "It holds for the whole batch: move it out of the item, to stand beside 'forecasts'"
    is_history = "actuals" in own
    if name in Forecast.__struct_fields__ and "forecasts" in own and not is_history:
        return "This is one forecast: leave /batch off the route, or list it in 'forecasts'"
    if name == "forecasts" and "members" in own:
        return "This is a batch: send it to the route that ends in /batch"
    return suggest_option(name, own)


def _options_beside(item: Any) -> list[str]:
    """Those of the batch that this is an item of, if it is one."""
    return list({Item: ORDER.fields, Forecast: COMBINE_STEPS.fields}.get(item, ()))
