"""Sending a request until it is answered or cannot be, and saying why without showing a secret."""

import html
import random
import re
import ssl
import time
from typing import Any

import httpx
import msgspec

from poolcast.contract import media
from poolcast.contract.codes import Code
from poolcast.contract.errors import PoolcastError, quote
from poolcast.contract.messages import Refusal

_PASSING_STATUSES = (429, 502, 503, 504)
_PASSING_ERRORS = (
    httpx.NetworkError,
    httpx.ConnectTimeout,
    httpx.PoolTimeout,
    httpx.RemoteProtocolError,  # as when a replica goes away
)
_CONNECT_SECONDS, _LONGEST_PAUSE = 5, 30
_TITLE = re.compile(r"<title[^>]*>(.*?)</title>", re.IGNORECASE | re.DOTALL)
_PROXY_FIXES = {
    401: "Give the proxy the credentials that it wants",
    403: "Ask whoever runs the proxy to let this request through",
    407: "Give the proxy the credentials that it wants",
    413: "Send less at a time, or raise the proxy's limit on bodies",
    429: "Send fewer requests",
    502: "The proxy cannot reach the service: check that it runs",
    503: "The proxy cannot reach the service: check that it runs",
    504: "Send less at a time, or raise the proxy's timeout",
}


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float | None, retries: int) -> None:
        # The service ignores space around its keys too, such as the newline that ends a file.
        self._key, self._retries = (api_key or "").strip(), max(retries, 0)
        if not self._key.isprintable():
            found = "it holds a line break or another control character"
            raise PoolcastError.of(Code.INVALID_OPTION, "api_key", found, "Give one key alone")
        connect = _CONNECT_SECONDS if timeout is None else min(timeout, _CONNECT_SECONDS)
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={b"authorization": f"Bearer {self._key}".encode()} if self._key else {},
                timeout=httpx.Timeout(timeout, connect=connect),
            )
        except httpx.InvalidURL:
            fix = "Write it like http://127.0.0.1:8000"
            raise PoolcastError.of(Code.INVALID_OPTION, "url", "it is not a URL", fix) from None

    def close(self) -> None:
        self._http.close()

    def send(
        self, method: str, path: str, accept: str = media.JSON, **request: Any
    ) -> httpx.Response:
        """Returns a successful answer of the type to ``accept``."""
        headers = request.pop("headers", {}) | {"accept": accept}
        for attempt in range(self._retries + 1):
            pause = 0.1 * 2**attempt
            try:
                response = self._http.request(method, path, headers=headers, **request)
            except httpx.RequestError as error:
                found = self._hidden(f"{type(error).__name__}: {error}")
                failure = PoolcastError.of(
                    Code.UNREACHABLE, path, found, "Check the URL and timeout"
                )
                may_pass = _may_pass(error)
            else:
                is_page = _type_of(response) == media.HTML and accept != media.HTML
                if response.is_success and not is_page:
                    return response
                failure = self._refusal(response)
                may_pass = response.status_code in _PASSING_STATUSES
                asked = response.headers.get("retry-after", "")
                pause = max(pause, int(asked) if asked.isdecimal() else 0)
            if not may_pass or attempt == self._retries:
                break
            time.sleep(min(pause, _LONGEST_PAUSE) * random.uniform(1, 1.5))
        raise failure  # not from the library's error, which holds the request and its key

    def _refusal(self, response: httpx.Response) -> PoolcastError:
        try:
            faults = msgspec.json.decode(response.content, type=Refusal).errors
        except msgspec.DecodeError:
            faults = []
        return PoolcastError(each.fault() for each in faults) if faults else self.foreign(response)

    def foreign(self, response: httpx.Response) -> PoolcastError:
        """For an answer that is not poolcast's, such as a proxy's error or login page."""
        status, kind = response.status_code, self._hidden(_type_of(response))
        found = (
            f"HTTP {status} as {quote(kind)} from something other than poolcast, such as a proxy"
        )
        fix = _PROXY_FIXES.get(status, "Check the URL, and that no login page stands before it")
        if title := _TITLE.search(response.text[:10_000]):
            words = " ".join(self._hidden(html.unescape(title[1])).split())
            found += f", titled {quote(words, 100)}"
        if response.has_redirect_location:
            target = self._hidden(response.headers["location"].partition("?")[0])
            found += f", which redirects to {quote(target, 200)}"
        return PoolcastError.of(Code.BAD_RESPONSE, response.url.path, found, fix)

    def _hidden(self, text: str) -> str:
        for secret in filter(None, (self._key, self._http.base_url.password)):
            text = text.replace(secret, "[hidden]")
        return text


def _type_of(response: httpx.Response) -> str:
    return media.bare(response.headers.get("content-type", ""))


def _may_pass(error: httpx.RequestError) -> bool:
    """After a read timeout the work would only be started again, and TLS will fail as before."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError) and not isinstance(cause, ssl.SSLEOFError):
            return False
        cause = cause.__cause__ or cause.__context__
    return isinstance(error, _PASSING_ERRORS)
