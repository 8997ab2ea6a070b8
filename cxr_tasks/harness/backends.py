"""The host's back ends, beyond the interface that it documents.

All that we read or replace of their classes and attributes is here, and listed in `PARTS`.
`host.py` is the same for its evaluator and task class.
"""

import functools
import inspect
import json
import logging
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeVar

import PIL.Image

from cxr_tasks.core.errors import SetupError
from cxr_tasks.core.secrets import safe_excerpt
from cxr_tasks.harness import host, redaction
from cxr_tasks.runs.identity import DEFAULT_WEIGHTS

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Around = Callable[..., Any]  # takes the host's own method, and then that method's arguments

IMAGE_MARKER = "<image>"
NO_END_TOKEN = "NO_END_TOKEN"  # for a think_end_token that the host demands and must never find
NO_ROOM = (
    "That leaves no room for the reply. Raise max_length or max_model_len in --model_args, or "
    "lower cxr_image_max_side in --metadata or max_gen_toks in --gen_kwargs."
)

_VLLM_REFUSAL = "VLLMClientError"
_TRIES = 8  # of a request that fails
_OPENAI_REASONER = re.compile(r"(?<![a-z\d])(?:o[134]|gpt-?5)(?!\d)", re.IGNORECASE)
_RESIZING = ("image_width", "image_height", "image_max_side")
_LOCAL = ("_model_generate", "tok_encode", "max_length", "think_end_token", "chat_template_args")
_IMAGES = ("processor", "tokenizer", "max_images", "tok_batch_multimodal_encode", *_RESIZING)
# A class in lm_eval.models, and the attributes of its instances on which we rely.
PARTS = {
    "huggingface.HFLM": (*_LOCAL, "batch_size", "backend", "model", "tok_decode", "eot_token_id"),
    "hf_vlms.HFMultimodalLM": (*_IMAGES, "_model_multimodal_generate"),
    "vllm_causallms.VLLM": (
        *(*_LOCAL, "batch_size", "enable_thinking"),
        *("model_args", "data_parallel_size", "lora_request"),
    ),
    "vllm_vlms.VLLM_VLM": (*_IMAGES, "_multimodal_model_generate"),
    "api_models.TemplateAPI": (
        *("_batch_size", "_concurrent", "model_call", "amodel_call", "parse_generations", "model"),
        *("base_url", "header", "eos_string", "max_images", "max_retries", "tokenized_requests"),
        "_create_payload",
    ),
    "openai_completions.LocalChatCompletion": (),
    "openai_completions.OpenAIChatCompletion": (),
    "litellm_llms.LiteLLMChatCompletion": (),
    "ibm_watsonx_ai.WatsonxLLM": (),
    "textsynth.TextSynthLM": (),
}
# The same for the module of the API back ends.
API_PARTS = (
    *("requests", "ClientSession", "tqdm", "tqdm_asyncio", "eval_logger"),
    *("JsonChatStr", "create_image_prompt"),
)
# By where `generate_until` is written: a subclass with one of its own may work otherwise.
_LOOPS = {
    "lm_eval.models.huggingface": "transformers",
    "lm_eval.models.hf_vlms": "transformers",
    "lm_eval.models.vllm_causallms": "vllm",
    "lm_eval.models.vllm_vlms": "vllm",
    "lm_eval.models.api_models": "server",
}
# Those that keep no address, with their names in --model.
_WITHOUT_ADDRESS = {
    "LiteLLMChatCompletion": "litellm",
    "WatsonxLLM": "watsonx_llm",
    "TextSynthLM": "textsynth",
}
_REDIRECTED = (
    "The server answered with a redirect, which restricted data must not follow. Put the final "
    "address in base_url."
)


def derives_from(kind: type, class_name: str) -> bool:
    """By name, because importing a back end needs its packages."""
    return any(base.__name__ == class_name for base in kind.__mro__)


