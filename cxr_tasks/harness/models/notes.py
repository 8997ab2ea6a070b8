"""What passes between our tasks and our back ends, on the host's requests."""

from dataclasses import dataclass
from typing import Any

from cxr_tasks.core.records import Question
from cxr_tasks.harness.replies import Reply

_ATTRIBUTE = "cxr_note"


@dataclass(slots=True)
class Note:
    question: Question
    dialect: str | None  # its name, where the reply is read for boxes
    reply: Reply | None = None  # from our own back ends


def attach(request: Any, note: Note) -> None:
    setattr(request, _ATTRIBUTE, note)


def note_of(request: Any) -> Note | None:
    """None for other people's tasks."""
    return getattr(request, _ATTRIBUTE, None)


def reply_of(request: Any) -> Reply | None:
    note = note_of(request)
    return note.reply if note else None


def wants_boxes(request: Any) -> bool:
    note = note_of(request)
    return bool(note and note.dialect)


def media_of(request: Any) -> dict[str, Any]:
    """Its images, under "visual", and its audio. A kind of which it has none is left out."""
    media = request.args[2] if len(request.args) > 2 else {}
    return {kind: items for kind, items in media.items() if not _is_empty(items)}


def images_of(request: Any) -> list[Any]:
    images = media_of(request).get("visual", [])
    return list(images) if isinstance(images, list | tuple) else [images]


def _is_empty(items: object) -> bool:
    return items is None or (isinstance(items, list | tuple) and not items)
