"""The one path from requests to replies, with or without `--model cxr`."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness import adapter
from cxr_tasks.harness.backends import Backend
from cxr_tasks.harness.models import identity
from cxr_tasks.harness.models.arguments import OwnArguments
from cxr_tasks.harness.models.drivers import Driver, TransformersDriver, VllmDriver
from cxr_tasks.harness.models.generation import Generation
from cxr_tasks.harness.models.journal import Journal, Lacking
from cxr_tasks.harness.models.servers import ServerDriver
from cxr_tasks.harness.replies import Reply

logger = logging.getLogger(__name__)

_LEAST_CHUNK = 32
_BATCHES_PER_CHUNK = 4
_CHUNK_AT_AUTO_BATCH = 256
_CHUNK_UNDER_RAY = 4096  # lm-eval starts the engines anew for each call
_DRIVERS: dict[str | None, type[Driver]] = {
    "transformers": TransformersDriver,
    "vllm": VllmDriver,
    "server": ServerDriver,
}


class Runner:
    """Asks one loaded back end in chunks, with a journal to resume from.

    `arguments` are those that it was loaded with, or None if the caller loaded it.
    """

    def __init__(self, model: Any, own: OwnArguments, arguments: Mapping[str, Any] | None) -> None:
        self.backend = backend = Backend.of(model)
        self.own = own
        self.accepted = own.accept_failures
        backend.correct_defaults(arguments)
        _check_batch(backend)
        self._driver = _DRIVERS.get(backend.loop, Driver)(backend, own.box_tokens)
        self._chunk = own.chunk or _usual_chunk(backend)
        self.identity = identity.identify(backend, arguments, own.weights_id)
        self._is_same_model = self.identity.is_verified or bool(own.reuse_finished)
        self._journal = None
        if own.journal and not backend.is_baseline:  # whose replies hang on the whole set
            described = adapter.described(backend, arguments or {})
            self._journal = Journal(own.journal / self.identity.of_replies, described)
        self._keys: set[str | None] = set()  # of the run that is under way
        if backend.replicas > 1:
            logger.warning(
                "With data_parallel_size, lm-eval loads the model again for each chunk of %d. "
                "Shards, one for each GPU, avoid that.",
                self._chunk,
            )

    def replies(self, requests: Sequence[Any], *, quiet: bool = False) -> list[Reply]:
        """Get a reply to each request, or raise if a failure is left that is not accepted."""
        generation = Generation(requests, self._driver, self._journal, self.accepted)
        generation.resume(is_same_model=self._is_same_model)
        replies = generation.complete(self._chunk, quiet=quiet or self.backend.rank != 0)
        self._keys.update(generation.keys)
        return replies

    def finish(self, once_scored: Lacking | None = None) -> None:
        """End the run. Weights that we cannot see may change, so the next run asks afresh."""
        keys, self._keys = self._keys, set()
        if self._journal and not self._is_same_model:
            self._journal.finish(keys, once_scored)


def _check_batch(backend: Backend) -> None:
    """The ranks would meet to agree on a size for each chunk, but may have unequal numbers."""
    if backend.world_size > 1 and backend.loop == "transformers" and backend.at_once is None:
        raise SetupError("On several ranks, --batch_size must be a number, not auto.")


def _usual_chunk(backend: Backend) -> int:
    if backend.replicas > 1:
        return _CHUNK_UNDER_RAY
    if (at_once := backend.at_once) is None:
        return _CHUNK_AT_AUTO_BATCH
    return at_once * max(_BATCHES_PER_CHUNK, -(-_LEAST_CHUNK // at_once))
