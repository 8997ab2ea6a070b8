"""Refuse, before generation, the set-ups in which the host would fail late or without a word."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.records import Question
from cxr_tasks.harness import host
from cxr_tasks.harness.backends import IMAGE_MARKER, NO_END_TOKEN, NO_ROOM, Backend, derives_from
from cxr_tasks.harness.host import Evaluation
from cxr_tasks.harness.models.notes import images_of
from cxr_tasks.text.reasoning import opening_in

logger = logging.getLogger(__name__)

# Keys of a task's YAML that would change what is asked or scored behind the signature's back.
_NOT_OVERRIDDEN = (
    *("doc_to_text", "doc_to_target", "doc_to_image", "doc_to_audio", "doc_to_choice"),
    *("use_prompt", "metric_list", "process_docs", "process_results", "filter_list"),
    *("custom_dataset", "dataset_path"),
)
_HOSTS_TOKEN_LIMIT = 256
RUN_ELSEWHERE = (
    "Run it by its own code on the output of `cxr-tasks export inputs`, and bring its replies back "
    "with `cxr-tasks import`."
)


def check_keys(config: Mapping[str, Any]) -> None:
    if keys := [key for key in _NOT_OVERRIDDEN if config.get(key)]:
        raise SetupError(
            f"{config['task']} cannot take {', '.join(keys)}. Its YAML names a dataset, a "
            "protocol and a list of metrics instead."
        )


def check_task(
    config: Any,
    settings: Mapping[str, Any],
    own_words: Sequence[str | None],
    arguments: Mapping[str, Any],
    evaluation: Evaluation | None,
) -> None:
    """`arguments` are those of the host's `build_all_requests`."""
    name = config.task
    if config.num_fewshot:
        raise SetupError(
            f"{name} cannot take few-shot examples: lm-eval would send them without their "
            "images. Set num_fewshot to 0."
        )
    if config.output_type != "generate_until" or config.repeats != 1:
        raise SetupError(
            f"{name} scores one raw reply for each study. Remove the output_type or repeats "
            "that was set for it."
        )
    if any(IMAGE_MARKER in (words or "") for words in own_words):
        raise SetupError(
            f"The system instruction, description or gen_prefix holds {IMAGE_MARKER}, which would "
            "be taken for one more image. Remove it."
        )
    if any(stop.isspace() for stop in settings["until"]):
        logger.warning(
            "%s stops at a line break, which cuts a report after its heading or first paragraph. "
            "Remove `until` from the generation settings.",
            name,
        )
    if arguments.get("cache_requests"):
        logger.warning("%s ignores --cache_requests, which would replay old images.", name)
    if evaluation is None:
        host.check_called_by_hand()
        if arguments.get("world_size", 1) > 1:
            raise SetupError(f"{name} can run on several ranks only through lm_eval's evaluate.")
        logger.warning("%s is run outside lm_eval's evaluate, so the back end is unchecked.", name)


def check_takes_images(name: str, kind: type, replicas: int) -> None:
    """Refuse a kind of back end that cannot run the image task `name`. It need not be loaded."""
    # Someone else's class may declare it only once it is loaded.
    is_lm_evals = kind.__module__.startswith("lm_eval.")
    is_multimodal = getattr(kind, "MULTIMODAL", not is_lm_evals)
    if (
        is_lm_evals
        and derives_from(kind, "TemplateAPI")
        and not derives_from(kind, "LocalChatCompletion")
    ):
        raise SetupError(
            f"{name} shows images, which lm-eval's {kind.__name__} cannot send. Use --model "
            "local-chat-completions, with the base_url of an OpenAI-style /chat/completions."
        )
    if not is_multimodal:
        raise SetupError(
            f"{name} shows images, which lm-eval's {kind.__name__} cannot take. Use --model "
            "hf-multimodal, vllm-vlm or local-chat-completions."
        )
    if derives_from(kind, "VLLM") and replicas > 1:
        raise SetupError(
            f"With data_parallel_size, lm-eval gives no replica a GPU of its own for {name}. Use "
            "tensor_parallel_size, or start one process for each GPU, with cxr_shard."
        )