@dataclass(frozen=True)
class Backend:
    model: Any = None  # None: the host is not running an evaluation

    @classmethod
    def of(cls, model: Any) -> "Backend":
        """Check a back end's parts, and hide its keys."""
        backend = cls(model)
        backend._check_parts()
        if backend.is_api:
            headers = {}
            with suppress(ValueError):  # it has no key, which the host will say
                headers = model.header
            redaction.hide_keys(str(model.base_url or ""), headers, _api().eval_logger)
        return backend

    def _check_parts(self) -> None:
        modules = {base.__module__ for base in type(self.model).__mro__}
        for place, names in PARTS.items():
            module, _, class_name = f"lm_eval.models.{place}".rpartition(".")
            if module not in modules:
                continue
            if not hasattr(sys.modules[module], class_name):
                raise host.changed(f"the class {place}")
            for name in names if self._is(class_name) else ():
                if inspect.getattr_static(self.model, name, self) is self:
                    raise host.changed(f"{place}.{name}")
        for name in API_PARTS if self.is_api else ():
            if not hasattr(_api(), name):
                raise host.changed(f"api_models.{name}")

    def _is(self, class_name: str) -> bool:
        return derives_from(type(self.model), class_name)

    def _get(self, name: str, default: Any = None) -> Any:
        return getattr(self.model, name, default)

    # What it is

    @property
    def is_api(self) -> bool:
        return self._is("TemplateAPI")

    @property
    def is_chat_api(self) -> bool:
        return self._is("LocalChatCompletion")

    @property
    def is_baseline(self) -> bool:
        return self._is("BaselineLM")

    @property
    def loop(self) -> str | None:
        return _LOOPS.get(getattr(self.model.generate_until, "__module__", ""))

    @property
    def loads_files(self) -> bool:
        """Whether its weights are surely those of the files that its arguments name."""
        return self.loop in ("transformers", "vllm") or self._is("Maira2LM")

    @property
    def default_weights(self) -> str | None:
        return DEFAULT_WEIGHTS["maira-2"] if self._is("Maira2LM") else None

    @property
    def name(self) -> str | None:
        given = (self._get("model"), self._get("pretrained"))
        names = (*given, getattr(self._get("config"), "name_or_path", None))
        return next((each for each in names if each and isinstance(each, str)), None)

    def addresses(self, others: Sequence[str]) -> tuple[str, dict[str, Any]]:
        """As --model and --model_args would give them. `others` are attributes that may be one."""
        name = next((name for kind, name in _WITHOUT_ADDRESS.items() if self._is(kind)), "")
        of_client = getattr(self._get("client"), "base_url", None)  # a vendor's library
        found = {other: self._get(other) for other in others}
        return name, found | {"base_url": self._get("base_url") or of_client}

    @property
    def at_once(self) -> int | None:
        """How many requests it works on at a time, unless it finds that out for itself."""
        batch = self._get("batch_size") or self._get("_batch_size", 1)
        return batch * max(1, self._get("_concurrent", 1)) if isinstance(batch, int) else None

    @property
    def tries(self) -> int:
        return max(1, int(self.model.max_retries)) if self.is_api else _TRIES

    # Its ranks

    @property
    def rank(self) -> int:
        return int(self._get("rank", 0))

    @property
    def world_size(self) -> int:
        return int(self._get("world_size", 1))

    @property
    def replicas(self) -> int:
        """With several, other processes start their engines anew for each call."""
        return int(self._get("data_parallel_size", 1))

    @property
    def unshared_processes(self) -> int:
        """The host shares out the questions only if each process sees several GPUs."""
        started = int(getattr(self._get("accelerator"), "num_processes", 1))
        return started if started > self.world_size == 1 else 0

    def all_ranks(self) -> list[int]:
        """The rank that each process takes itself for."""
        import torch

        mine = torch.tensor(self.rank, device=self.model.device)
        return list(self.model.all_gather(mine).tolist())

    def gather(self, items: Sequence[Item]) -> list[Item]:
        """The items of all ranks on rank 0, and none on the others."""
        if self.world_size == 1:
            return list(items)
        shares = self.model.gather_object(items, dst=0)
        return [item for share in shares for item in share] if self.rank == 0 else []

    # What it does to a request

    @property
    def marker(self) -> str:
        """Servers get the images apart from the text, and vLLM puts in PaliGemma's by itself."""
        family = getattr(self._get("_config"), "model_type", None)
        return (
            "" if self.is_api or (self._is("VLLM_VLM") and family == "paligemma") else IMAGE_MARKER
        )

    @property
    def max_images(self) -> int | None:
        of_engine = (self._engine_arguments.get("limit_mm_per_prompt") or {}).get("image")
        limits = (self._get("max_images"), of_engine)
        return min((each for each in limits if isinstance(each, int)), default=None)

    @property
    def _engine_arguments(self) -> Mapping[str, Any]:
        return self._get("model_args") or {}

    @property
    def needs_template_for_images(self) -> bool:
        if self._is("VLLM_VLM") and self.marker:  # it leaves the marker untranslated without one
            return bool(getattr(self.model.processor, "image_token", None) != IMAGE_MARKER)
        return self.is_api

    @property
    def lacks_chat_template(self) -> bool:
        return self._has_processor and not getattr(self.model.processor, "chat_template", True)

    @property
    def is_misread_with_images(self) -> bool:
        """lm-eval takes a reply to follow its prompt, and the prompt to mark each image."""
        config = self._get("config") if self._is("HFMultimodalLM") else None
        is_kosmos = getattr(config, "model_type", "").startswith("kosmos")
        return is_kosmos or bool(getattr(config, "is_encoder_decoder", False))

    @property
    def _has_processor(self) -> bool:
        return self._is("HFMultimodalLM") or self._is("VLLM_VLM")

    @property
    def misses_tokenizer_revision(self) -> bool:
        given = self._engine_arguments if self._is("VLLM") else {}
        names_its_own = given.get("tokenizer") or given.get("tokenizer_revision")
        return bool(given.get("revision") and not names_its_own)

    @property
    def sends_empty_stop(self) -> bool:
        return self.is_chat_api and not self.model.eos_string

    @property
    def forces_sampling(self) -> bool:
        """OpenAI's reasoning models take no temperature but 1."""
        return self._is("OpenAIChatCompletion") and bool(_OPENAI_REASONER.search(str(self.name)))

    @property
    def template_arguments(self) -> dict[str, Any]:
        thinking = self._get("enable_thinking")
        given = dict(self._get("chat_template_args") or {})
        return given if thinking is None else given | {"enable_thinking": thinking}

    @property
    def strips_reasoning_from_text(self) -> bool:
        return self._get("think_end_token") not in (None, "", NO_END_TOKEN)

    def fits(self, prompt: object, reply_tokens: int, images: Sequence[Any] = ()) -> bool:
        """lm-eval would cut the start off a longer prompt, and answer or crash."""
        counts = self._get("tok_encode") and self._get("tokenized_requests", True)
        if not (isinstance(prompt, str) and counts and (most := self._get("max_length"))):
            return True
        room = most if self._get("backend") == "seq2seq" else most - reply_tokens
        return bool(self._tokens_in(prompt, images) <= room)

    def _tokens_in(self, prompt: str, images: Sequence[Any]) -> int:
        if images and self._is("HFMultimodalLM"):
            try:
                inputs = self.model.tok_batch_multimodal_encode([prompt], [self._resize(images)])
            except (ValueError, TypeError, LookupError, AssertionError) as error:
                raise SetupError(
                    f"This model's processor cannot take {len(images)} images with our prompt "
                    f"({safe_excerpt(str(error))}). Choose a chat model, or a task with one image."
                ) from None
            return len(inputs["input_ids"][0])
        if images and self._is("VLLM_VLM"):
            added = self._engine_arguments.get("mm_processor_kwargs") or {}
            with suppress(Exception):  # vLLM has processors of its own, for more models
                inputs = self.model.processor(text=prompt, images=self._resize(images), **added)
                return len(inputs["input_ids"][0])
        return len(self.model.tok_encode(prompt))

    def _resize(self, images: Sequence[Any]) -> list[Any]:
        from lm_eval.models.utils import resize_image

        return [resize_image(image, *map(self._get, _RESIZING)) for image in images]

    @property
    def resizing(self) -> dict[str, int]:
        return {name: size for name in _RESIZING if (size := self._get(name))}

    def resized(self, size_px: tuple[int, int]) -> tuple[int, int]:
        return _resized(size_px, *map(self._get, _RESIZING)) if self.resizing else size_px

    def pixel_limits(self) -> tuple[int | None, int | None]:
        """The least and most pixels to which a Qwen-like processor resizes, where we can see it."""
        processor = getattr(self._get("processor"), "image_processor", None)
        # In other processors `size` holds lengths, not areas.
        own = vars(processor) if hasattr(processor, "merge_size") else {}
        # vLLM has a processor of its own, to which it adds these. The host's is without them.
        added = self._engine_arguments.get("mm_processor_kwargs") or {}
        places = (added.get("images_kwargs") or {}, added, own)
        least, most = (
            next(filter(None, (_pixel_limit(place, key, edge) for place in places)), None)
            for key, edge in (("min_pixels", "shortest_edge"), ("max_pixels", "longest_edge"))
        )
        return least, most

    def with_images(self, prompt: Any, images: Sequence[Any]) -> Any:
        """A server's chat with the images encoded in it, or None if the prompt is not a chat."""
        if not isinstance(prompt, _api().JsonChatStr):
            return None
        chat = _api().create_image_prompt(images[: self.max_images], json.loads(prompt.prompt))
        return _api().JsonChatStr(json.dumps(chat))

    # Changes that last

    def correct_defaults(self, arguments: Mapping[str, Any] | None) -> None:
        """Put right what would lose images or replies. `arguments` are the user's, if known."""
        self.obey_token_limit()
        if self._has_processor:
            around = _one_start_for_vllm if self._is("VLLM") else _OneStartForTransformers()
            self._wrap("tok_batch_multimodal_encode", around, self.model.tokenizer)
        if self.is_api:
            self.model.max_images = int((arguments or {}).get("max_images", 999))
            if arguments is not None:
                self.model.max_retries = int(arguments.get("max_retries", _TRIES))
        if self._is("AzureOpenaiChatCompletionsLM"):  # it passes none of these to its base class
            self.model.header = {"api-key": self.model.api_key}
            self.model._concurrent = int((arguments or {}).get("num_concurrent", 1))

    def obey_token_limit(self) -> None:
        """transformers prefers a checkpoint's own limit to the one that the host passes it."""
        if self._is("HFLM") and getattr(config := self._generation_config, "max_new_tokens", None):
            logger.info(
                "Setting aside the model's own max_new_tokens of %s, which would override "
                "max_gen_toks.",
                config.max_new_tokens,
            )
            config.max_new_tokens = None

    def _wrap(self, method: str, around: Around, *arguments: Any) -> None:
        if method not in vars(self.model):
            setattr(self.model, method, functools.partial(around, self._get(method), *arguments))

    def refuse_redirects(self) -> None:
        """In every API back end of this process. A redirect sends the request on as it is."""
        if self.is_api and not isinstance(_api().requests, _RequestsWithoutRedirects):
            from aiohttp import TraceConfig

            async def refuse(*_: object) -> None:
                raise SetupError(_REDIRECTED)

            trace = TraceConfig()
            trace.on_request_redirect.append(refuse)
            _api().requests = _RequestsWithoutRedirects(_api().requests)
            _api().ClientSession = functools.partial(_api().ClientSession, trace_configs=[trace])

    # Taps, which last for one call of `generate_until`

    @contextmanager
    def passing_template_arguments(self) -> Iterator[None]:
        """lm-eval's image back ends take them, but never give them to the chat template."""
        if not (self._has_processor and (given := self.template_arguments)):
            yield
            return
        processor = self.model.processor
        apply = functools.partial(processor.apply_chat_template, **given)
        with _swapped(processor, apply_chat_template=apply):
            yield

    @contextmanager
    def telling(self, finished: Callable[[Any, Any], None]) -> Iterator[None]:
        """The host's loops tell their cache of each prompt and its reply, as it is finished."""
        hook = SimpleNamespace(add_partial=lambda _, given, reply: finished(given[0], reply))
        with _swapped(self.model, cache_hook=hook):
            yield

    @contextmanager
    def watching_transformers(self, ended: Callable[[bool], None]) -> Iterator[None]:
        """`ended` learns of each reply whether it reached its end, before the cache does."""

        def watched(generate: Callable[..., Any], /, *inputs: Any, **settings: Any) -> Any:
            rows = generate(*inputs, **settings)
            prompts = inputs[0]["input_ids"] if inputs else settings["context"]
            ends = self._end_tokens
            for tokens in rows[:, prompts.shape[1] :].tolist():
                text = self.model.tokenizer.decode(tokens)
                stopped = any(stop and stop in text for stop in settings["stop"])
                ended(stopped or not ends.isdisjoint(tokens))
            return rows

        def uncut(encode: Callable[..., Any], /, *inputs: Any, **options: Any) -> Any:
            room = options.pop("left_truncate_len", None)
            encoded = encode(*inputs, **options)
            if room is not None and (length := len(encoded["input_ids"][0])) > room:
                raise SetupError(f"A prompt with images has {length:,} tokens. {NO_ROOM}")
            return encoded

        names = ("_model_generate", "_model_multimodal_generate")
        arounds: dict[str, Around] = {"tok_batch_multimodal_encode": uncut}
        if self.model.backend == "causal":
            arounds |= dict.fromkeys(names, watched)
        with self._through(arounds):
            yield

    @contextmanager
    def keeping_special_tokens(self) -> Iterator[None]:
        """Of transformers' replies, all but the start, end and padding tokens."""
        tokenizer = self.model.tokenizer
        framing = self._end_tokens | {tokenizer.bos_token_id, tokenizer.pad_token_id}

        def decoded(decode: Callable[..., str], tokens: Any, **options: Any) -> str:
            if options or not isinstance(tokens, list):
                return decode(tokens, **options)
            return decode([it for it in tokens if it not in framing], skip_special_tokens=False)

        with self._through({"tok_decode": decoded}):
            yield

    @contextmanager
    def watching_vllm(self, finished_by: Callable[[object], None]) -> Iterator[None]:
        """`finished_by` learns each reply's finish reason, before the cache does."""

        def watched(generate: Callable[..., Any], /, *inputs: Any, **settings: Any) -> Any:
            try:
                outputs = generate(*inputs, **settings)
            except Exception as error:
                if not (isinstance(error, ValueError) or derives_from(type(error), _VLLM_REFUSAL)):
                    raise
                raise SetupError(f"vLLM refused a request: {safe_excerpt(str(error))}") from None
            for output in outputs:
                finished_by(output.outputs[0].finish_reason)
            return outputs

        names = ("_model_generate", "_multimodal_model_generate")
        with self._through(dict.fromkeys(names, watched)):
            yield

    @contextmanager
    def watching_server(
        self, read: Callable[[Any, Any], list[Any]], fail: Callable[[Exception, int], list[Any]]
    ) -> Iterator[None]:
        """`read` turns a response's body into replies, given the host's parser.

        If the request or `read` raises, `fail` gives that many replies instead, or raises again.
        """

        def called(call: Callable[..., Any], **arguments: Any) -> Any:
            try:
                return call(**arguments)
            except Exception as error:
                return _Replies(fail(error, len(arguments["messages"])))

        def parsed(parse: Callable[..., Any], outputs: Any, **options: Any) -> list[Any]:
            if isinstance(outputs, _Replies):
                return outputs
            try:
                return read(functools.partial(parse, **options), outputs)
            except Exception as error:
                if "contexts" not in options:  # with concurrency, only the caller knows how many
                    raise
                return fail(error, len(options["contexts"]))

        async def called_concurrently(call: Callable[..., Any], **arguments: Any) -> Any:
            try:
                return await call(**arguments)
            except Exception as error:  # it would end all the requests in flight
                replies = fail(error, len(arguments["messages"]))
            for key, reply in zip(arguments["cache_keys"], replies, strict=True):
                self.model.cache_hook.add_partial("generate_until", key, reply)
            return replies

        arounds: dict[str, Around] = {"model_call": called, "parse_generations": parsed}
        arounds |= {"amodel_call": called_concurrently, "_create_payload": self._plain_payload}
        with self._through(arounds), _quiet_api():
            yield

    def _plain_payload(self, create: Callable[..., Any], /, *messages: Any, **options: Any) -> Any:
        """Leave out the fields that say nothing, which some servers refuse."""
        asked = dict(options.get("gen_kwargs") or {})
        payload = create(*messages, **options)
        if self._is("OpenAIChatCompletion") and not self.forces_sampling:
            # lm-eval takes any name with a 5 in it, such as Qwen2.5-VL, for a reasoning model.
            payload["temperature"] = asked.get("temperature", 0)
            payload.setdefault("stop", asked.get("until"))
        if not (payload.get("temperature") or "seed" in asked):
            payload.pop("seed", None)
        return {name: value for name, value in payload.items() if value not in (None, [])}

    @contextmanager
    def _through(self, arounds: Mapping[str, Around]) -> Iterator[None]:
        methods = {
            name: functools.partial(around, method)
            for name, around in arounds.items()
            if (method := self._get(name))
        }
        with _swapped(self.model, **methods):
            yield

    @property
    def _generation_config(self) -> Any:
        return getattr(self.model.model, "generation_config", None)

    @property
    def _end_tokens(self) -> set[int | None]:
        own = getattr(self._generation_config, "eos_token_id", None)
        return {self.model.eot_token_id, *(own if isinstance(own, list | tuple) else [own])}


