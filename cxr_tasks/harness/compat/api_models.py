"""The module behind all of lm-eval's API back ends: its log, HTTP clients and progress bars."""

import functools
import json
import logging
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from cxr_tasks.core import secrets
from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness.compat.patching import replaced

_REDIRECTED = (
    "The server answered with a redirect, which restricted data must not follow. Put the final "
    "address in base_url."
)


def _module() -> Any:
    from lm_eval.models import api_models

    return api_models


def with_images(prompt: Any, images: Sequence[Any]) -> Any:
    """Encode the images into a chat prompt. Return None if the prompt is not a chat."""
    api = _module()
    if not isinstance(prompt, api.JsonChatStr):
        return None
    return api.JsonChatStr(json.dumps(api.create_image_prompt(images, json.loads(prompt.prompt))))


def redact_logs() -> None:
    """Keep known secrets out of lm-eval's log, where it puts a failed request's headers."""
    _module().eval_logger.addFilter(_redact)
    # It reports the error of each request that was still in flight when another failed.
    logging.getLogger("asyncio").addFilter(_redact)


def _redact(entry: logging.LogRecord) -> bool:
    entry.msg, entry.args = secrets.redacted(entry.getMessage()), ()
    if entry.exc_info:
        trace = "".join(traceback.format_exception(*entry.exc_info))
        entry.exc_text, entry.exc_info = secrets.redacted(trace).rstrip(), None
    return True


def refuse_redirects() -> None:
    """Make a redirect an error in every API back end. It would send the request on as it is."""
    from aiohttp import TraceConfig

    api = _module()
    if isinstance(api.requests, _RequestsWithoutRedirects):
        return

    async def refuse(*_: object) -> None:
        raise SetupError(_REDIRECTED)

    trace = TraceConfig()
    trace.on_request_redirect.append(refuse)
    api.requests = _RequestsWithoutRedirects(api.requests)
    api.ClientSession = functools.partial(api.ClientSession, trace_configs=[trace])


class _RequestsWithoutRedirects:
    """Stands for the module `requests`, in lm-eval's back ends alone."""

    def __init__(self, requests: Any) -> None:
        self._requests = requests

    def __getattr__(self, name: str) -> Any:
        return getattr(self._requests, name)

    def post(self, *args: Any, **kwargs: Any) -> Any:
        response = self._requests.post(*args, **{**kwargs, "allow_redirects": False})
        if response.is_redirect:
            raise SetupError(_REDIRECTED)
        return response


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the progress bars and remarks, which would come again for each chunk."""
    api = _module()
    bar = functools.partial(api.tqdm, disable=True)
    gather = functools.partial(api.tqdm_asyncio.gather, disable=True)
    level = api.eval_logger.level
    api.eval_logger.setLevel(max(level, logging.WARNING))
    try:
        with replaced(api, tqdm=bar, tqdm_asyncio=SimpleNamespace(gather=gather)):
            yield
    finally:
        api.eval_logger.setLevel(level)
