"""lm-eval's own generation loops, which we observe to get each reply early and learn its end."""

import copy
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import AbstractContextManager
from types import SimpleNamespace
from typing import Any, ClassVar

from cxr_tasks.core.replies import Reply
from cxr_tasks.harness.backends.base import Backend, Deliver
from cxr_tasks.harness.compat.patching import replaced
from cxr_tasks.harness.replies import from_lm_eval
from cxr_tasks.harness.request_data import media_of, with_arguments


class ObservedBackend(Backend):
    """A back end whose loop tells its cache hook of each reply as it is finished.

    The loop reorders requests and does not name their images, so each is known by the identity
    of its prompt.
    """

    LOOP_MODULES: ClassVar[tuple[str, ...]]  # in which the `generate_until` that we know is written

    def __init__(self, model: Any, box_tokens: bool | None = None) -> None:
        super().__init__(model, box_tokens)
        self._endings: deque[Reply] = deque()  # of the replies that the loop will tell of next

    @property
    def is_observed(self) -> bool:
        """Whether its loop is lm-eval's. A subclass with its own is asked as any back end is."""
        return getattr(self.model.generate_until, "__module__", "") in self.LOOP_MODULES

    def prepared(self, request: Any) -> Any:
        if not self.is_observed:
            return request
        prompt, settings = _distinct_copy(request.args[0]), request.args[1]
        if media := media_of(request):
            return with_arguments(request, prompt, settings, media)
        return with_arguments(request, prompt, settings)  # an empty list would crash a processor

    def ask(self, requests: Sequence[Any], deliver: Deliver) -> None:
        if not self.is_observed:
            super().ask(requests, deliver)
            return
        identities = [id(request.args[0]) for request in requests]
        counts = Counter(identities)
        places = {each: place for place, each in enumerate(identities) if counts[each] == 1}
        waiting = set(range(len(requests)))

        def finished(request_type: str, arguments: Sequence[Any], content: Any) -> None:
            ending = self._endings.popleft() if self._endings else None
            if (place := places.get(id(arguments[0]))) in waiting:
                waiting.remove(place)
                deliver(place, from_lm_eval(content, ending))

        self._endings.clear()
        hook = SimpleNamespace(add_partial=finished)
        with replaced(self.model, cache_hook=hook), self._observing(requests[0]):
            contents = self._generate(requests)
        for place in sorted(waiting):
            deliver(place, from_lm_eval(contents[place]))

    def _observing(self, first_request: Any) -> AbstractContextManager[None]:
        """Wrap the model's methods so that `_endings` is filled before the cache hook is told."""
        raise NotImplementedError


def _distinct_copy(prompt: Any) -> Any:
    if isinstance(prompt, str):
        return f"{prompt} "[:-1]
    return type(prompt)(*prompt) if hasattr(prompt, "_fields") else copy.copy(prompt)