class _Replies(list[Any]):
    """In place of the body of a response."""


class _RequestsWithoutRedirects:
    """Stands for the module, in the host's back end alone."""

    def __init__(self, requests: Any) -> None:
        self._requests = requests

    def __getattr__(self, name: str) -> Any:
        return getattr(self._requests, name)

    def post(self, *args: Any, **kwargs: Any) -> Any:
        response = self._requests.post(*args, **{**kwargs, "allow_redirects": False})
        if response.is_redirect:
            raise SetupError(_REDIRECTED)
        return response


@dataclass
class _OneStartForTransformers:
    """Only the processor knows whether it adds one, so its result is looked at until it does."""

    adds_second: bool = False

    def __call__(
        self,
        encode: Callable[..., Any],
        tokenizer: Any,
        prompts: list[str],
        images: Any,
        **options: Any,
    ) -> Any:
        if not self.adds_second:
            inputs = encode(prompts, images, **options)
            tokens = inputs["input_ids"][0][inputs["attention_mask"][0] == 1]
            self.adds_second = _starts_twice(tokens.tolist(), tokenizer)
            if not self.adds_second:
                return inputs
        bare = [each.removeprefix(tokenizer.bos_token) for each in prompts]
        return encode(bare, images, **options)


def _one_start_for_vllm(
    encode: Callable[..., Any], tokenizer: Any, prompts: list[str], images: Any, **options: Any
) -> Any:
    """vLLM adds one to a text, except for some models, but never to tokens."""
    inputs = encode(prompts, images, **options)
    for each in inputs:
        if _starts_twice(tokenizer.encode(each["prompt"]), tokenizer):
            text = each.pop("prompt")
            each["prompt_token_ids"] = tokenizer.encode(text, add_special_tokens=False)
    return inputs


