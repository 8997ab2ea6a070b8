"""Refuse, before generation, the set-ups in which lm-eval would fail late or without a word."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from cxr_tasks.core.errors import SetupError, some_of
from cxr_tasks.core.records import Question
from cxr_tasks.harness.backends.base import IMAGE_MARKER, NO_ROOM, Backend
from cxr_tasks.harness.compat import parts
from cxr_tasks.harness.compat.evaluator import Evaluation, frames_in
from cxr_tasks.harness.request_data import images_of
from cxr_tasks.harness.run_builder import Adapter
from cxr_tasks.text.reasoning import opening_in

logger = logging.getLogger(__name__)

_DEFAULT_TOKEN_LIMIT = 256  # lm-eval's
_NO_END_TOKEN = "NO_END_TOKEN"  # for a think_end_token that lm-eval demands and must never find


def check_task(config: Any, adapter: Adapter, arguments: Mapping[str, Any]) -> None:
    """Check a task's settings, once the command line and any group have had their say."""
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
    if any(IMAGE_MARKER in (words or "") for words in adapter.own_words):
        raise SetupError(
            f"The system instruction, description or gen_prefix holds {IMAGE_MARKER}, which would "
            "be taken for one more image. Remove it."
        )
    if any(stop.isspace() for stop in adapter.settings["until"]):
        logger.warning(
            f"{name} stops at a line break, which cuts a report after its heading or first "
            "paragraph. Remove `until` from the generation settings."
        )
    if arguments.get("cache_requests"):
        logger.warning("%s ignores --cache_requests, which would replay old images.", name)


def check_own_loop(name: str, world_size: int) -> None:
    """Check a task whose requests are built outside lm-eval's `evaluate`."""
    if frames_in("lm_eval."):
        raise parts.changed("the function that builds the requests")
    if world_size > 1:
        raise SetupError(f"{name} can run on several ranks only through lm_eval's evaluate.")
    logger.warning("%s is run outside lm_eval's evaluate, so the back end is unchecked.", name)


def check_backend(
    name: str, adapter: Adapter, evaluation: Evaluation, asked: Sequence[Question]
) -> None:
    """Check that the back end can take these questions, with all their images."""
    backend = adapter.backend
    unable = [key for key, it in evaluation.tasks.items() if it.OUTPUT_TYPE != "generate_until"]
    if unable and backend.is_a("LocalChatCompletion"):
        raise SetupError(
            f"A chat server cannot run {some_of(unable)}, and lm-eval would crash after "
            f"generating for {name}. Leave it out."
        )
    if most_images := max((len(question.images) for question in asked), default=0):
        backend.check_takes_images(name, type(backend.model), backend.replicas)
    check_image_count(name, backend, most_images)
    backend.check(name, has_images=most_images > 0, is_chat=adapter.is_chat)
    if backend.world_size > 1:
        _check_ranks(name, backend, len(asked))
    elif (count := getattr(getattr(backend.model, "accelerator", None), "num_processes", 1)) > 1:
        logger.warning(
            f"Each of the {count} processes sees at most one GPU, so lm-eval gives each all of "
            f"{name}, and each writes a record. Let each see all GPUs, or give each its cxr_shard."
        )


def check_image_count(name: str, backend: Backend, count: int) -> None:
    if (limit := backend.max_images) is not None and limit < count:
        raise SetupError(
            f"{name} shows up to {count} images at once, but the back end would drop all after "
            f"the first {limit}. Add max_images={count} to --model_args."
        )


def _check_ranks(name: str, backend: Backend, questions: int) -> None:
    import torch

    if questions < backend.world_size:
        raise SetupError(
            f"{name} has {questions} questions for {backend.world_size} processes, and lm-eval "
            "needs one for each. Start fewer processes."
        )
    ranks = backend.model.all_gather(torch.tensor(backend.rank, device=backend.model.device))
    if ranks.tolist() != list(range(backend.world_size)):
        raise SetupError(
            "The back end numbers its processes anew on each machine, so lm-eval would ask some "
            "questions twice and others never. Run a shard on each machine, with cxr_shard."
        )


def check_prompts(name: str, backend: Backend, requests: Sequence[Any]) -> None:
    """Refuse prompts that leave no room for the reply, or whose reasoning would be misread."""
    prompt, settings = requests[0].args[:2]
    has_images = any(map(images_of, requests))
    end_token = getattr(backend.model, "think_end_token", None)
    # Only without images does a local back end take reasoning off.
    if end_token not in (None, "", _NO_END_TOKEN) and opening_in(prompt) and not has_images:
        raise SetupError(
            f"The chat template opens a reasoning block, and think_end_token would take its end "
            f"off each reply, so that {name} could not tell an answer from reasoning. Remove "
            "think_end_token: our tasks take reasoning off themselves. If enable_thinking demands "
            f"one, set think_end_token={_NO_END_TOKEN}."
        )
    limit = int(settings.get("max_gen_toks", _DEFAULT_TOKEN_LIMIT))
    tried = _largest(requests) if has_images else requests
    if long := [it.doc["id"] for it in tried if not backend.fits(it.args[0], limit, images_of(it))]:
        raise SetupError(
            f"{name} has prompts that are too long for this model, with a reply of {limit:,} "
            f"tokens: {some_of(long, shown=3)}. {NO_ROOM}"
        )


def _largest(requests: Sequence[Any]) -> list[Any]:
    """Pick those likely to have most tokens. To count all would take the processor minutes."""
    by_pixels = max(requests, key=lambda it: sum(im.width * im.height for im in images_of(it)))
    by_words = max(requests, key=lambda it: (len(images_of(it)), len(it.args[0])))
    return [by_pixels] if by_pixels is by_words else [by_pixels, by_words]
