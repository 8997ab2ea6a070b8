"""`--model cxr`: any back end of lm-eval, with our journal and retries for everyone's tasks."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lm_eval.api.model import LM

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness import host, loading
from cxr_tasks.harness.backends import derives_from
from cxr_tasks.harness.models import arguments as own_arguments
from cxr_tasks.harness.models.notes import images_of
from cxr_tasks.harness.models.runner import Runner


class CxrLM(LM):  # type: ignore[misc]
    """Arguments other than these go to the back end."""

    def __init__(
        self,
        backend: Any = None,
        chunk: int | None = None,
        journal: str | Path | bool | None = True,
        weights_id: str | None = None,
        box_tokens: bool | None = None,
        accept_failures: str | None = None,
        reuse_finished: bool = False,
        **arguments: Any,
    ) -> None:
        host.speak_as_the_host()
        own, _ = own_arguments.split(
            {
                "chunk": chunk,
                "journal": journal,
                "weights_id": weights_id,
                "box_tokens": box_tokens,
                "accept_failures": accept_failures,
                "reuse_finished": reuse_finished,
            }
        )
        is_loaded = isinstance(backend, LM)
        self.wrapped = (
            backend if is_loaded else loading.load(loading.kind_named(backend), arguments)
        )
        self.runner = Runner(self.wrapped, own, None if is_loaded else arguments)
        self._may_drop_images = "max_images" in arguments
        self._is_cached = False

    def __getattr__(self, name: str) -> Any:
        if name == "wrapped":  # not loaded yet
            raise AttributeError(name)
        return getattr(self.wrapped, name)

    def generate_until(self, requests: Sequence[Any], disable_tqdm: bool = False) -> list[Any]:
        """Answer other people's tasks. Ours go to the same runner by themselves."""
        self._check_images(requests)
        replies = self.runner.replies(requests, quiet=disable_tqdm)
        if self._is_cached and any(reply.failure for reply in replies):
            raise SetupError(
                "--use_cache would keep the failed requests as replies for good. Run again without "
                "it: the journal has the others."
            )
        if not (evaluation := host.current_evaluation()) or self.rank != 0:
            self.runner.finish()
        elif not any(derives_from(type(task), "CxrTask") for task in evaluation.tasks.values()):
            evaluation.when_scored(self.runner.finish)
        return [reply.for_host() for reply in replies]

    def loglikelihood(self, requests: Sequence[Any], **options: Any) -> list[Any]:
        return self._by_kind("loglikelihood", requests, options)

    def loglikelihood_rolling(self, requests: Sequence[Any], **options: Any) -> list[Any]:
        return self._by_kind("loglikelihood_rolling", requests, options)

    def _by_kind(self, method: str, requests: Sequence[Any], options: dict[str, Any]) -> list[Any]:
        kinds = defaultdict(list)
        for place, request in enumerate(requests):
            kinds[len(request.args)].append(place)
        results: dict[int, Any] = {}
        for its_places in kinds.values():
            values = getattr(self.wrapped, method)([requests[at] for at in its_places], **options)
            results.update(zip(its_places, values, strict=True))
        return [results[place] for place in range(len(requests))]

    def _check_images(self, requests: Sequence[Any]) -> None:
        """Our tasks have guards of their own; other people's would lose images without a word."""
        limit = self.runner.backend.max_images
        most = max(requests, key=lambda request: len(images_of(request)), default=None)
        if most and limit and not self._may_drop_images and (count := len(images_of(most))) > limit:
            raise SetupError(
                f"{most.task_name} shows up to {count} images at once, but the back end takes "
                f"{limit}. Add max_images={count} to --model_args."
            )

    # The base class has all of these, so `__getattr__` would not pass them on.

    @property
    def rank(self) -> Any:
        return self.wrapped.rank

    @property
    def world_size(self) -> Any:
        return self.wrapped.world_size

    @property
    def device(self) -> Any:
        return self.wrapped.device

    @property
    def tokenizer_name(self) -> Any:
        return self.wrapped.tokenizer_name

    def all_gather(self, tensor: Any) -> Any:
        return self.wrapped.all_gather(tensor)

    def gather_object(self, obj: Any, dst: int = 0) -> Any:
        return self.wrapped.gather_object(obj, dst=dst)

    def barrier(self) -> None:
        self.wrapped.barrier()

    def apply_chat_template(self, *args: Any, **kwargs: Any) -> Any:
        return self.wrapped.apply_chat_template(*args, **kwargs)

    def chat_template(self, *args: Any, **kwargs: Any) -> Any:
        return self.wrapped.chat_template(*args, **kwargs)

    def set_cache_hook(self, cache_hook: Any) -> None:
        self._is_cached = True
        self.wrapped.set_cache_hook(cache_hook)
