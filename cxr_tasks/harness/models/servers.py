"""The driver of the host's API back ends."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.secrets import safe_excerpt
from cxr_tasks.harness.models.drivers import TappedDriver, with_arguments
from cxr_tasks.harness.models.notes import images_of, wants_boxes
from cxr_tasks.harness.replies import Reply, in_response
from cxr_tasks.runs.run import ERROR, REFUSED

_REFUSALS = (400, 413, 422)  # the statuses that blame one request, and not the server or the key


class _NoReplyError(Exception):
    """A response with status 200 that holds no reply."""


class ServerDriver(TappedDriver):
    def keeps_tokens(self, request: Any) -> bool:
        """Only on request: the field is vLLM's and SGLang's, and other servers refuse it."""
        return bool(self._box_tokens) and wants_boxes(request)

    def prepared(self, request: Any) -> Any:
        """Encoding the images here takes it out of the time between two chunks."""
        request = super().prepared(request)
        prompt, settings, *media = request.args
        if self.keeps_tokens(request):
            settings = {"skip_special_tokens": False, **settings}
        if (shown := images_of(request)) and (chat := self.backend.with_images(prompt, shown)):
            prompt, media = chat, []
        return with_arguments(request, prompt, settings, *media)

    @contextmanager
    def _watching(self, first: Any) -> Iterator[None]:
        from aiohttp import ClientError

        try:
            with self.backend.watching_server(self._read, self._fail):
                yield
        except (OSError, ClientError, json.JSONDecodeError) as error:  # its text may hold a key
            status = _status_of(error)
            raise SetupError(
                f"The server failed {self.backend.tries} times over, at last with "
                f"{f'HTTP {status}' if status else type(error).__name__}. Check it and base_url, "
                "or raise max_retries or timeout in --model_args."
            ) from None

    def _read(self, parse: Callable[..., list[Any]], body: Any) -> list[Any]:
        if not (replies := in_response(parse, body)):
            raise _NoReplyError(safe_excerpt(json.dumps(body, default=str)))
        return self._passed_on(replies)

    def _fail(self, error: Exception, count: int) -> list[Any]:
        """What is raised again is retried by lm-eval, and then ends the run."""
        status = _status_of(error) or 0
        if isinstance(error, _NoReplyError):
            reply = Reply(failure=ERROR, why=f"HTTP 200 with no reply in {error}")
        elif status in _REFUSALS or status >= 500:
            failure = REFUSED if status in _REFUSALS else ERROR
            reply = Reply(failure=failure, why=f"HTTP {status}, for the reason in the log")
        else:
            raise error
        return self._passed_on([reply] * count)

    def _passed_on(self, replies: Sequence[Reply]) -> list[Any]:
        self._endings = deque(replies)
        return [reply.for_host() for reply in replies]


def _status_of(error: Exception) -> int | None:
    response = getattr(error, "response", None)
    return getattr(error, "status", None) or getattr(response, "status_code", None)
