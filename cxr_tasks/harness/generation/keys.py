"""The parts of lm-eval's requests that go into the journal's keys."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from cxr_tasks.harness.request_data import attachment_of, images_of, media_of
from cxr_tasks.runs.request_keys import keys_of


def of_requests(
    requests: Sequence[Any], max_images: int | None, keeps_tokens: Callable[[Any], bool]
) -> list[str | None]:
    """Make each request's key, from what the model is given and where the request comes from."""

    def parts(request: Any) -> list[object]:
        prompt, settings = request.args[:2]
        shown = [_as_path(image) for image in images_of(request)[:max_images]]
        given = [prompt, settings, media_of(request) | {"visual": shown}, keeps_tokens(request)]
        return [given, _origin(request), _seed(settings)]

    return keys_of(map(parts, tqdm(requests, desc="Hashing requests", delay=2, mininterval=1)))


def _origin(request: Any) -> list[object]:
    """Ours go by id, as their place in the task changes with the number of shards."""
    if attachment := attachment_of(request):
        question = attachment.question
        return [request.task_name, question.id, dict(question.fields), question.facts.given]
    return [request.task_name, request.doc_id]


def _seed(settings: Mapping[str, Any]) -> int | None:
    """Return lm-eval's --seed, if sampling. Servers and vLLM have theirs among their arguments."""
    torch = sys.modules.get("torch")
    is_sampled = settings.get("do_sample") or settings.get("temperature")
    return int(torch.initial_seed()) if torch and is_sampled else None


def _as_path(image: object) -> object:
    try:
        return Path(image) if isinstance(image, str) and Path(image).is_file() else image
    except (OSError, ValueError):
        return image
