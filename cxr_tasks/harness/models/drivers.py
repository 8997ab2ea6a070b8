"""How to put one chunk to a back end, and learn what the host does not pass on."""

import copy
import inspect
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness.backends import Backend
from cxr_tasks.harness.models.notes import media_of, reply_of, wants_boxes
from cxr_tasks.harness.replies import Reply

Deliver = Callable[[int, Reply], None]  # takes a request's place in the chunk


class Driver:
    """For any back end. Its replies come at the end of the chunk."""

    def __init__(self, backend: Backend, box_tokens: bool | None) -> None:
        self.backend = backend
        self._box_tokens = box_tokens

    def keeps_tokens(self, request: Any) -> bool:
        """Whether we have the back end keep special tokens that it would strip."""
        return False

    def prepared(self, request: Any) -> Any:
        """The request as the back end gets it. This may run in a thread, ahead of time."""
        return request

    def ask(self, requests: Sequence[Any], deliver: Deliver) -> None:
        for place, content in enumerate(self._generate(requests)):
            deliver(place, (reply_of(requests[place]) or Reply()).with_content(content))

    def _generate(self, requests: Sequence[Any]) -> list[Any]:
        generate = self.backend.model.generate_until
        takes = inspect.signature(generate).parameters
        replies = generate(requests, **{"disable_tqdm": True} if "disable_tqdm" in takes else {})
        if len(replies) != len(requests):
            raise SetupError(
                f"The back end gave {len(replies)} replies to {len(requests)} requests, so they "
                "cannot be matched. If it is a server, check that it gives one choice for each."
            )
        return list(replies)


class TappedDriver(Driver):
    """For the host's own loops, which tell of each reply as it is finished.

    They reorder requests and do not name the images, so each is known by its prompt's identity.
    """

    def __init__(self, backend: Backend, box_tokens: bool | None) -> None:
        super().__init__(backend, box_tokens)
        self._endings: deque[Reply] = deque()  # of the replies that the loop will tell of next

    def prepared(self, request: Any) -> Any:
        prompt, settings = request.args[:2]
        media = media_of(request)  # an empty list of images would crash the processor
        return with_arguments(request, _twin(prompt), settings, *([media] if media else []))

    def ask(self, requests: Sequence[Any], deliver: Deliver) -> None:
        identities = [id(request.args[0]) for request in requests]
        counts = Counter(identities)
        places = {each: place for place, each in enumerate(identities) if counts[each] == 1}
        waiting = set(range(len(requests)))

        def finished(prompt: Any, content: Any) -> None:
            ending = self._endings.popleft() if self._endings else Reply()
            if (place := places.get(id(prompt))) in waiting:
                waiting.remove(place)
                deliver(place, ending.with_content(content))

        self._endings.clear()
        with self.backend.telling(finished), self._watching(requests[0]):
            contents = self._generate(requests)
        for place in sorted(waiting):
            deliver(place, Reply().with_content(contents[place]))

    def _watching(self, first: Any) -> AbstractContextManager[None]:
        raise NotImplementedError


class TransformersDriver(TappedDriver):
    def keeps_tokens(self, request: Any) -> bool:
        return self._box_tokens is not False and wants_boxes(request)

    @contextmanager
    def _watching(self, first: Any) -> Iterator[None]:
        def ended(has_ended: bool) -> None:
            self._endings.append(Reply(cut_off=not has_ended))

        keeping = self.backend.keeping_special_tokens if self.keeps_tokens(first) else nullcontext
        with self.backend.watching_transformers(ended), keeping():
            yield


class VllmDriver(TappedDriver):
    """The host has vLLM keep special tokens already."""

    def _watching(self, first: Any) -> AbstractContextManager[None]:
        return self.backend.watching_vllm(lambda why: self._endings.append(Reply.ended_by(why)))


def with_arguments(request: Any, *arguments: Any) -> Any:
    changed = copy.copy(request)
    changed.arguments = arguments
    return changed


def _twin(prompt: Any) -> Any:
    """An equal prompt that is another object."""
    if isinstance(prompt, str):
        return f"{prompt} "[:-1]
    return type(prompt)(*prompt) if hasattr(prompt, "_fields") else copy.copy(prompt)
