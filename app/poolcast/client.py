"""A client for the service. It needs neither NumPy, numba nor Polars."""

import os
import random
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

import httpx
import msgspec
from msgspec import Raw, Struct

from poolcast.contract import media
from poolcast.contract.encoding import Members, encode, listed
from poolcast.contract.errors import PoolcastError
from poolcast.contract.evaluation import Evaluation
from poolcast.contract.history import RecipeEntry, RecipeList
from poolcast.contract.messages import (
    Combination,
    Failure,
    Refusal,
    StepCombination,
    Summary,
    merge_summaries,
)
from poolcast.contract.orders import Order
from poolcast.contract.recipe import Recipe

Answer = TypeVar("Answer")
File = str | os.PathLike[str] | bytes

_BATCH_BYTES = 8 * 2**20
_RETRIED = (502, 503, 504)  # the others are a proxy's word for a replica that went away


class BatchResult(NamedTuple, Generic[Answer]):
    results: list[Answer | Failure]
    summary: Summary


class TableResult(NamedTuple):
    content: bytes
    summary: Summary


class _Results(Struct, Generic[Answer]):
    results: list[Answer]
    summary: Summary


class Client:
    """Refused input raises ``PoolcastError``, as does a service that stays out of reach.

    Every route is free of side effects, so a request is sent again, up to ``retries`` times, after
    a connection error or a 503.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float = 300,
        retries: int = 5,
        batch_size: int = 10_000,
    ) -> None:
        self._retries, self._batch_size = retries, batch_size
        self._http = httpx.Client(
            base_url=url,
            headers={"authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def combine(self, members: Members, **fields: Any) -> Combination | Any:
        """``POST /v1/combine``. ``fields`` are ``id`` and the options.

        Returns a Combination or, if the members have steps, a StepCombination.
        """
        body = {"members": listed(members), **fields}
        return _decode(self._json("/v1/combine", body), Combination)

    def combine_batch(
        self, forecasts: Iterable[Mapping[str, Any]], **options: Any
    ) -> BatchResult[Combination]:
        """``POST /v1/combine/batch``, in as many requests as the forecasts need."""
        return self._batch("/v1/combine/batch", forecasts, options, Combination)

    def combine_table(
        self, forecasts: File | Sequence[File], *, accept: str = media.CSV, **options: Any
    ) -> TableResult:
        """``POST /v1/combine/table`` with paths, or the bytes of a file."""
        return _table(self._upload("/v1/combine/table", {"forecasts": forecasts}, options, accept))

    def order(self, members: Members, **fields: Any) -> Order:
        """``POST /v1/order``"""
        reply = self._json("/v1/order", {"members": listed(members), **fields})
        return msgspec.json.decode(reply, type=Order)

    def order_batch(
        self, forecasts: Iterable[Mapping[str, Any]], **options: Any
    ) -> BatchResult[Order]:
        """``POST /v1/order/batch``, in as many requests as the items need."""
        return self._batch("/v1/order/batch", forecasts, options, Order)

    def order_table(
        self,
        forecasts: File | Sequence[File],
        items: File | None = None,
        *,
        accept: str = media.CSV,
        **options: Any,
    ) -> TableResult:
        """``POST /v1/order/table``"""
        tables = {"forecasts": forecasts, "items": items}
        return _table(self._upload("/v1/order/table", tables, options, accept))

    def evaluate(
        self, forecasts: File | Sequence[File], actuals: File, **options: Any
    ) -> Evaluation:
        """``POST /v1/evaluate``"""
        reply = self._upload("/v1/evaluate", {"forecasts": forecasts, "actuals": actuals}, options)
        return msgspec.json.decode(reply.content, type=Evaluation)

    def fit(self, forecasts: File | Sequence[File], actuals: File, **options: Any) -> Recipe:
        """``POST /v1/fit``"""
        reply = self._upload("/v1/fit", {"forecasts": forecasts, "actuals": actuals}, options)
        return Recipe.of(reply.json())

    def recipes(self) -> list[RecipeEntry]:
        """``GET /v1/recipes``"""
        reply = self._send("GET", "/v1/recipes")
        return msgspec.json.decode(reply.content, type=RecipeList).recipes

    def _json(self, path: str, body: Mapping[str, Any]) -> bytes:
        headers = {"content-type": media.JSON}
        return self._send("POST", path, content=encode(body), headers=headers).content

    def _batch(
        self,
        path: str,
        forecasts: Iterable[Mapping[str, Any]],
        options: Mapping[str, Any],
        answer: type[Answer],
    ) -> BatchResult[Answer]:
        results: list[Answer | Failure] = []
        summaries = []
        for part in _split(forecasts, self._batch_size):
            body = self._json(path, {"forecasts": part, **options})
            all_answered: Any = _Results[answer]  # type: ignore[valid-type]
            try:
                reply = msgspec.json.decode(body, type=all_answered)
            except msgspec.ValidationError:  # some failed, or have steps
                reply = msgspec.json.decode(body, type=_Results[Raw])
                reply.results = [_decode(text, answer) for text in reply.results]
            summaries.append(reply.summary)
            results += reply.results
        return BatchResult(results, merge_summaries(summaries))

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
        query = {name: _as_text(value) for name, value in options.items() if value is not None}
        return self._send("POST", path, files=files, params=query, headers={"accept": accept})

    def _send(self, method: str, path: str, **request: Any) -> httpx.Response:
        for attempt in range(self._retries + 1):
            pause = 0.1 * 2**attempt
            try:
                response = self._http.request(method, path, **request)
            except httpx.TransportError as error:
                found = f"{type(error).__name__}: {error}"
                failure = PoolcastError.of("unreachable", path, found, "Check the URL and timeout")
                if isinstance(error, httpx.ReadTimeout):  # the work would only be started again
                    raise failure from error
            else:
                if response.is_success:
                    return response
                failure = _refusal(response)
                if response.status_code not in _RETRIED:
                    raise failure
                asked = response.headers.get("retry-after", "")
                pause = max(pause, int(asked) if asked.isdigit() else 0)
            if attempt < self._retries:
                time.sleep(min(pause, 30) * random.uniform(1, 1.5))
        raise failure


def _named(file: File, default: str) -> tuple[str, bytes]:
    """A file's name may name its member, and so may its folder's. No more of the path is sent."""
    if isinstance(file, bytes):
        return default, file
    return "/".join(Path(file).parts[-2:]), Path(file).read_bytes()


def _decode(text: Raw | bytes, usual: Any) -> Any:
    for form in (usual, StepCombination):
        with suppress(msgspec.ValidationError):
            return msgspec.json.decode(text, type=form)
    return msgspec.json.decode(text, type=Failure)


def _refusal(response: httpx.Response) -> PoolcastError:
    try:
        return PoolcastError(msgspec.json.decode(response.content, type=Refusal).errors)
    except msgspec.DecodeError:
        found = f"HTTP {response.status_code} from something other than poolcast"
        return PoolcastError.of("bad_response", response.url.path, found, "Check the URL and proxy")


def _table(response: httpx.Response) -> TableResult:
    summary = msgspec.json.decode(response.headers[media.SUMMARY_HEADER], type=Summary)
    return TableResult(response.content, summary)


def _split(forecasts: Iterable[Mapping[str, Any]], most: int) -> Iterator[list[Raw]]:
    part: list[Raw] = []
    size = 0
    for forecast in forecasts:
        if not isinstance(forecast.get("members", []), list):
            forecast = {**forecast, "members": listed(forecast["members"])}
        text = encode(forecast)
        if part and (len(part) == most or size + len(text) > _BATCH_BYTES):
            yield part
            part, size = [], 0
        part.append(Raw(text))
        size += len(text)
    yield part


def _as_text(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return ",".join(f"{name}={number}" for name, number in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
