"""HTTP to an OpenAI-compatible server, with time-outs and retries."""

import logging
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import requests

from cxr_tasks.core import secrets
from cxr_tasks.core.errors import SetupError

logger = logging.getLogger(__name__)

_CONNECT_S = 5
_LISTING_S = 10
_FIRST_WAIT_S = 1.0
_LONGEST_WAIT_S = 30.0
_PATIENCE_S = 600  # all the waiting for one question
_TIME_OUTS = 2
_AZURE_SERVICE = re.compile(r"\.(?:openai|cognitiveservices|services\.ai)\.azure\.\w+$")
_REFUSALS = (400, 413, 415, 422, 501)


class RefusedError(SetupError):
    """The server will not take this request, though it may take others."""


class NoAnswerError(SetupError):
    """The server failed on this request, and may be down."""


class Connection:
    """For one thread. Setting `stop` ends its retries."""

    def __init__(self, address: str, timeout_s: float, stop: threading.Event | None = None) -> None:
        self._url = urlsplit(address)
        self._is_azure = is_azure(address)
        self._path = self._url.path.rstrip("/").removesuffix("/chat/completions")
        self._timeout_s = timeout_s
        self._stop = stop or threading.Event()
        self._session = requests.Session()
        self._session.auth = self._authorised  # as a header, ~/.netrc would replace it
        self._who = f"The judge at {self._url.netloc}"

    def close(self) -> None:
        self._session.close()

    def models(self) -> list[dict[str, Any]]:
        """What the server says that it serves. Not all of them tell."""
        if self._is_azure:  # it lists what could be deployed
            return []
        response = self._send("models", None, min(self._timeout_s, _LISTING_S))
        with suppress(ValueError, LookupError, TypeError):
            return [model for model in response.json()["data"] if isinstance(model["id"], str)]
        return []

    def complete(self, body: Mapping[str, Any], attempts: int) -> dict[str, Any]:
        """A chat completion. Being told to slow down uses up patience, but no attempt."""
        backoff_s, waited_s, time_outs = _FIRST_WAIT_S, 0.0, 0
        while True:
            response = None
            try:
                response = self._send("chat/completions", body, self._timeout_s)
                return self._completion(response)
            except NoAnswerError as error:
                attempts -= response is None or response.status_code != 429
                time_outs += isinstance(error.__context__, requests.ReadTimeout)
                if not attempts or time_outs == _TIME_OUTS:
                    raise
                asked_s = 0.0 if response is None else retry_after_s(response.headers)
                # Jitter parts the threads. The global generator is the host's, and is seeded.
                wait_s = max(asked_s, backoff_s * random.SystemRandom().uniform(0.5, 1))
                if (waited_s := waited_s + wait_s) > _PATIENCE_S:
                    raise SetupError(
                        f"{error} That is over {_PATIENCE_S} s of waiting for one question. "
                        "Lower cxr_judge_concurrency, or score later."
                    ) from None
                if waited_s > _LONGEST_WAIT_S:
                    logger.warning("%s Trying again in %.0f s.", error, wait_s)
                if self._stop.wait(wait_s):
                    raise
                backoff_s = min(2 * backoff_s, _LONGEST_WAIT_S)

    def _authorised(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if key := secrets.judge_key():
            azure = {"api-key": key}
            request.headers.update(azure if self._is_azure else {"Authorization": f"Bearer {key}"})
        return request

    def _send(self, route: str, body: object, timeout_s: float) -> requests.Response:
        try:
            return self._session.request(
                "GET" if body is None else "POST",
                self._url._replace(path=f"{self._path}/{route}").geturl(),
                json=body,
                timeout=(min(_CONNECT_S, timeout_s), timeout_s),
                allow_redirects=False,  # they would take the key and the reports elsewhere
            )
        except requests.ReadTimeout:
            raise NoAnswerError(f"{self._who} did not answer in {timeout_s:g} s.") from None
        except requests.RequestException as error:
            kind = type(error).__name__
            raise NoAnswerError(f"{self._who} cannot be reached ({kind}).") from None

    def _completion(self, response: requests.Response) -> dict[str, Any]:
        status = response.status_code
        said = f"{self._who} answered HTTP {status}"
        if status == 200:
            with suppress(ValueError, LookupError, TypeError):
                if isinstance((found := response.json())["choices"][0]["message"], dict):
                    return dict(found)
            raise NoAnswerError(f"{said}, but not with a chat completion.")
        if status in (401, 403):  # never their words, which may hold a part of the key
            state = "correct" if secrets.judge_key() else "set"
            raise SetupError(f"{said}. Please {state} the key in {secrets.JUDGE_KEY_VARIABLE}.")
        if status == 429 and "insufficient_quota" in response.text:  # no wait would cure it
            raise SetupError(f"{said}: the account has no credit left. Its replies are kept.")
        if status in (408, 409, 429) or (status >= 500 and status not in _REFUSALS):
            raise NoAnswerError(f"{said}.")
        said += f" ({secrets.safe_excerpt(response.text)})."
        if status in _REFUSALS:
            raise RefusedError(said)
        raise SetupError(f"{said} Check cxr_judge, which mostly ends in /v1, and cxr_judge_model.")


def is_azure(address: str) -> bool:
    """Whether it is Azure's own service, and not a machine that someone rents there."""
    url = urlsplit(address)
    return "api-version=" in url.query or bool(_AZURE_SERVICE.search(url.hostname or ""))


def retry_after_s(headers: Mapping[str, str]) -> float:
    """The pause that the server asks for: in Azure's milliseconds, in seconds, or as a date."""
    for name, unit_s in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit_s)
    with suppress(KeyError, ValueError, OverflowError):
        # By the server's own clock where it shows it, since ours may differ.
        now = _seconds(headers["Date"]) if "Date" in headers else time.time()
        return max(0.0, _seconds(headers["Retry-After"]) - now)
    return 0.0


def _seconds(date: str) -> float:
    moment = parsedate_to_datetime(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
