"""What transformers and vLLM share: weights from files, a tokenizer, and for images a processor."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from lm_eval.models.utils import resize_image

from cxr_tasks.core.errors import SetupError
from cxr_tasks.harness.backends.base import Backend
from cxr_tasks.harness.compat.parts import RESIZING, replaced

logger = logging.getLogger(__name__)


class LocalBackend(Backend):
    def check(self, task: str, *, has_images: bool, is_chat: bool) -> None:
        processor = self.model.processor if self.has_processor else None
        if is_chat and not getattr(processor, "chat_template", True):
            raise SetupError("This model has no chat template. Remove --apply_chat_template.")

    def correct_defaults(self, arguments: Mapping[str, Any] | None) -> None:
        self.obey_token_limit()
        if self.has_processor and "tok_batch_multimodal_encode" not in vars(self.model):
            encode = functools.partial(self._with_one_start, self.model.tok_batch_multimodal_encode)
            self.model.tok_batch_multimodal_encode = encode

    def passing_template_arguments(self) -> AbstractContextManager[None]:
        """Give them to the processor: lm-eval's image back ends take them, and never do."""
        if not (self.has_processor and (given := self.template_arguments)):
            return nullcontext()
        apply = functools.partial(self.model.processor.apply_chat_template, **given)
        return replaced(self.model.processor, apply_chat_template=apply)

    def _with_one_start(
        self, encode: Callable[..., Any], prompts: list[str], images: Any, **options: Any
    ) -> Any:
        """Encode the prompts with one start token, though template and tokenizer both add one."""
        raise NotImplementedError

    def _starts_twice(self, tokens: list[int]) -> bool:
        tokenizer = self.model.tokenizer
        if is_twice := tokens[:2] == [tokenizer.bos_token_id] * 2:
            _tell_of_second_start(tokenizer.bos_token)
        return is_twice

    def _resized_images(self, images: Sequence[Any]) -> list[Any]:
        return [resize_image(image, *map(self._get, RESIZING)) for image in images]


@functools.cache  # once, not for each request
def _tell_of_second_start(token: str) -> None:
    logger.info(
        "lm-eval would begin each prompt with %s twice. Sending it once, in all image tasks.", token
    )
