"""`--model cxr`: any back end of lm-eval, with our journal and retries for everyone's tasks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partialmethod
from operator import attrgetter
from typing import Any

from lm_eval.api.model import LM

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness import guards, loading
from cxr_tasks.harness.compat import evaluator
from cxr_tasks.harness.compat.tasks import is_ours
from cxr_tasks.harness.generation.arguments import split_arguments
from cxr_tasks.harness.generation.runner import Runner
from cxr_tasks.harness.replies import for_lm_eval
from cxr_tasks.harness.request_data import images_of


def _forwarded(name: str) -> Any:
    return property(attrgetter(f"wrapped.{name}"))


class CxrLM(LM):  # type: ignore[misc]
    """Wraps `backend`, a name or a loaded model. It gets all but the `OwnArguments`."""

    # The base class has all of these, so `__getattr__` would not pass them on.
    rank = _forwarded("rank")
    world_size = _forwarded("world_size")
    device = _forwarded("device")
    all_gather = _forwarded("all_gather")
    gather_object = _forwarded("gather_object")
    barrier = _forwarded("barrier")
    tokenizer_name = _forwarded("tokenizer_name")
    chat_template = _forwarded("chat_template")
    apply_chat_template = _forwarded("apply_chat_template")

    def __init__(self, backend: Any = None, **arguments: Any) -> None:
        evaluator.share_logging()
        own, arguments = split_arguments(arguments)
        if isinstance(backend, LM):
            self.wrapped = backend
            self.runner = Runner(backend, own, None)
        else:
            self.wrapped = loading.load(loading.wrapped_class(backend), arguments)
            self.runner = Runner(self.wrapped, own, arguments)
        self._may_drop_images = "max_images" in arguments
        self._is_cached = False

    def __getattr__(self, name: str) -> Any:
        if name == "wrapped":  # not loaded yet
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def set_cache_hook(self, cache_hook: Any) -> None:
        self._is_cached = True
        self.wrapped.set_cache_hook(cache_hook)

    def generate_until(self, requests: Sequence[Any], disable_tqdm: bool = False) -> list[Any]:
        """Answer other people's tasks. Ours go to the same runner by themselves."""
        if requests and not self._may_drop_images:
            count, task = max((len(images_of(it)), str(it.task_name)) for it in requests)
            guards.check_image_count(task, self.runner.backend, count)
        replies = self.runner.replies(requests, quiet=disable_tqdm)
        if self._is_cached and any(reply.failure for reply in replies):
            raise SetupError(
                "--use_cache would keep the failed requests as replies for good. Run again without "
                "it: the journal has the others."
            )
        if not (evaluation := evaluator.current_evaluation()) or self.rank != 0:
            self.runner.finish()
        elif not any(map(is_ours, evaluation.tasks.values())):
            evaluation.when_scored(self.runner.finish)
        return list(map(for_lm_eval, replies))

    def _by_kind(self, method: str, requests: Sequence[Any], **options: Any) -> list[Any]:
        """Pass on requests with and without images apart: the first decides how all are treated."""
        kinds = defaultdict(list)
        for place, request in enumerate(requests):
            kinds[len(request.args)].append(place)
        results: dict[int, Any] = {}
        for its_places in kinds.values():
            values = getattr(self.wrapped, method)([requests[at] for at in its_places], **options)
            results.update(zip(its_places, values, strict=True))
        return [results[place] for place in range(len(requests))]

    loglikelihood = partialmethod(_by_kind, "loglikelihood")
    loglikelihood_rolling = partialmethod(_by_kind, "loglikelihood_rolling")