def _starts_twice(tokens: list[int], tokenizer: Any) -> bool:
    if is_twice := tokens[:2] == [tokenizer.bos_token_id] * 2:
        _tell_of_second_start(tokenizer.bos_token)
    return is_twice


@functools.cache  # once, not for each request
def _tell_of_second_start(token: str) -> None:
    logger.info(
        "lm-eval would begin each prompt with %s twice. Sending it once, in all image tasks.",
        token,
    )


def _api() -> Any:
    from lm_eval.models import api_models

    return api_models


@contextmanager
def _quiet_api() -> Iterator[None]:
    """Its progress bars and remarks would come again for each chunk."""
    api = _api()
    bar = functools.partial(api.tqdm, disable=True)
    gather = functools.partial(api.tqdm_asyncio.gather, disable=True)
    with ExitStack() as stack:
        stack.enter_context(_swapped(api, tqdm=bar, tqdm_asyncio=SimpleNamespace(gather=gather)))
        stack.callback(api.eval_logger.setLevel, api.eval_logger.level)
        api.eval_logger.setLevel(max(api.eval_logger.level, logging.WARNING))
        yield


@contextmanager
def _swapped(owner: Any, **stand_ins: Any) -> Iterator[None]:
    own = vars(owner)
    before = {name: own[name] for name in stand_ins if name in own}
    own.update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del own[name]
        own.update(before)


def _pixel_limit(settings: Mapping[str, Any], key: str, edge: str) -> int | None:
    size = settings.get("size") or {}
    limit: int | None = settings.get(key) or size.get(edge) or size.get(key)
    return limit


@functools.cache
def _resized(size_px: tuple[int, int], *limits: int | None) -> tuple[int, int]:
    from lm_eval.models.utils import resize_image

    width, height = resize_image(PIL.Image.new("1", size_px), *limits).size
    return width, height