def check_backend(
    name: str, backend: Backend, evaluation: Evaluation, asked: Sequence[Question], is_chat: bool
) -> None:
    most_images = max((len(question.images) for question in asked), default=0)
    if backend.is_chat_api and (unable := _not_generating(evaluation)):
        raise SetupError(
            f"A chat server cannot run {some_of(unable)}, and lm-eval would crash after "
            f"generating for {name}. Leave it out."
        )
    if most_images:
        _check_images(name, backend, most_images)
    if not is_chat and (backend.needs_template_for_images if most_images else backend.is_chat_api):
        raise SetupError(f"This back end cannot run {name} as it is. Add --apply_chat_template.")
    if is_chat and backend.lacks_chat_template:
        raise SetupError("This model has no chat template. Remove --apply_chat_template.")
    if backend.misses_tokenizer_revision:
        raise SetupError(
            "lm-eval has loaded the latest tokenizer, and not that of your revision. Give "
            "tokenizer_revision the same value in --model_args."
        )
    if backend.world_size > 1:
        _check_ranks(name, backend, len(asked))
    if count := backend.unshared_processes:
        logger.warning(
            "Each of the %d processes sees at most one GPU, so lm-eval gives each all of %s, and "
            "each writes a record. Let each see all GPUs, or give each its own cxr_shard.",
            *(count, name),
        )
    if backend.forces_sampling:
        logger.warning("OpenAI's reasoning models sample at temperature 1, as the signature says.")


def check_prompts(name: str, backend: Backend, requests: Sequence[Any]) -> None:
    """Refuse prompts that leave no room for the reply, or whose reasoning would be misread."""
    prompt, settings = requests[0].args[:2]
    has_images = any(map(images_of, requests))
    # Only without images does a local back end take reasoning off.
    if backend.strips_reasoning_from_text and opening_in(prompt) and not has_images:
        raise SetupError(
            f"The chat template opens a reasoning block, and think_end_token would take its end "
            f"off each reply, so that {name} could not tell an answer from reasoning. Remove "
            "think_end_token: our tasks take reasoning off themselves. If enable_thinking demands "
            f"one, set think_end_token={NO_END_TOKEN}."
        )
    limit = int(settings.get("max_gen_toks", _HOSTS_TOKEN_LIMIT))
    if long := [
        request.doc["id"]
        for request in (_largest(requests) if has_images else requests)
        if not backend.fits(request.args[0], limit, images_of(request))
    ]:
        raise SetupError(
            f"{name} has prompts that are too long for this model, with a reply of {limit:,} "
            f"tokens: {some_of(long, shown=3)}. {NO_ROOM}"
        )


def _largest(requests: Sequence[Any]) -> list[Any]:
    """Those likely to have most tokens. To count them in all would take the processor minutes."""

    def pixels(request: Any) -> int:
        return sum(image.width * image.height for image in images_of(request))

    def words(request: Any) -> tuple[int, int]:
        return len(images_of(request)), len(request.args[0])

    return list({id(it): it for it in (max(requests, key=key) for key in (pixels, words))}.values())


def _not_generating(evaluation: Evaluation) -> list[str]:
    return sorted(evaluation.tasks.keys() - evaluation.generating)


def _check_images(name: str, backend: Backend, most_images: int) -> None:
    check_takes_images(name, type(backend.model), backend.replicas)
    if backend.is_misread_with_images:
        raise SetupError(f"hf-multimodal cannot run this kind of model on {name}. {RUN_ELSEWHERE}")
    if (limit := backend.max_images) is not None and limit < most_images:
        raise SetupError(
            f"{name} shows up to {most_images} images at once, but the back end would drop all "
            f"after the first {limit}. Add max_images={most_images} to --model_args."
        )


def _check_ranks(name: str, backend: Backend, questions: int) -> None:
    if questions < backend.world_size:
        raise SetupError(
            f"{name} has {questions} questions for {backend.world_size} processes, and lm-eval "
            "needs one for each. Start fewer processes."
        )
    if backend.all_ranks() != list(range(backend.world_size)):
        raise SetupError(
            "The back end numbers its processes anew on each machine, so lm-eval would ask some "
            "questions twice and others never. Run a shard on each machine, with cxr_shard."
        )
