"""A client for the service. It needs neither NumPy, numba nor Polars."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import httpx
import msgspec
from msgspec import Raw, Struct

from poolcast.client.connection import Connection
from poolcast.contract import media
from poolcast.contract.codes import Code
from poolcast.contract.encoding import Members, encode, listed
from poolcast.contract.errors import PoolcastError
from poolcast.contract.evaluation import Evaluation
from poolcast.contract.history import RecipeEntry, RecipeList
from poolcast.contract.messages import (
    Combination,
    Failure,
    StepCombination,
    Summary,
    merge_summaries,
)
from poolcast.contract.options import plain
from poolcast.contract.orders import Order
from poolcast.contract.priority import priorities
from poolcast.contract.recipe import Recipe
from poolcast.contract.runtime import map_ahead

File = str | os.PathLike[str] | bytes

_PART_BYTES = 2**20
_PARTS_AT_ONCE = 2  # so that the service works on one while another is written or read


class BatchResult[Answer](NamedTuple):
    results: list[Answer | Failure]
    summary: Summary


class TableResult(NamedTuple):
    content: bytes
    summary: Summary


class _Results[Answer](Struct):
    results: list[Answer]
    summary: Summary


class Client:
    """Refused input raises ``PoolcastError``, as does a service that stays out of reach.

    Every route is free of side effects, so a request is sent again, up to ``retries`` times, after
    a failure that may pass. With ``timeout=None`` it waits for an answer as long as that takes.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float | None = 300,
        retries: int = 5,
        batch_size: int = 10_000,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries)
        self._batch_size = batch_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def combine(self, members: Members, **fields: Any) -> Combination | Any:
        """``POST /v1/combine``. ``fields`` are ``id`` and the options.

        Returns a Combination or, if the members have steps, a StepCombination.
        """
        body = {"members": listed(members), **fields}
        return self._read(self._json("/v1/combine", body), Combination, StepCombination)

    def combine_batch(
        self, forecasts: Iterable[Mapping[str, Any]], **options: Any
    ) -> BatchResult[Combination]:
        """``POST /v1/combine/batch``, in as many requests as the forecasts need."""
        return self._batch("/v1/combine/batch", forecasts, options, Combination)

    def combine_table(
        self, forecasts: File | Sequence[File], *, accept: str = media.CSV, **options: Any
    ) -> TableResult:
        """``POST /v1/combine/table`` with paths, or the bytes of a file."""
        tables = {"forecasts": forecasts}
        return self._table(self._upload("/v1/combine/table", tables, options, accept))

    def order(self, members: Members, **fields: Any) -> Order:
        """``POST /v1/order``"""
        reply = self._json("/v1/order", {"members": listed(members), **fields})
        return self._read(reply, Order)

    def order_batch(
        self, forecasts: Iterable[Mapping[str, Any]], **options: Any
    ) -> BatchResult[Order]:
        """``POST /v1/order/batch``, in as many requests as the items need."""
        batch = self._batch("/v1/order/batch", forecasts, options, Order)
        stakes = [each.at_stake if isinstance(each, Order) else None for each in batch.results]
        for each, rank in zip(batch.results, priorities(stakes), strict=True):
            if isinstance(each, Order):  # each request ranked only its own
                each.priority = rank
        return batch

    def order_table(
        self,
        forecasts: File | Sequence[File],
        items: File | None = None,
        *,
        open_orders: File | None = None,
        actuals: File | None = None,
        accept: str = media.CSV,
        **options: Any,
    ) -> TableResult:
        """``POST /v1/order/table``"""
        tables = {
            "forecasts": forecasts,
            "items": items,
            "open_orders": open_orders,
            "actuals": actuals,
        }
        return self._table(self._upload("/v1/order/table", tables, options, accept))

    def evaluate(
        self,
        forecasts: File | Sequence[File],
        actuals: File | None = None,
        items: File | None = None,
        **options: Any,
    ) -> Evaluation:
        """``POST /v1/evaluate``"""
        tables = {"forecasts": forecasts, "actuals": actuals, "items": items}
        reply = self._upload("/v1/evaluate", tables, options)
        return self._read(reply, Evaluation)

    def fit(
        self,
        forecasts: File | Sequence[File],
        actuals: File | None = None,
        items: File | None = None,
        **options: Any,
    ) -> Recipe:
        """``POST /v1/fit``"""
        tables = {"forecasts": forecasts, "actuals": actuals, "items": items}
        reply = self._upload("/v1/fit", tables, options)
        return Recipe.of(self._read(reply, dict))

    def recipes(self) -> list[RecipeEntry]:
        """``GET /v1/recipes``"""
        reply = self._connection.send("GET", "/v1/recipes")
        return self._read(reply, RecipeList).recipes

    def _read[Answer](self, response: httpx.Response, form: type[Answer], *others: Any) -> Answer:
        try:
            return cast(Answer, _decode(response.content, form, *others))
        except msgspec.DecodeError:
            raise self._connection.foreign(response) from None

    def _json(self, path: str, body: Mapping[str, Any]) -> httpx.Response:
        headers = {"content-type": media.JSON}
        return self._connection.send("POST", path, content=encode(body), headers=headers)

    def _batch[Answer](
        self,
        path: str,
        forecasts: Iterable[Mapping[str, Any]],
        options: Mapping[str, Any],
        answer: type[Answer],
    ) -> BatchResult[Answer]:
        all_answered: Any = _Results[answer]  # type: ignore[valid-type]

        def send(part: list[Raw]) -> list[Any]:
            replies = [
                self._read(response, all_answered, _Results[Raw])
                for response in self._in_halves(path, part, options)
            ]
            for reply in replies:
                if reply.results and isinstance(reply.results[0], Raw):  # failures, or steps
                    forms = (answer, StepCombination, Failure)
                    reply.results = [_decode(text, *forms) for text in reply.results]
            return replies

        # Every part repeats the options, and those may hold a whole recipe.
        part_bytes = max(_PART_BYTES, 4 * len(encode(options)))
        parts = _split(forecasts, self._batch_size, part_bytes)
        senders = ThreadPoolExecutor(_PARTS_AT_ONCE)
        try:
            replies = list(chain.from_iterable(map_ahead(senders, send, parts, _PARTS_AT_ONCE)))
        finally:
            senders.shutdown(wait=False, cancel_futures=True)
        results = [each for reply in replies for each in reply.results]
        return BatchResult(results, merge_summaries([reply.summary for reply in replies]))

    def _in_halves(
        self, path: str, part: list[Raw], options: Mapping[str, Any]
    ) -> list[httpx.Response]:
        """Only the service knows its limits, and how large an answer will be."""
        try:
            return [self._json(path, {"forecasts": part, **options})]
        except PoolcastError as error:
            if len(part) < 2 or error.code not in (Code.TOO_LARGE, Code.LIMIT_EXCEEDED):
                raise
        first, second = part[: len(part) // 2], part[len(part) // 2 :]
        return self._in_halves(path, first, options) + self._in_halves(path, second, options)

    def _upload(
        self,
        path: str,
        tables: Mapping[str, Any],
        options: Mapping[str, Any],
        accept: str = media.JSON,
    ) -> httpx.Response:
        files = [
            (field, _named(file, field))
            for field, given in tables.items()
            if given is not None
            for file in (given if isinstance(given, list | tuple) else [given])
        ]
        if not isinstance(given := options.get("recipe"), str | None):  # itself, not its name
            recipe = Recipe.of(msgspec.json.decode(encode({"recipe": given}))["recipe"])
            files.append(("recipe", (f"{recipe.name or 'inline'}.json", recipe.to_json())))
            options = {**options, "recipe": None}
        query = {
            name: _as_text(name, value) for name, value in options.items() if value is not None
        }
        return self._connection.send("POST", path, accept, files=files, params=query)

    def _table(self, response: httpx.Response) -> TableResult:
        if media.SUMMARY_HEADER not in response.headers:
            raise self._connection.foreign(response)
        summary = msgspec.json.decode(response.headers[media.SUMMARY_HEADER], type=Summary)
        return TableResult(response.content, summary)


def _named(file: File, default: str) -> tuple[str, bytes]:
    """A file's name may name its member, and so may its folder's. No more of the path is sent."""
    if isinstance(file, bytes):
        return default, file
    return "/".join(Path(file).parts[-2:]), Path(file).read_bytes()


def _decode(text: Raw | bytes, *forms: Any) -> Any:
    """As the first of the forms that fits."""
    for form in forms[:-1]:
        with suppress(msgspec.ValidationError):
            return msgspec.json.decode(text, type=form)
    return msgspec.json.decode(text, type=forms[-1])


def _split(
    forecasts: Iterable[Mapping[str, Any]], most: int, most_bytes: int
) -> Iterator[list[Raw]]:
    part: list[Raw] = []
    size = 0
    for forecast in forecasts:
        if not isinstance(forecast.get("members", []), list):
            forecast = {**forecast, "members": listed(forecast["members"])}
        text = encode(forecast)
        if part and (len(part) == most or size + len(text) > most_bytes):
            yield part
            part, size = [], 0
        part.append(Raw(text))
        size += len(text)
    yield part


def _as_text(name: str, given: Any) -> str:
    """Lists and mappings go as JSON, which can hold any name."""
    value = plain(name, given)
    if isinstance(value, dict | list):
        return json.dumps(value, default=lambda scalar: scalar.tolist(), ensure_ascii=False)
    return str(value)
