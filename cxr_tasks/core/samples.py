"""One question as a model was sent it, with its reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cxr_tasks.core.records import Answer, Facts


@dataclass(frozen=True, slots=True)
class SentImage:
    """An image as it was sent. Sizes are (width, height), a padding (left, top, right, bottom)."""

    id: str
    path: str
    view: str
    size_px: Sequence[int]
    sent_px: Sequence[int]
    padding_px: Sequence[int] | None = None
    replaced_by: str | None = None  # under a control: "blank", or the file that was shown
    sha256: str | None = None  # the start of the file's; None where that is unknown

    def hashed(self, hashes: Mapping[Path, str]) -> "SentImage":
        return replace(self, sha256=hashes[Path(self.path)][:16])


@dataclass(frozen=True, slots=True)
class Sample:
    """One line of a run record."""

    id: str
    reply: str  # as the model gave it
    reference: str
    patient: str | None = None
    prompt: str = ""
    images: Sequence[SentImage] = ()
    opening: str = ""  # a reasoning tag with which the chat template began the reply
    answer: Answer | None = None  # what was scored, once it has been
    cut_off: bool | None = None  # at the token limit, where the back end can tell
    facts: Facts = field(default_factory=Facts)
    clean_reference: str | None = None  # before a degradation moved its boxes
    failure: str | None = None  # why the back end gave no reply; `reply` is then empty
