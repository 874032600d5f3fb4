"""One request, tried again where that is safe."""

import json
import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from priorly.service import limits
from priorly.service.client.encoding import parameters
from priorly.service.client.errors import ApiError, BadInput, Unreachable
from priorly.service.schemas.base import Problem

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_TRANSIENT = (502, 503, 504)
_OVERLOADED = "urn:priorly:overloaded"


def _problem(response: httpx.Response) -> Problem:
    try:
        return Problem.model_validate_json(response.read())
    except ValidationError:
        status, title = response.status_code, response.reason_phrase
        detail = f"The answer was {status} {title}, and not from Priorly. Check the URL, and any proxy in between."
        return Problem(type="about:blank", title=title, status=status, detail=detail)


class Transport:
    def __init__(self, url: str, key: str, timeout: float | None, retries: int) -> None:
        key = key.strip()
        if not (key and key.isascii() and key.isprintable()):
            raise BadInput("The key is empty, or has characters that no key has.")
        if not url.lower().startswith(("http://", "https://")):
            raise BadInput("The URL must start with http:// or https://.")
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=timeout)
        self._timeout, self._retries = timeout, retries

    def close(self) -> None:
        self._http.close()

    def call[Answer: BaseModel](self, answer: type[Answer], method: str, path: str, /, **request: Any) -> Answer:
        response = self.send(method, path, **request)
        try:
            return answer.model_validate_json(response.content)
        except ValidationError as error:
            raise ApiError(_problem(response)) from error

    def pages[Answer: BaseModel](self, page: type[Answer], path: str, /, **query: Any) -> Iterator[Answer]:
        """Every page of a listing, each fetched when it is wanted."""
        return follow_cursor(
            lambda cursor: self.call(page, "GET", path, query={**query, "limit": limits.PAGE, "cursor": cursor})
        )

    @contextmanager
    def download(self, path: str, **query: Any) -> Iterator[Iterator[bytes]]:
        with (
            self._raising_unreachable(),
            closing(self.send("GET", path, query=query, wait_forever=True, stream=True)) as response,
        ):
            yield response.iter_bytes()

    def send(
        self,
        method: str,
        path: str,
        /,
        *,
        query: Mapping[str, Any] | None = None,
        body: Mapping[str, Any] | None = None,
        content: Callable[[], Any] | None = None,
        idempotent: bool = True,
        wait_forever: bool = False,
        stream: bool = False,
        retries: int | None = None,
    ) -> httpx.Response:
        """Returns a successful answer. `content` gives a raw body for each try; `wait_forever` lifts the timeout.

        A request that is not `idempotent` is tried again only where the service cannot have acted on it.
        """
        encoded = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        attempt = 0
        while True:
            request = self._http.build_request(
                method,
                path,
                params=parameters(query or {}),
                content=content() if content else encoded,
                headers={"Content-Type": "application/octet-stream" if content else "application/json"},
                timeout=httpx.Timeout(None if wait_forever else self._timeout, connect=self._timeout),
            )
            pause = min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(0.5, 1)
            is_last = attempt >= (self._retries if retries is None else retries)
            with self._raising_unreachable():
                try:
                    response = self._http.send(request, stream=stream)
                    if response.is_success:
                        return response
                    problem = _problem(response)
                except httpx.TransportError as error:
                    if is_last or not (idempotent or isinstance(error, _NEVER_SENT)):
                        raise
                else:
                    asked = response.headers.get("Retry-After", "")
                    pause += int(asked) if asked.isdecimal() else 0
                    was_turned_away = problem.status == 429 or problem.type == _OVERLOADED
                    is_safe = was_turned_away or (idempotent and problem.status in _TRANSIENT)
                    if is_last or not is_safe or pause > 2 * _LONGEST_PAUSE:
                        raise ApiError(problem)
            time.sleep(pause)
            attempt += 1

    @contextmanager
    def _raising_unreachable(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            place = self._http.base_url.netloc.decode()
            raise Unreachable(f"No whole answer came from {place}: {str(error) or type(error).__name__}") from error


def follow_cursor[Answer: BaseModel](fetch: Callable[[str | None], Answer]) -> Iterator[Answer]:
    """Each page in turn, from a function of the cursor."""
    yield (page := fetch(None))
    while cursor := getattr(page, "next_cursor"):  # noqa: B009
        yield (page := fetch(cursor))
