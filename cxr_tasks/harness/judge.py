"""Any of lm-eval's back ends as a judge, in this process."""

import gc
import inspect
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from lm_eval.api import registry
from lm_eval.api.instance import Instance

from cxr_tasks.core import secrets
from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.options import Options
from cxr_tasks.core.signature import digest
from cxr_tasks.harness import privacy
from cxr_tasks.harness.backends.base import Backend
from cxr_tasks.harness.loading import backend_of
from cxr_tasks.judges.asking import check_trial
from cxr_tasks.judges.base import MAX_TOKENS, Query, Replies
from cxr_tasks.metrics.core import Runtime
from cxr_tasks.runs.identity import of_judge

logger = logging.getLogger(__name__)

_BATCHES_PER_CHUNK = 8  # an interrupted judge loses one chunk
_CHUNK_AT_AUTO_BATCH = 256

_tried: set[str] = set()  # each task prepares its judge, and loading may take minutes


class BackendJudge:
    """Reads `dataset`. If it is `lazy`, it loads nothing until a question must be asked."""

    def __init__(self, options: Options, lazy: bool, dataset: str | None) -> None:
        self.options, self.lazy, self.dataset = options, lazy, dataset
        self.backend, self.arguments = str(options.judge), options.judge_args
        self._loaded: Backend | None = None

    def prepare(self, trial: Query) -> str:
        given = self.arguments
        if not (model := self.options.judge_model or given.get("pretrained") or given.get("model")):
            raise SetupError(f"Name the model for the judge {self.backend}, in cxr_judge_model.")
        name = re.sub(r"[^\w.-]", "_", Path(str(model)).name)
        identity = f"{name}#{of_judge(self.backend, model, given)}+free"
        attempt = digest([identity, given, self.options.device, trial.messages()])
        if not self.lazy and attempt not in _tried:
            try:
                check_trial(trial, self._generate([trial])[0])
            finally:
                self.release()
            _tried.add(attempt)
        return identity

    def answer(self, queries: Sequence[Query]) -> Replies:
        if not queries:
            return
        with self._using() as backend:
            batch = backend.concurrency
        size = batch * _BATCHES_PER_CHUNK if batch else _CHUNK_AT_AUTO_BATCH
        for start in range(0, len(queries), size):
            yield from enumerate(self._generate(queries[start : start + size]), start)

    def release(self) -> None:
        if self._loaded is not None:
            import torch

            self._loaded = None
            gc.collect()
            torch.cuda.empty_cache()

    def _generate(self, queries: Sequence[Query]) -> list[str | None]:
        limit = self.arguments.get("max_tokens", MAX_TOKENS)
        with self._using() as backend:
            settings = backend.generation_settings({"max_gen_toks": limit, "temperature": 0.0})
            contexts = [backend.model.apply_chat_template(query.messages()) for query in queries]
            requests = {
                place: Instance("generate_until", {}, (context, dict(settings)), place)
                for place, context in enumerate(contexts)
                if backend.fits(context, limit)
            }
            asked = list(requests.values())
            texts = backend.model.generate_until(asked, disable_tqdm=True) if asked else []
            replies = dict(zip(requests, texts, strict=True))
        return [replies.get(place) for place in range(len(queries))]

    def _load(self) -> Backend:
        from cxr_tasks.metrics import devices  # it imports torch

        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise SetupError(
                "A judge cannot be loaded inside a run of several processes. Use a server, or "
                "score the run record afterwards with `cxr-tasks score`."
            )
        kind = registry.get_model(self.backend)
        signatures = (inspect.signature(base.__init__) for base in kind.__mro__)
        known = {name for signature in signatures for name in signature.parameters}
        arguments = {name: value for name, value in self.arguments.items() if name != "max_tokens"}
        if self.options.judge_model:
            is_api = "base_url" in known or "pretrained" not in known
            arguments["model" if is_api else "pretrained"] = self.options.judge_model
        if "parallelize" in known:  # these assume a GPU unless told
            arguments.setdefault("device", str(devices.choose(Runtime(self.options.device))))
        logger.info("Loading the judge, whose replies are read as free text.")
        backend = backend_of(kind.create_from_arg_obj(arguments))
        backend.obey_token_limit()
        privacy.check_loaded(backend, self.dataset, self.options, "The judge")
        return backend

    @contextmanager
    def _using(self) -> Iterator[Backend]:
        try:
            with redirect_stdout(sys.stderr):  # some back ends print
                self._loaded = self._loaded or self._load()
                yield self._loaded
        except SetupError:
            raise
        except Exception as error:  # each back end has errors of its own
            cause = secrets.safe_excerpt(f"{type(error).__name__}: {error}")
            raise SetupError(
                f"The judge {self.backend} failed ({cause}). Check cxr_judge, cxr_judge_model "
                "and cxr_judge_args."
            ) from None
