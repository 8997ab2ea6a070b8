"""The judge's HTTP client for an OpenAI-compatible server, with time-outs and retries."""

import logging
import random
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
import tenacity

from cxr_tasks.core import secrets
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.replies import read_choice
from cxr_tasks.text.reasoning import text_of

logger = logging.getLogger(__name__)

_CONNECT_S = 5
_LISTING_S = 10
_LONGEST_PAUSE_S = 30
_PATIENCE_S = 600  # all the waiting for one question
_TIME_OUTS = 2
_AZURE_SERVICE = re.compile(r"\.(?:openai|cognitiveservices|services\.ai)\.azure\.\w+$")
_REFUSALS = (400, 413, 415, 422, 501)


class RefusedError(SetupError):
    """The server will not take this request, though it may take others."""


class NoAnswerError(SetupError):
    """The server failed on this request, and may be down."""

    def __init__(self, message: str, response: Any = None, *, is_time_out: bool = False) -> None:
        super().__init__(message)
        self.is_time_out = is_time_out
        self.is_rate_limit = response is not None and response.status_code == 429
        self.retry_after_s = 0.0 if response is None else retry_after_s(response.headers)


class Completion(NamedTuple):
    model: str  # as the server names it, if it does
    text: str | None  # None unless it is whole: a reply that was cut off may be a draft


class ChatClient:
    """One thread's connection to a server. Setting `stop` ends its retries."""

    def __init__(self, address: str, timeout_s: float, stop: threading.Event | None = None) -> None:
        self._url = urlsplit(address)
        self._is_azure = is_azure(address)
        self._path = self._url.path.rstrip("/").removesuffix("/chat/completions")
        self._timeout_s = timeout_s
        self._stop = stop or threading.Event()
        self._session = requests.Session()
        self.close = self._session.close
        self._session.auth = self._authorised  # as a header, ~/.netrc would replace it
        self._who = f"The judge at {self._url.netloc}"

    def models(self) -> list[dict[str, Any]]:
        """List what the server says that it serves. Not all of them tell."""
        if self._is_azure:  # it lists what could be deployed
            return []
        response = self._send("models", None, min(self._timeout_s, _LISTING_S))
        with suppress(ValueError, LookupError, TypeError):
            return [model for model in response.json()["data"] if isinstance(model["id"], str)]
        return []

    def complete(self, body: Mapping[str, Any], attempts: int) -> Completion:
        """Get a chat completion. Being told to slow down uses up patience, but no attempt."""
        errors: list[NoAnswerError] = []

        def gives_up(state: Any) -> bool:
            errors.append(state.outcome.exception())
            spent = sum(not error.is_rate_limit for error in errors)
            time_outs = sum(error.is_time_out for error in errors)
            return spent >= attempts or time_outs >= _TIME_OUTS

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(NoAnswerError),
            stop=gives_up,
            wait=_pause_s,
            before_sleep=_check_patience,
            sleep=self._sleep,
            reraise=True,
        )
        return retrying(self._complete_once, body)

    def _sleep(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise SetupError("The judge's reply is no longer wanted.")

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
            late = f"{self._who} did not answer in {timeout_s:g} s."
            raise NoAnswerError(late, is_time_out=True) from None
        except requests.RequestException as error:
            kind = type(error).__name__
            raise NoAnswerError(f"{self._who} cannot be reached ({kind}).") from None

    def _complete_once(self, body: Mapping[str, Any]) -> Completion:
        response = self._send("chat/completions", body, self._timeout_s)
        status = response.status_code
        said = f"{self._who} answered HTTP {status}"
        if status == 200:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return _completion_in(response.json())
            raise NoAnswerError(f"{said}, but not with a chat completion.", response)
        if status in (401, 403):  # never their words, which may hold a part of the key
            state = "correct" if secrets.judge_key() else "set"
            raise SetupError(f"{said}. Please {state} the key in {secrets.JUDGE_KEY_VARIABLE}.")
        if status == 429 and "insufficient_quota" in response.text:  # no wait would cure it
            raise SetupError(f"{said}: the account has no credit left. Its replies are kept.")
        if status in (408, 409, 429) or (status >= 500 and status not in _REFUSALS):
            raise NoAnswerError(f"{said}.", response)
        said += f" ({secrets.safe_excerpt(response.text)})."
        if status in _REFUSALS:
            raise RefusedError(said)
        raise SetupError(f"{said} Check cxr_judge, which mostly ends in /v1, and cxr_judge_model.")


def _completion_in(body: Any) -> Completion:
    """Read a response's body, without any echo of the key."""
    choice = body["choices"][0]
    reply = read_choice(body, choice, choice["message"].get("content"))
    text = "" if reply.failure or reply.cut_off else text_of(reply.content)
    model = str(body.get("model") or "")
    return Completion(secrets.without_judge_key(model), secrets.without_judge_key(text) or None)


def _pause_s(state: Any) -> float:
    backoff_s = min(2 ** (state.attempt_number - 1), _LONGEST_PAUSE_S)
    # Jitter parts the threads. tenacity's would draw on the global generator, which lm-eval seeds.
    jittered_s = backoff_s * random.SystemRandom().uniform(0.5, 1)
    return float(max(state.outcome.exception().retry_after_s, jittered_s))


def _check_patience(state: Any) -> None:
    error = state.outcome.exception()
    if state.idle_for > _PATIENCE_S:
        raise SetupError(
            f"{error} That is over {_PATIENCE_S} s of waiting for one question. "
            "Lower cxr_judge_concurrency, or score later."
        )
    if state.idle_for > _LONGEST_PAUSE_S:
        logger.warning("%s Trying again in %.0f s.", error, state.upcoming_sleep)


def is_azure(address: str) -> bool:
    """Tell whether it is Azure's own service, and not a machine that someone rents there."""
    url = urlsplit(address)
    return "api-version=" in url.query or bool(_AZURE_SERVICE.search(url.hostname or ""))


def retry_after_s(headers: Mapping[str, str]) -> float:
    """Read the pause that a server asks for: in Azure's milliseconds, in seconds, or as a date."""
    for name, unit_s in (("retry-after-ms", 0.001), ("Retry-After", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit_s)
    with suppress(ValueError, OverflowError):
        if until := parsedate_tz(headers.get("Retry-After", "")):
            now = parsedate_tz(headers.get("Date", ""))  # the server's clock, as ours may differ
            return max(0.0, mktime_tz(until) - (mktime_tz(now) if now else time.time()))
    return 0.0
